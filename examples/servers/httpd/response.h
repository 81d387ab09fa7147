/* One client of the server, and writing responses to it. Each call returns 0 or -errno. */
#pragma once

#include <time.h>

#include "request.h"

struct site {
	int root;           /* the directory of static files */
	int64_t timeout_ns; /* for a request to arrive, or a response to make progress */
	struct weft_tls_context *tls;
};

struct client {
	const struct site *site;
	weft_conn *conn;
	weft_writer *writer;
	struct request request;
	int64_t deadline; /* of what is being read or written now */
	time_t dated;     /* the second that date stands for */
	char date[sizeof "Thu, 01 Jan 1970 00:00:00 GMT"];
};

/* Gives the client the site's timeout, from now. */
void renew_deadline(struct client *client);

/* Starts a response, whose body must then be length bytes. fields is whole lines, or "". */
int respond_head(struct client *client, int status, const char *type, uint64_t length,
		 const char *fields);

/* Sends a whole response, without its body if the method is HEAD. */
int respond(struct client *client, int status, const char *type, const char *body, size_t length,
	    const char *fields);

/* Sends a response whose body is the status in words. */
int respond_status(struct client *client, int status, const char *fields);
