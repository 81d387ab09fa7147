/* Activities on sockets, all of them on the loopback interface. */
#include <stdatomic.h>
#include <string.h>

#include "tests/soak/activity.h"

#define ANY_PORT "127.0.0.1:0"

static weft_group *server;
static int listener;
static weft_address server_address;

static void echo_lines(weft_conn *conn, void *unused)
{
	weft_byte_stream stream = weft_fd_stream(weft_conn_fd(conn));
	weft_reader *reader = weft_reader_new(stream, 0);
	weft_writer *writer = weft_writer_new(stream, 0);
	char *line;

	(void)unused;
	if (reader && writer) {
		weft_reader_tie(reader, writer);
		while (!weft_conn_await(conn, reader, at_the_latest()) &&
		       weft_reader_line(reader, &line, at_the_latest()) >= 0 &&
		       !weft_writer_printf(writer, at_the_latest(), "%s\n", line))
			;
	}
	weft_reader_free(reader);
	weft_writer_free(writer);
}

static int serve(void *unused)
{
	return weft_serve(listener, NULL, echo_lines, unused);
}

int server_start(void)
{
	if ((listener = weft_listen(ANY_PORT)) < 0)
		return listener;
	CHECK_EQ(weft_local_address(listener, &server_address), 0);
	server = weft_group_new(0);

	int error = server ? weft_group_go(server, serve, NULL) : -errno;

	if (error) {
		weft_group_free(server);
		close_if_open(listener);
	}
	return error;
}

int server_stop(void)
{
	int error = 0;

	weft_group_cancel(server);
	CHECK_EQ(weft_group_wait(server, &error, at_the_latest()), 0);
	weft_group_free(server);
	return error;
}

static int exchange_lines(int fd, weft_reader *reader, unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		char sent[6000], *line;
		size_t length = i % 2 ? 40 : sizeof sent - 1;

		memset(sent, 'a' + (int)i, length);
		sent[length] = '\n';

		ssize_t result = weft_write(fd, sent, length + 1, NULL, at_the_latest());

		if (result || (result = weft_reader_line(reader, &line, at_the_latest())) < 0)
			return (int)result;
		CHECK((size_t)result == length && !memcmp(line, sent, length));
	}
	return 0;
}

/* Most end with a reset, or closed connections would use up the machine's ports. */
static int hang_up(int fd, unsigned number)
{
	char byte;

	if (number % 64 == 0) {
		int error = weft_shutdown(fd, SHUT_WR);

		return error ? error : (int)weft_read(fd, &byte, 1, at_the_latest());
	}
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
	if (number % 4 == 1)
		return weft_write(fd, "half a line", 11, NULL, at_the_latest());

	ssize_t result =
		number % 4 == 2 ? weft_read(fd, &byte, 1, weft_after(WEFT_MILLISECOND)) : 0;

	CHECK_OP(result, <=, 0);
	return result == -ETIMEDOUT ? 0 : (int)result;
}

static int call_server(void *unused)
{
	static atomic_uint calls;
	unsigned number = atomic_fetch_add_explicit(&calls, 1, memory_order_relaxed);
	char address[WEFT_ADDRESS_MAX];
	int fd = weft_dial(weft_address_format(&server_address, address, sizeof address),
			   at_the_latest());

	(void)unused;
	if (fd < 0)
		return fd;

	weft_reader *reader = weft_reader_new(weft_fd_stream(fd), 0);
	int error = reader ? exchange_lines(fd, reader, number % 7 + 1) : -errno;

	if (!error)
		error = hang_up(fd, number);
	weft_reader_free(reader);
	close_if_open(fd);
	return error;
}

int use_server(int size)
{
	return TOGETHER(size + 1, NULL, call_server);
}

struct relay {
	int in[2], out[2];
	size_t length;
};

static int feed_relay(void *arg)
{
	const struct relay *relay = arg;

	return write_pattern(weft_fd_stream(relay->in[0]), relay->length);
}

static int run_relay(void *arg)
{
	const struct relay *relay = arg;

	return weft_copy(relay->out[0], relay->in[1], relay->length, NULL, at_the_latest());
}

static int drain_relay(void *arg)
{
	const struct relay *relay = arg;
	weft_case readable = weft_case_fd(relay->out[1], POLLIN);
	int error = weft_select(&readable, 1, at_the_latest());

	return error ? error : read_pattern(weft_fd_stream(relay->out[1]), relay->length);
}

int use_copies(int size)
{
	struct relay relay = {.length = 200000 + (size_t)size * 5000};
	int error = weft_socketpair(SOCK_STREAM, relay.in);

	if (error)
		return error;
	if (!(error = weft_socketpair(SOCK_STREAM, relay.out))) {
		error = TOGETHER(1, &relay, feed_relay, run_relay, drain_relay);
		close_if_open(relay.out[0]);
		close_if_open(relay.out[1]);
	}
	close_if_open(relay.in[0]);
	close_if_open(relay.in[1]);
	return error;
}

static int send_to_self(int fd, int count)
{
	weft_address self, from;

	CHECK_EQ(weft_local_address(fd, &self), 0);
	for (int sent = 0, received; sent < count; sent++) {
		ssize_t result = weft_send_to(fd, &sent, sizeof sent, &self, at_the_latest());

		if (result || (result = weft_recv_from(fd, &received, sizeof received, &from,
						       at_the_latest())) < 0)
			return (int)result;
		CHECK_EQ(received, sent);
	}
	return 0;
}

int use_datagrams(int size)
{
	int fd = weft_listen_datagram(ANY_PORT, NULL, at_the_latest());
	int error = fd < 0 ? fd : send_to_self(fd, size);

	close_if_open(fd);
	return error;
}

int use_names(int size)
{
	weft_address found;
	int count = weft_resolve("localhost:7", &found, 1, at_the_latest());

	(void)size;
	CHECK(count < 0 || weft_address_port(&found) == 7);
	return count < 0 ? count : 0;
}
