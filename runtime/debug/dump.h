/* The dump of all tasks. */
#pragma once

#include <stdbool.h>
#include <ucontext.h>

struct dump_request {
	int fd;
	unsigned flags;
	const char *cause; /* for the first line */
	const ucontext_t *interrupted;
	bool is_still; /* these two as in struct snapshot */
};

/* Any thread, also in a signal handler. Fails as weft_dump() does. */
int wf_dump(const struct dump_request *request);
