/*
 * A TCP proxy. Each connection has two tasks, one for each direction, and the bytes stay in the
 * kernel. The end of one direction is passed on while the other goes on; so is a reset.
 */
#include <err.h>
#include <stdlib.h>

#include "launch.h"

#define DIAL_TIMEOUT_NS (10 * WEFT_SECOND)

static const char usage[] = "usage: proxy ADDRESS UPSTREAM [OPTION]...\n"
			    "Passes each connection to ADDRESS on to UPSTREAM.\n"
			    "\n";

struct direction {
	int from, to;
	weft_group *both;
};

static bool is_broken(int fd)
{
	int events = weft_wait_fd(fd, POLLRDHUP, 0);

	return events > 0 && events & (POLLERR | POLLHUP);
}

static int forward(void *arg)
{
	const struct direction *way = arg;
	int error = weft_copy(way->to, way->from, SIZE_MAX, NULL, WEFT_FOREVER);

	if (!error)
		return weft_shutdown(way->to, SHUT_WR);
	/* A broken destination may have had last words. The other task reads them, then ends. */
	if (!is_broken(way->to))
		weft_group_cancel(way->both);
	return error;
}

static int forward_both_ways(int client, int upstream)
{
	weft_group *both = weft_group_new(0);
	struct direction out = {client, upstream, both}, back = {upstream, client, both};
	int failure = 0, error = both ? weft_group_go(both, forward, &out) : -ENOMEM;

	if (!error)
		error = weft_group_go(both, forward, &back);
	if (!error)
		error = weft_group_wait(both, &failure, WEFT_FOREVER);
	weft_group_free(both);
	return error ? error : failure;
}

static void serve_client(weft_conn *conn, void *address)
{
	int upstream = weft_dial(address, weft_after(DIAL_TIMEOUT_NS));

	if (upstream < 0) {
		warnx("cannot reach %s: %s", (char *)address,
		      weft_address_error(address, upstream));
		weft_conn_abort(conn);
		return;
	}
	if (forward_both_ways(weft_conn_fd(conn), upstream)) {
		const struct linger reset = {.l_onoff = 1};

		setsockopt(upstream, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
		weft_conn_abort(conn);
	}
	weft_close(upstream);
}

static int run(void *arg)
{
	char **operands = arg, *upstream = operands[1];
	weft_address unused;
	int found = weft_resolve(upstream, &unused, 1, weft_after(DIAL_TIMEOUT_NS));

	/* The name is looked up for each connection. This only catches a mistake early. */
	if (found < 0 && found != -EAGAIN && found != -ETIMEDOUT) {
		warnx("bad upstream %s: %s", upstream, weft_address_error(upstream, found));
		return EXIT_FAILURE;
	}
	return serve_until_stopped(operands[0], serve_client, upstream);
}

int main(int argc, char **argv)
{
	return launch(run, read_command_line(argc, argv, usage, 2, NULL));
}
