/* Connections to the server under test, plain or TLS. */
#pragma once

#include <stdatomic.h>
#include <weft/buffer.h>
#include <weft/group.h>
#include <weft/net.h>

#include "workload.h"

struct server;

/* One worker's connection. It can be closed and connected again any number of times. */
struct link {
	struct server *server;
	weft_operation *operation; /* gives the deadline, and counts bytes */
	weft_byte_stream stream;
	int fd; /* -1 while closed */
	unsigned reads_since_send;
	/* Requests that were in flight when the connection failed, and have yet to be reported. */
	unsigned lost;
	int lost_to;
	struct weft_tls *session;
	/* A task that writes while the worker reads, and what it writes. */
	weft_group *sender;
	const char *unsent;
	size_t unsent_size;
	int64_t send_deadline;
};

struct server {
	/* Set by the workload, before server_find(). */
	const struct settings *settings;
	const char *name;             /* as weft_dial() takes it */
	struct weft_tls_context *tls; /* or NULL */
	const char *host;             /* that its certificate must be for */
	/* The first connection finds the address that works. Then some worker takes it over. */
	weft_address address;
	struct link first;
	atomic_bool first_is_spare;
};

/* Makes the first connection. Complains and returns false if it cannot. */
bool server_find(struct server *server);
void server_release(struct server *server);

void link_init(struct link *link, struct server *server, weft_operation *operation);

/* Connects, unless the link is connected. */
int link_connect(struct link *link);
void link_close(struct link *link);

/* Connects and sends. The call may return early, and data must last until the link is closed. */
int link_send(struct link *link, const char *data, size_t size);

/* Runs fn, which may write to link->stream, until the link is closed. */
int link_start_sender(struct link *link, weft_fn *fn, void *arg);

/* As weft_read(), given the link. */
ssize_t link_read(void *context, void *buffer, size_t size, int64_t deadline);

/* Closes the link, and has the rest of the batch fail likewise. Returns error. */
int link_fail(struct link *link, int error);

/* Returns the failure of a request that link_fail() doomed, or 0 if there is none. */
static inline int link_take_loss(struct link *link)
{
	if (!link->lost)
		return 0;
	link->lost--;
	return link->lost_to;
}
