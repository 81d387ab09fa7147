/* The floor for echo: one thread, one io_uring and no scheduler. */
#include <err.h>
#include <liburing.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A connection always has one request in the ring: a send if bytes are unsent, else a receive. */
struct connection {
	int fd;
	int received;
	int sent;
	char buffer[2048];
};

static struct io_uring ring;

static struct io_uring_sqe *next_request(struct connection *connection)
{
	struct io_uring_sqe *sqe;

	while (!(sqe = io_uring_get_sqe(&ring)))
		io_uring_submit(&ring);
	io_uring_sqe_set_data(sqe, connection);
	return sqe;
}

static void request_next_step(struct connection *c)
{
	struct io_uring_sqe *sqe = next_request(c);

	if (c->sent < c->received) {
		io_uring_prep_send(sqe, c->fd, c->buffer + c->sent, c->received - c->sent,
				   MSG_NOSIGNAL);
		return;
	}
	io_uring_prep_recv(sqe, c->fd, c->buffer, sizeof c->buffer, 0);
	/* Just after a reply the next request is seldom there, so do not look for it. */
	if (c->sent)
		sqe->ioprio |= IORING_RECVSEND_POLL_FIRST;
	c->sent = c->received = 0;
}

static void on_transfer(struct connection *c, int result)
{
	if (result <= 0) {
		close(c->fd);
		free(c);
		return;
	}
	if (c->received)
		c->sent += result;
	else
		c->received = result;
	request_next_step(c);
}

static void request_accept(int listener)
{
	io_uring_prep_multishot_accept(next_request(NULL), listener, NULL, NULL, 0);
}

static void on_accept(int listener, const struct io_uring_cqe *cqe)
{
	if (!(cqe->flags & IORING_CQE_F_MORE))
		request_accept(listener);
	if (cqe->res < 0)
		errx(1, "accept: %s", strerror(-cqe->res));

	struct connection *c = calloc(1, sizeof *c);

	if (!c)
		err(1, "calloc");
	c->fd = cqe->res;
	request_next_step(c);
}

/* Accepted sockets inherit TCP_NODELAY. */
static int listen_on(const char *host, const char *port)
{
	const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
	const int on = 1;
	struct addrinfo *found;
	int error = getaddrinfo(host, port, &hints, &found);

	if (error)
		errx(1, "%s:%s: %s", host, port, gai_strerror(error));

	int fd = socket(found->ai_family, SOCK_STREAM, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) ||
	    bind(fd, found->ai_addr, found->ai_addrlen) || listen(fd, 65535))
		err(1, "%s:%s", host, port);
	freeaddrinfo(found);
	return fd;
}

int main(int argc, char **argv)
{
	struct io_uring_params params = {
		.flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN |
			 IORING_SETUP_SUBMIT_ALL | IORING_SETUP_CQSIZE,
		.cq_entries = 32768,
	};
	char *colon = argc == 3 && !strcmp(argv[1], "serve-echo") ? strrchr(argv[2], ':') : NULL;

	if (!colon)
		errx(2, "usage: bench-uring serve-echo HOST:PORT");
	*colon = '\0';

	int error = io_uring_queue_init_params(4096, &ring, &params);

	if (error)
		errx(1, "io_uring: %s", strerror(-error));
	io_uring_register_ring_fd(&ring);

	int listener = listen_on(argv[2], colon + 1);

	request_accept(listener);
	for (;;) {
		struct io_uring_cqe *cqe;

		io_uring_submit_and_wait(&ring, 1);
		for (unsigned ready = io_uring_cq_ready(&ring); ready; ready--) {
			if (io_uring_peek_cqe(&ring, &cqe))
				break;
			if (cqe->user_data)
				on_transfer(io_uring_cqe_get_data(cqe), cqe->res);
			else
				on_accept(listener, cqe);
			io_uring_cqe_seen(&ring, cqe);
		}
	}
}
