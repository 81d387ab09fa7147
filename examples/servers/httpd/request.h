/* Reading HTTP/1.x requests, with llhttp. */
#pragma once

#include <llhttp.h>
#include <weft.h>

struct request {
	llhttp_t parser;
	bool begun;      /* false if only blank lines came */
	bool head_only;  /* the method is HEAD, and else GET */
	bool keep_alive; /* another request may follow */
	bool old;        /* HTTP/1.0 */
	int refusal;     /* the status of a request that cannot be served, or 0 */

	/* The parser's own. */
	bool in_body;
	size_t head_bytes, body_bytes, field_length, hosts;
	char field[sizeof "host" - 1]; /* in lower case, if it fits */

	size_t target_length;
	char *target; /* a string, as in "/a%20b?c" */
	size_t target_room;
};

/* request starts as all zeroes. Returns 0, with or without a refusal, or the reader's error. */
int request_read(struct request *request, weft_reader *reader, int64_t deadline);

void request_free(struct request *request);
