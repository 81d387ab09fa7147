#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "tests/support/support.h"

#define SOON weft_after(patiently(10 * WEFT_SECOND))

/* A server on loopback, in a group of its own. */
static struct {
	weft_serve_options options;
	weft_handler *handler;
	weft_group *group;
	int listener;
	char address[WEFT_ADDRESS_MAX];
	weft_sem begun, go_on;
	atomic_int open;
} server;

/* Echoes lines. After "wait" it waits for go_on. */
static void echo_lines(weft_conn *conn, void *arg)
{
	weft_byte_stream stream = weft_fd_stream(weft_conn_fd(conn));
	weft_reader *reader = weft_reader_new(stream, 0);
	weft_writer *writer = weft_writer_new(stream, 0);
	unsigned limit = server.options.max_connections;
	char *line;

	CHECK(arg == &server);
	CHECK(atomic_fetch_add(&server.open, 1) < (int)limit || !limit);
	weft_reader_tie(reader, writer);
	while (!weft_conn_await(conn, reader, WEFT_FOREVER)) {
		weft_sem_release(&server.begun, 1);
		if (weft_reader_line(reader, &line, WEFT_FOREVER) < 0 ||
		    (!strcmp(line, "wait") && weft_sem_acquire(&server.go_on, 1, WEFT_FOREVER)))
			break;
		weft_writer_printf(writer, WEFT_FOREVER, "%s\n", line);
	}
	weft_reader_free(reader);
	weft_writer_free(writer);
	atomic_fetch_sub(&server.open, 1);
}

static int run_server(void *arg)
{
	return weft_serve(server.listener, &server.options, server.handler, arg);
}

static void listen_on_loopback(void)
{
	weft_address bound;

	server.listener = weft_listen("127.0.0.1:0");
	CHECK_EQ(weft_local_address(server.listener, &bound), 0);
	CHECK(weft_address_format(&bound, server.address, sizeof server.address));
	server.group = weft_group_new(0);
}

static void start_serving(weft_handler *handler)
{
	server.handler = handler;
	CHECK_EQ(weft_group_go(server.group, run_server, &server), 0);
}

static void start_server(weft_handler *handler, weft_serve_options options)
{
	server.options = options;
	listen_on_loopback();
	start_serving(handler);
}

static int await_server(void)
{
	int result;

	CHECK_EQ(weft_group_wait(server.group, &result, SOON), 0);
	weft_group_free(server.group);
	CHECK_EQ(server.open, 0);
	return result;
}

static int stop_server(void)
{
	weft_group_cancel(server.group);
	return await_server();
}

static void say(int fd, const char *text)
{
	CHECK_EQ(weft_write(fd, text, strlen(text), NULL, SOON), 0);
}

static void hear(int fd, const char *text)
{
	for (char byte; *text; text++)
		CHECK(weft_read(fd, &byte, 1, SOON) == 1 && byte == *text);
}

static void hear_end(int fd, int ending)
{
	char byte;

	CHECK_EQ(weft_read(fd, &byte, 1, SOON), ending);
	weft_close(fd);
}

static int dial_and_say(const char *text)
{
	int fd = weft_dial(server.address, SOON);

	CHECK_OP(fd, >=, 0);
	say(fd, text);
	return fd;
}

static int visit(void *arg)
{
	int fd = dial_and_say("hello\n");

	(void)arg;
	hear(fd, "hello\n");
	return weft_close(fd);
}

TASK_TEST(serve, limit_holds_and_every_client_is_served)
{
	weft_group *clients = weft_group_new(0);
	int descriptors = count_descriptors();

	start_server(echo_lines, (weft_serve_options){.max_connections = 3});
	for (int i = 0; i < 100; i++)
		CHECK_EQ(weft_group_go(clients, visit, NULL), 0);
	CHECK_EQ(weft_group_wait(clients, NULL, SOON), 0);
	weft_group_free(clients);
	CHECK_EQ(stop_server(), 0);
	CHECK_EQ(weft_sem_available(&server.begun), 100);
	CHECK_EQ(count_descriptors(), descriptors);
}

TASK_TEST(serve, drain_ends_idle_connections_and_finishes_requests)
{
	start_server(echo_lines, (weft_serve_options){.drain_ns = WEFT_FOREVER});

	int idle = dial_and_say("a\n"), silent = dial_and_say("");
	int working = dial_and_say("wait\n"), half_sent = dial_and_say("ha");

	hear(idle, "a\n");
	CHECK_EQ(weft_sem_acquire(&server.begun, 3, SOON), 0);
	say(working, "queued\n");
	weft_group_cancel(server.group);
	hear_end(idle, 0);
	hear_end(silent, 0);
	CHECK_EQ(weft_dial(server.address, SOON), -ECONNREFUSED);

	say(half_sent, "lf\n");
	hear(half_sent, "half\n");
	hear_end(half_sent, 0);
	weft_sem_release(&server.go_on, 1);
	hear(working, "wait\nqueued\n");
	hear_end(working, 0);
	CHECK_EQ(await_server(), 0);
}

TASK_TEST(serve, drain_serves_connections_that_were_still_queued)
{
	int clients[20];

	listen_on_loopback();
	for (int i = 0; i < 20; i++)
		clients[i] = dial_and_say("queued\n");
	weft_group_cancel(server.group);
	start_serving(echo_lines);
	for (int i = 0; i < 20; i++) {
		hear(clients[i], "queued\n");
		weft_close(clients[i]);
	}
	CHECK_EQ(await_server(), 0);
}

enum {
	SPEECH = 1 << 20
};

static int make_speech(void *conn)
{
	static const char words[SPEECH];
	int fd = weft_conn_fd(conn);

	CHECK_EQ(setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){SPEECH / 16}, sizeof(int)), 0);
	CHECK_EQ(weft_write(fd, words, sizeof words, NULL, SOON), 0);
	say(fd, "bye\n");
	return 0;
}

static int await_hang_up(void *conn)
{
	CHECK_OP(weft_wait_fd(weft_conn_fd(conn), POLLRDHUP, SOON), >, 0);
	return 0;
}

static void idle_while_others_wait(weft_conn *conn, void *arg)
{
	weft_reader *reader = weft_reader_new(weft_fd_stream(weft_conn_fd(conn)), 0);
	weft_group *others = weft_group_new(0);

	(void)arg;
	CHECK_EQ(weft_group_go(others, await_hang_up, conn), 0);
	CHECK_EQ(weft_group_go(others, make_speech, conn), 0);
	CHECK_EQ(weft_conn_await(conn, reader, WEFT_FOREVER), -ESHUTDOWN);
	weft_sem_release(&server.begun, 1);
	CHECK_EQ(weft_reader_line(reader, NULL, SOON), strlen("farewell"));
	CHECK_EQ(weft_group_wait(others, NULL, SOON), 0);
	weft_group_free(others);
	weft_reader_free(reader);
}

TASK_TEST(serve, drain_wakes_only_the_idle_read)
{
	char piece[16384];

	start_server(idle_while_others_wait, (weft_serve_options){.drain_ns = WEFT_FOREVER});

	int fd = dial_and_say("");

	CHECK_OP(weft_wait_fd(fd, POLLIN, SOON), >, 0);
	weft_group_cancel(server.group);
	CHECK_EQ(weft_sem_acquire(&server.begun, 1, SOON), 0);
	for (size_t left = SPEECH; left;) {
		ssize_t count =
			weft_read(fd, piece, left < sizeof piece ? left : sizeof piece, SOON);

		CHECK_OP(count, >, 0);
		left -= (size_t)count;
	}
	hear(fd, "bye\n");
	say(fd, "farewell\n");
	CHECK_EQ(weft_shutdown(fd, SHUT_WR), 0);
	hear_end(fd, 0);
	CHECK_EQ(await_server(), 0);
}

static atomic_int replies;

/* Sends each request in two halves, until the server goes. */
static int keep_asking(void *arg)
{
	int fd = (int)(intptr_t)arg;
	char reply[8];

	while (!weft_write(fd, "ab", 2, NULL, SOON)) {
		weft_yield();
		if (weft_write(fd, "c\n", 2, NULL, SOON) || weft_read(fd, reply, 8, SOON) <= 0)
			break;
		CHECK(!memcmp(reply, "abc\n", 4));
		atomic_fetch_add(&replies, 1);
		weft_sleep(WEFT_MILLISECOND);
	}
	return weft_close(fd);
}

TASK_TEST(serve, drain_under_load_answers_every_request_that_began)
{
	weft_group *clients = weft_group_new(0);

	start_server(echo_lines, (weft_serve_options){0});
	for (int i = 0; i < 32; i++)
		weft_group_go(clients, keep_asking, (void *)(intptr_t)dial_and_say(""));
	CHECK_EQ(weft_sem_acquire(&server.begun, 200, SOON), 0);
	CHECK_EQ(stop_server(), 0);
	CHECK_EQ(weft_group_wait(clients, NULL, SOON), 0);
	weft_group_free(clients);
	CHECK_EQ(replies, 200 + weft_sem_available(&server.begun));
}

TASK_TEST(serve, handlers_that_outlast_the_drain_are_cancelled_and_reset)
{
	start_server(echo_lines, (weft_serve_options){.drain_ns = 10 * WEFT_MILLISECOND});

	int stuck = dial_and_say("wait\n");

	CHECK_EQ(weft_sem_acquire(&server.begun, 1, SOON), 0);
	CHECK_EQ(stop_server(), -ETIMEDOUT);
	hear_end(stuck, -ECONNRESET);
}

TASK_TEST(serve, first_signal_drains_and_second_cuts_the_drain_short)
{
	struct sigaction before, after;

	sigaction(SIGTERM, NULL, &before);
	start_server(echo_lines,
		     (weft_serve_options){.drain_ns = WEFT_FOREVER, .flags = WEFT_SERVE_SIGNALS});

	int idle = dial_and_say(""), stuck = dial_and_say("wait\n");

	CHECK_EQ(weft_sem_acquire(&server.begun, 1, SOON), 0);
	kill(getpid(), SIGTERM);
	hear_end(idle, 0);
	CHECK_EQ(weft_group_wait(server.group, NULL, 0), -ETIMEDOUT);
	kill(getpid(), SIGINT);
	CHECK_EQ(await_server(), -ETIMEDOUT);
	hear_end(stuck, -ECONNRESET);
	sigaction(SIGTERM, NULL, &after);
	CHECK(before.sa_handler == after.sa_handler);
}

enum {
	LAST_WORDS = 1 << 20
};

static void talk_without_listening(weft_conn *conn, void *arg)
{
	static const char words[LAST_WORDS];

	(void)arg;
	CHECK_EQ(weft_write(weft_conn_fd(conn), words, sizeof words, NULL, SOON), 0);
}

TASK_TEST(serve, last_bytes_arrive_although_input_was_left_unread)
{
	size_t total = 0;
	char piece[16384];
	ssize_t count;

	start_server(talk_without_listening, (weft_serve_options){0});

	int fd = dial_and_say("never read");

	while ((count = weft_read(fd, piece, sizeof piece, SOON)) > 0)
		total += (size_t)count;
	CHECK_EQ(count, 0);
	CHECK_EQ(total, LAST_WORDS);
	weft_close(fd);
	CHECK_EQ(stop_server(), 0);
}

static int64_t cpu_time(void)
{
	struct timespec time;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
	return time.tv_sec * WEFT_SECOND + time.tv_nsec;
}

TASK_TEST(serve, running_out_of_descriptors_costs_little_and_passes)
{
	enum {
		CLIENTS = 120,
		ALLOWED = 64,
		HIGH = 200
	};
	struct rlimit before;
	int clients[CLIENTS];

	/* The clients' own descriptors sit above the limit, as another process's would. */
	listen_on_loopback();
	for (int i = 0; i < CLIENTS; i++) {
		int fd = dial_and_say("a\n");

		clients[i] = fcntl(fd, F_DUPFD_CLOEXEC, HIGH);
		weft_close(fd);
	}
	getrlimit(RLIMIT_NOFILE, &before);
	CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ALLOWED, before.rlim_max}), 0);
	start_serving(echo_lines);
	hear(clients[0], "a\n");
	weft_sleep(20 * WEFT_MILLISECOND);

	int64_t used = cpu_time();

	weft_sleep(100 * WEFT_MILLISECOND);
	CHECK_OP(cpu_time() - used, <, patiently(30 * WEFT_MILLISECOND));
	CHECK_OP(server.open, <, ALLOWED);
	say(clients[0], "a\n");
	for (int i = 0; i < CLIENTS; i++) {
		hear(clients[i], "a\n");
		weft_close(clients[i]);
	}
	setrlimit(RLIMIT_NOFILE, &before);
	CHECK_EQ(stop_server(), 0);
}

static int serve_with(weft_serve_options options, weft_handler *handler)
{
	int listener = weft_listen("127.0.0.1:0");
	int result = weft_serve(listener, &options, handler, NULL);

	CHECK_EQ(fcntl(listener, F_GETFD), -1);
	return result;
}

TASK_TEST(serve, mistakes_are_refused_before_any_client_comes)
{
	CHECK_EQ(serve_with((weft_serve_options){0}, NULL), -EINVAL);
	CHECK_EQ(serve_with((weft_serve_options){.drain_ns = -1}, echo_lines), -EINVAL);
	CHECK_EQ(serve_with((weft_serve_options){.flags = 0x80}, echo_lines), -EINVAL);
	CHECK_EQ(serve_with((weft_serve_options){.stack_size = 1}, echo_lines), -EINVAL);
	CHECK_EQ(weft_serve(-1, NULL, echo_lines, NULL), -EBADF);
	CHECK_EQ(weft_serve(open("/dev/null", O_RDONLY), NULL, echo_lines, NULL), -ENOTSOCK);
}
