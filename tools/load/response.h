/* Reading HTTP/1 responses. */
#pragma once

#include <weft/buffer.h>

struct responses {
	weft_reader *reader;
	char *scrap;          /* where long bodies go; made when first needed, for free() */
	const char *expected; /* every body, or NULL for any */
	size_t expected_size;
	bool bodiless; /* they answer HEAD */
	/* Of the one just read. */
	bool last;  /* the connection ends with it */
	bool wrong; /* its body is not the expected one */
	size_t matched;
};

/* Takes one final response, and drops its body. Returns its status, or a failure. */
int read_response(struct responses *responses, int64_t deadline);

/* Whether a header's comma-separated value has this token, in any case. */
bool lists(const char *value, const char *token);
