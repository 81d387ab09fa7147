/* Reading HTTP/1 responses. */
#pragma once

#include <weft/buffer.h>

struct responses {
	weft_reader *reader;
	char *scrap;   /* where long bodies go; made when first needed, for free() */
	bool bodiless; /* they answer HEAD, so none has a body */
	bool last;     /* the connection ends with the one just read */
};

/* Takes one final response, and drops its body. Returns its status, or a failure. */
int read_response(struct responses *responses, int64_t deadline);

/* Whether a header's comma-separated value has this token, in any case. */
bool lists(const char *value, const char *token);
