/* Turning a URL and flags into the bytes of an HTTP request. */
#pragma once

#include "settings.h"

#define MAX_HOST 256

struct request {
	char host[MAX_HOST];        /* without brackets */
	char address[MAX_HOST + 8]; /* host:port */
	char method[32];
	bool secure;
	bool closes; /* it says "Connection: close" */
	size_t size;
	char *bytes; /* the request, once for each place in the pipeline; for free() */
};

/* Fills a zeroed request. Complains and returns false if it cannot. */
bool build_request(struct request *request, const struct settings *settings);
