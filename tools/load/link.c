/*
 * A server may answer before it has read everything, and stop reading while its answers are not
 * read. So whatever does not fit the socket at once is left to a second task, while the worker
 * reads. That task touches only the stream's writing side, and ends before the link is closed.
 */
#include "link.h"

#include <string.h>
#include <weft/io.h>

#include "secure.h"

/* Fits any idle socket's buffers. */
#define SMALL_SEND 8192
/* A read never times out while there is data, so an endless reply is checked by the clock. */
#define UNCHECKED_READS 4
#define FIRST_TIMEOUT_NS (5 * WEFT_SECOND)

static int take_socket(struct link *link, int fd, int64_t deadline)
{
	const struct server *server = link->server;

	if (fd < 0)
		return fd;
	link->fd = fd;
	link->stream = weft_fd_stream(fd);
	if (server->settings->reset)
		setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
			   sizeof(struct linger));
	if (!server->tls)
		return 0;
	return secure_begin(server->tls, server->host, &link->stream, &link->session, deadline);
}

bool server_find(struct server *server)
{
	int64_t timeout = server->settings->timeout;
	int64_t deadline = weft_after(timeout > FIRST_TIMEOUT_NS ? timeout : FIRST_TIMEOUT_NS);
	struct link *first = &server->first;
	int fd = weft_dial(server->name, deadline);

	if (fd < 0)
		return complain("cannot connect to %s: %s%s", server->name,
				weft_address_error(server->name, fd), advise(fd));
	link_init(first, server, NULL);
	atomic_init(&server->first_is_spare, true);

	int error = take_socket(first, fd, deadline);

	if (error)
		return complain("no TLS handshake with %s: %s%s", server->name,
				first->session ? secure_error(first->session, error)
					       : strerror(-error),
				advise(error));
	/* A Unix peer's address may be relative to the server's own directory. */
	if (weft_peer_address(fd, &server->address) || server->address.storage.ss_family == AF_UNIX)
		error = weft_resolve(server->name, &server->address, 1, deadline);
	return error >= 0 || complain("cannot find %s: %s", server->name,
				      weft_address_error(server->name, error));
}

void server_release(struct server *server)
{
	if (atomic_load(&server->first_is_spare))
		link_close(&server->first);
	secure_context_free(server->tls);
}

void link_init(struct link *link, struct server *server, weft_operation *operation)
{
	*link = (struct link){.server = server, .operation = operation, .fd = -1};
}

int link_connect(struct link *link)
{
	struct server *server = link->server;

	if (link->fd >= 0)
		return 0;
	if (atomic_load(&server->first_is_spare) &&
	    atomic_exchange(&server->first_is_spare, false)) {
		link->fd = server->first.fd;
		link->stream = server->first.stream;
		link->session = server->first.session;
		return 0;
	}

	int64_t deadline = link->operation->deadline;
	int error = take_socket(link, weft_dial_address(&server->address, deadline), deadline);

	if (error)
		link_close(link);
	return error;
}

static void stop_sender(struct link *link)
{
	weft_group_free(link->sender);
	link->sender = NULL;
}

void link_close(struct link *link)
{
	if (link->sender)
		stop_sender(link);
	if (link->session)
		secure_end(link->session);
	if (link->fd >= 0)
		weft_close(link->fd);
	link->session = NULL;
	link->fd = -1;
}

int link_start_sender(struct link *link, weft_fn *fn, void *arg)
{
	link->sender = weft_group_new(0);
	return link->sender ? weft_group_go(link->sender, fn, arg) : -ENOMEM;
}

/* If this fails, so does the worker's read. */
static int send_the_rest(void *arg)
{
	const struct link *link = arg;

	return link->stream.write(link->stream.context, link->unsent, link->unsent_size, NULL,
				  link->send_deadline);
}

static int await_sender(struct link *link)
{
	int failure;
	int error = weft_group_wait(link->sender, &failure, link->operation->deadline);

	stop_sender(link);
	return error ? error : failure;
}

int link_send(struct link *link, const char *data, size_t size)
{
	int64_t deadline = link->operation->deadline;
	int error = link->sender ? await_sender(link) : link_connect(link);
	size_t sent = 0;

	if (error)
		return error;
	link->reads_since_send = 0;
	link->operation->bytes_written += size;
	if (size <= SMALL_SEND)
		return link->stream.write(link->stream.context, data, size, NULL, deadline);
	error = link->stream.write(link->stream.context, data, size, &sent, 0);
	/* A server that refuses a long request may have said why before it closed. */
	if (!error || (sent && error != -ETIMEDOUT))
		return 0;
	if (error != -ETIMEDOUT)
		return error;
	link->unsent = data + sent;
	link->unsent_size = size - sent;
	link->send_deadline = deadline;
	return link_start_sender(link, send_the_rest, link);
}

ssize_t link_read(void *context, void *buffer, size_t size, int64_t deadline)
{
	struct link *link = context;

	if (link->reads_since_send < UNCHECKED_READS)
		link->reads_since_send++;
	else if (deadline && weft_now() > deadline)
		return -ETIMEDOUT;

	ssize_t count = link->stream.read(link->stream.context, buffer, size, deadline);

	if (count > 0)
		link->operation->bytes_read += (uint64_t)count;
	/* Many servers skip TLS's goodbye. The protocol's own framing shows a reply cut short. */
	return count == -ECONNABORTED && link->session ? 0 : count;
}

int link_fail(struct link *link, int error)
{
	link_close(link);
	link->lost = link->operation->batch - 1;
	link->lost_to = error;
	return error;
}
