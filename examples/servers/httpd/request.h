/* Reading HTTP/1.x requests, with llhttp. */
#pragma once

#include <llhttp.h>
#include <weft.h>

/* A short word in lower case, put together from the pieces in which it arrives. */
struct word {
	size_t length; /* may be more than fits */
	char text[sizeof "100-continue" - 1];
};

struct request {
	llhttp_t parser;
	bool begun;      /* false if only blank lines came */
	bool head_only;  /* the method is HEAD, and else GET */
	bool keep_alive; /* another request may follow */
	bool old;        /* HTTP/1.0 */
	int refusal;     /* the status of a request that cannot be served, or 0 */

	/* The parser's own. */
	bool in_body;
	bool in_expect;     /* in the value of an Expect field */
	bool owes_continue; /* the client may be waiting for leave to send its body */
	bool expects_other;
	size_t head_bytes, body_bytes, hosts;
	struct word word; /* a field's name, or one expectation */

	size_t target_length;
	char *target; /* a string, as in "/a%20b?c" */
	size_t target_room;
};

/*
 * request starts as all zeroes. writer, which is tied to reader, gets any "100 Continue". Returns
 * 0, with or without a refusal, or the error of either.
 */
int request_read(struct request *request, weft_reader *reader, weft_writer *writer,
		 int64_t deadline);

void request_free(struct request *request);
