/* Reads, writes and closes: no byte is lost, and no waiter is left behind. */
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "tests/net/support.h"

enum {
	TRICKLE_BYTES = 7,
	TRICKLES = 150,
	GAP_NS = 100000,
};

static int trickle(void *fd)
{
	for (size_t index = 0; index < TRICKLES; index++) {
		send_numbered(AS_INT(fd), index * TRICKLE_BYTES, TRICKLE_BYTES);
		weft_sleep(GAP_NS);
	}
	return weft_close(AS_INT(fd));
}

TASK_TEST(streams, deadlines_near_the_gaps_lose_no_byte)
{
	struct pair pair = tcp_pair();
	weft_group *group = new_group();
	uint64_t random = test_seed();
	size_t offset = 0;
	char buf[20];

	start(group, trickle, AS_ARG(pair.far));
	for (ssize_t count = -1; count;) {
		count = weft_read(pair.near, buf, 1 + next_random(&random) % sizeof buf,
				  weft_after((int64_t)(next_random(&random) % (2 * GAP_NS))));
		if (count == -ETIMEDOUT)
			continue;
		CHECK_OP(count, >=, 0);
		check_numbered(buf, offset, count);
		offset += count;
	}
	CHECK_EQ(offset, TRICKLES * TRICKLE_BYTES);
	finish(group);
	weft_close(pair.near);
}

TASK_TEST(streams, stopped_write_reports_what_it_sent)
{
	static char big[1 << 20];
	struct pair pair = unix_pair(SOCK_STREAM);
	size_t written;

	number_bytes(big, 0, sizeof big);
	CHECK_EQ(weft_write(pair.near, big, sizeof big, &written, soon()), -ETIMEDOUT);
	CHECK(written > 0 && written < sizeof big);
	CHECK_EQ(weft_shutdown(pair.near, SHUT_WR), 0);
	expect_numbered(pair.far, 0, written);
	CHECK_EQ(weft_read(pair.far, big, 1, eventually()), 0);
	close_pair(pair);
}

static char poisoned[8];

static int read_until_cancelled(void *fd)
{
	CHECK_EQ(weft_read(AS_INT(fd), poisoned, sizeof poisoned, WEFT_FOREVER), -ECANCELED);
	/* From now on calls fail before they try, though this one could succeed. */
	CHECK_EQ(weft_write(AS_INT(fd), "y", 1, NULL, WEFT_FOREVER), -ECANCELED);
	CHECK_EQ(weft_wait_fd(AS_INT(fd), POLLOUT, WEFT_FOREVER), -ECANCELED);
	return 0;
}

TASK_TEST(streams, buffer_is_untouched_after_a_timeout_or_a_cancel)
{
	struct pair pair = tcp_pair();
	weft_group *group = new_group();

	CHECK_EQ(weft_read(pair.near, poisoned, sizeof poisoned, soon()), -ETIMEDOUT);
	start(group, read_until_cancelled, AS_ARG(pair.near));
	settle();
	weft_group_cancel(group);
	finish(group);
	memcpy(poisoned, "poison!", sizeof poisoned);
	send_text(pair.far, "data");
	settle();
	CHECK(!strcmp(poisoned, "poison!"));
	expect_text(pair.near, "data");
	close_pair(pair);
}

static void wait_in_kernel(int fd, short events)
{
	CHECK_EQ(poll(&(struct pollfd){.fd = fd, .events = events}, 1, 20000), 1);
}

TASK_TEST(streams, try_after_a_short_read_still_asks_the_kernel)
{
	struct pair pair = tcp_pair();
	const int64_t past[] = {0, -1, 1, weft_now(), INT64_MIN};
	char buf[8];

	for (size_t index = 0; index < sizeof past / sizeof *past; index++) {
		CHECK_EQ(weft_read(pair.near, buf, sizeof buf, past[index]), -ETIMEDOUT);
		CHECK_EQ(send(pair.far, "ab", 2, 0), 2);
		wait_in_kernel(pair.near, POLLIN);
		CHECK_EQ(weft_read(pair.near, buf, sizeof buf, past[index]), 2);
	}
	close_pair(pair);
}

TASK_TEST(streams, what_follows_a_short_read_without_a_new_edge_is_seen)
{
	struct pair ending = tcp_pair(), urgent = tcp_pair();
	char byte;

	CHECK_EQ(weft_read(ending.near, &byte, 1, soon()), -ETIMEDOUT);
	CHECK_EQ(weft_read(urgent.near, &byte, 1, soon()), -ETIMEDOUT);
	send_text(ending.far, "last");
	CHECK_EQ(weft_shutdown(ending.far, SHUT_WR), 0);
	CHECK_EQ(send(urgent.far, "ab!", 3, MSG_OOB), 3);
	send_text(urgent.far, "cd");
	settle();

	expect_text(ending.near, "last");
	CHECK_EQ(weft_read(ending.near, &byte, 1, WEFT_FOREVER), 0);
	expect_text(urgent.near, "ab");
	CHECK_EQ(weft_read(urgent.near, &byte, 1, WEFT_FOREVER), 1);
	CHECK_EQ(byte, 'c');
	close_pair(ending);
	close_pair(urgent);
}

static int read_until_closed(void *fd)
{
	CHECK_EQ(weft_read(AS_INT(fd), (char[1]){0}, 1, WEFT_FOREVER), -EBADF);
	return 0;
}

static int write_until_closed(void *fd)
{
	static const char zeroes[1 << 16];
	int error;

	while (!(error = weft_write(AS_INT(fd), zeroes, sizeof zeroes, NULL, WEFT_FOREVER)))
		;
	CHECK_EQ(error, -EBADF);
	return 0;
}

static int accept_until_closed(void *fd)
{
	CHECK_EQ(weft_accept(AS_INT(fd), WEFT_FOREVER), -EBADF);
	return 0;
}

static int watch_until_closed(void *fd)
{
	CHECK_EQ(weft_wait_fd(AS_INT(fd), POLLIN, WEFT_FOREVER), -EBADF);
	return 0;
}

TASK_TEST(streams, close_wakes_every_waiter_and_reaches_the_peer)
{
	struct listener listener =
		listen_on("127.0.0.1:0", &(weft_listen_options){.send_buffer = 4096});
	struct pair pair = connect_to(&listener);
	weft_group *group = new_group();
	static char buf[1 << 16];
	ssize_t count;

	for (int twice = 0; twice < 2; twice++) {
		start(group, read_until_closed, AS_ARG(pair.far));
		start(group, write_until_closed, AS_ARG(pair.far));
		start(group, watch_until_closed, AS_ARG(pair.far));
		start(group, accept_until_closed, AS_ARG(listener.fd));
	}
	settle();
	CHECK_EQ(weft_close(pair.far), 0);
	CHECK_EQ(weft_close(listener.fd), 0);
	finish(group);
	weft_close(listen_on(listener.address, NULL).fd);
	while ((count = weft_read(pair.near, buf, sizeof buf, eventually())) > 0)
		;
	CHECK_EQ(count, 0);
	weft_close(pair.near);
}

static void *close_on_thread(void *fd)
{
	CHECK_EQ(weft_read(AS_INT(fd), (char[1]){0}, 1, 0), -EPERM);
	CHECK_EQ(weft_dial("127.0.0.1:1", 0), -EPERM);
	CHECK_EQ(weft_close(AS_INT(fd)), 0);
	return NULL;
}

TASK_TEST(streams, plain_thread_may_close_but_not_read)
{
	struct pair pair = tcp_pair();
	weft_group *group = new_group();
	pthread_t thread;

	start(group, read_until_closed, AS_ARG(pair.near));
	settle();
	CHECK_EQ(pthread_create(&thread, NULL, close_on_thread, AS_ARG(pair.near)), 0);
	finish(group);
	pthread_join(thread, NULL);
	weft_close(pair.far);
}

TASK_TEST(streams, bad_descriptors_and_empty_buffers)
{
	struct pair pair = plain_pipe();
	const int bad[] = {-1, 900, INT_MAX};
	size_t written = 1;
	char byte;

	for (size_t index = 0; index < sizeof bad / sizeof *bad; index++) {
		CHECK_EQ(weft_read(bad[index], &byte, 1, eventually()), -EBADF);
		CHECK_EQ(weft_write(bad[index], "x", 1, &written, eventually()), -EBADF);
		CHECK_EQ(written, 0);
		CHECK_EQ(weft_wait_fd(bad[index], POLLIN, eventually()), -EBADF);
		CHECK_EQ(weft_close(bad[index]), -EBADF);
		CHECK_EQ(weft_fd_forget(bad[index]), -EBADF);
	}
	CHECK_EQ(weft_read(pair.far, &byte, 1, eventually()), -EBADF);
	CHECK_EQ(weft_accept(pair.near, eventually()), -ENOTSOCK);
	CHECK_EQ(weft_readv(pair.near, NULL, -1, eventually()), -EINVAL);
	CHECK_EQ(weft_wait_fd(pair.near, 0, eventually()), -EINVAL);
	CHECK_EQ(weft_read(pair.near, NULL, 0, eventually()), 0);
	CHECK_EQ(weft_write(pair.far, NULL, 0, NULL, eventually()), 0);
	close_pair(pair);
}

TASK_TEST(streams, write_to_a_departed_reader_fails_without_sigpipe)
{
	struct pair reset = tcp_pair(), pipe = plain_pipe();
	struct linger abort_on_close = {.l_onoff = 1};
	sigset_t blocked;

	CHECK(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
	CHECK(!setsockopt(reset.far, SOL_SOCKET, SO_LINGER, &abort_on_close,
			  sizeof abort_on_close));
	weft_close(reset.far);
	weft_close(pipe.near);
	CHECK(weft_wait_fd(reset.near, POLLIN, eventually()) & POLLERR);
	for (int twice = 0; twice < 2; twice++) {
		CHECK_EQ(weft_write(reset.near, "x", 1, NULL, eventually()), -EPIPE);
		CHECK_EQ(weft_write(pipe.far, "x", 1, NULL, eventually()), -EPIPE);
	}
	CHECK(!sigpending(&blocked) && !sigismember(&blocked, SIGPIPE));
	close_pair((struct pair){reset.near, pipe.far});
}

enum {
	WRITERS = 6,
	RECORD_BYTES = 300000,
};

static atomic_int next_letter;

static int write_record(void *fd)
{
	char *record = malloc(RECORD_BYTES);

	CHECK(record);
	memset(record, 'a' + next_letter++, RECORD_BYTES);

	int error = weft_write(AS_INT(fd), record, RECORD_BYTES, NULL, eventually());

	free(record);
	return error;
}

static void check_records_stay_whole(struct pair pair)
{
	weft_group *group = new_group();
	static char record[RECORD_BYTES];

	for (int index = 0; index < WRITERS; index++)
		start(group, write_record, AS_ARG(pair.far));
	for (int index = 0; index < WRITERS; index++) {
		for (ssize_t done = 0, count; done < RECORD_BYTES; done += count) {
			count = weft_read(pair.near, record + done, RECORD_BYTES - done,
					  eventually());
			CHECK_OP(count, >, 0);
		}
		CHECK(!memcmp(record, record + 1, RECORD_BYTES - 1));
	}
	finish(group);
	close_pair(pair);
}

TASK_TEST(streams, concurrent_writes_do_not_interleave)
{
	check_records_stay_whole(unix_pair(SOCK_STREAM));
	check_records_stay_whole(plain_pipe());
}

enum {
	PIECES = 3 * IOV_MAX,
};

static size_t vector_bytes;

static int expect_vector(void *fd)
{
	char head[3], tail[5];
	struct iovec parts[] = {{NULL, 0}, {head, sizeof head}, {NULL, 0}, {tail, sizeof tail}};
	ssize_t count = weft_readv(AS_INT(fd), parts, 4, eventually());

	CHECK_EQ(count, sizeof head + sizeof tail);
	check_numbered(head, 0, sizeof head);
	check_numbered(tail, sizeof head, sizeof tail);
	expect_numbered(AS_INT(fd), count, vector_bytes - count);
	return 0;
}

TASK_TEST(streams, vectors_of_any_shape_arrive_in_order)
{
	static char bytes[PIECES * 500];
	static struct iovec pieces[PIECES];
	struct pair pairs[] = {unix_pair(SOCK_STREAM), tcp_pair(), plain_pipe()};
	uint64_t random = test_seed();

	number_bytes(bytes, 0, sizeof bytes);
	for (int index = 0; index < PIECES; index++) {
		size_t length = index % 3 ? 8 + next_random(&random) % 490 : 0;

		pieces[index] = (struct iovec){bytes + vector_bytes, length};
		vector_bytes += length;
	}
	for (size_t index = 0; index < sizeof pairs / sizeof *pairs; index++) {
		weft_group *group = new_group();
		size_t written;

		start(group, expect_vector, AS_ARG(pairs[index].near));
		CHECK_EQ(weft_writev(pairs[index].far, pieces, PIECES, &written, eventually()), 0);
		CHECK_EQ(written, vector_bytes);
		finish(group);
		close_pair(pairs[index]);
	}
}

static struct pair raw_terminal(void)
{
	struct pair pair = {.near = posix_openpt(O_RDWR | O_NOCTTY)};
	struct termios modes;

	if (pair.near < 0 || unlockpt(pair.near))
		return plain_pipe(); /* a guest without /dev/pts */
	pair.far = open(ptsname(pair.near), O_RDWR | O_NOCTTY);
	CHECK(pair.far >= 0 && !tcgetattr(pair.far, &modes));
	cfmakeraw(&modes);
	CHECK(!tcsetattr(pair.far, TCSANOW, &modes));
	return pair;
}

static struct pair plain_socketpair(void)
{
	int fds[2];

	CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
	return (struct pair){fds[0], fds[1]};
}

/* A pipe that is opened by name takes no RWF_NOWAIT on any kernel. */
static struct pair reopened_pipe(void)
{
	struct pair first = plain_pipe(), second;
	char path[32];

	snprintf(path, sizeof path, "/proc/self/fd/%d", first.near);
	second = (struct pair){open(path, O_RDONLY), open(path, O_WRONLY)};
	close_pair(first);
	return second;
}

TASK_TEST(streams, blocking_descriptors_keep_their_flags_and_their_deadlines)
{
	struct pair pairs[] = {plain_pipe(), reopened_pipe(), raw_terminal(), plain_socketpair()};
	char byte;

	for (size_t index = 0; index < sizeof pairs / sizeof *pairs; index++) {
		struct pair pair = pairs[index];
		weft_group *group = new_group();

		CHECK_EQ(weft_read(pair.near, &byte, 1, soon()), -ETIMEDOUT);
		start(group, expect_x, AS_ARG(pair.near));
		settle();
		send_text(pair.far, "x");
		finish(group);
		expect_numbered(pair.near, 0, fill_up(pair.far));
		CHECK(!((fcntl(pair.near, F_GETFL) | fcntl(pair.far, F_GETFL)) & O_NONBLOCK));
		close_pair(pair);
	}
}

TASK_TEST(streams, devices_can_be_read_and_written)
{
	struct pair devices = {open("/dev/zero", O_RDWR), eventfd(0, 0)};
	uint64_t value = 1;

	CHECK_EQ(weft_read(devices.near, &value, sizeof value, eventually()), sizeof value);
	CHECK_EQ(value, 0);
	send_numbered(devices.near, 0, 100000);
	CHECK_EQ(weft_read(devices.far, &value, sizeof value, soon()), -ETIMEDOUT);
	CHECK_EQ(weft_write(devices.far, &(uint64_t){7}, sizeof value, NULL, eventually()), 0);
	CHECK_EQ(weft_read(devices.far, &value, sizeof value, eventually()), sizeof value);
	CHECK_EQ(value, 7);
	close_pair(devices);
}

static int send_x_later(void *fd)
{
	settle();
	return send(AS_INT(fd), "x", 1, 0) != 1 ? -errno : 0;
}

TASK_TEST(streams, wait_fd_reports_the_present_state_and_remembers_nothing)
{
	for (int round = 0; round < 3; round++) {
		struct pair pair = plain_socketpair();
		weft_group *group = new_group();

		CHECK_EQ(weft_wait_fd(pair.near, POLLIN, soon()), -ETIMEDOUT);
		CHECK_EQ(weft_wait_fd(pair.near, POLLIN | POLLOUT, 0), POLLOUT);
		start(group, send_x_later, AS_ARG(pair.far));
		CHECK_EQ(weft_wait_fd(pair.near, POLLIN, eventually()), POLLIN);
		CHECK_EQ(weft_wait_fd(pair.near, POLLIN, eventually()), POLLIN);
		finish(group);
		/* As a library would, so that the next round meets the same numbers. */
		close(pair.near);
		close(pair.far);
	}
}

TASK_TEST(streams, forgotten_number_can_name_another_kind_of_file)
{
	struct pair sockets = tcp_pair(), pipe = plain_pipe();
	weft_group *group = new_group();

	CHECK_EQ(weft_read(sockets.near, (char[1]){0}, 1, soon()), -ETIMEDOUT);
	CHECK_EQ(weft_fd_forget(sockets.near), 0);
	CHECK_EQ(dup2(pipe.near, sockets.near), sockets.near);
	start(group, expect_x, AS_ARG(sockets.near));
	settle();
	send_text(pipe.far, "x");
	finish(group);
	close_pair(sockets);
	close_pair(pipe);
}

static int read_one_byte(void *fd)
{
	CHECK_EQ(weft_read(AS_INT(fd), (char[1]){0}, 1, WEFT_FOREVER), 1);
	return 0;
}

TASK_TEST(streams, one_edge_serves_as_many_readers_as_it_has_bytes_for)
{
	struct pair pair = tcp_pair();
	weft_group *group = new_group();

	for (int index = 0; index < 20; index++)
		start(group, read_one_byte, AS_ARG(pair.near));
	settle();
	send_numbered(pair.far, 0, 20);
	finish(group);
	close_pair(pair);
}

static int converse(void *fd)
{
	for (int round = 0; round < 10; round++) {
		send_numbered(AS_INT(fd), round, 64);
		expect_numbered(AS_INT(fd), round, 64);
	}
	return weft_close(AS_INT(fd));
}

static weft_group *start_conversations(int count)
{
	struct listener listener = listen_on("127.0.0.1:0", NULL);
	weft_group *group = new_group();

	while (count--) {
		struct pair pair = connect_to(&listener);

		start(group, echo_until_end, AS_ARG(pair.far));
		start(group, converse, AS_ARG(pair.near));
	}
	weft_close(listener.fd);
	return group;
}

static int flood(void *fd)
{
	static const char zeroes[1 << 16];

	while (!weft_write(AS_INT(fd), zeroes, sizeof zeroes, NULL, WEFT_FOREVER))
		;
	return 0;
}

static int sip(void *fd)
{
	while (weft_read(AS_INT(fd), (char[16]){0}, 16, WEFT_FOREVER) > 0)
		;
	return 0;
}

TASK_TEST(streams, flooded_reader_does_not_starve_the_others, .flags = WEFT_NO_SYSMON)
{
	struct pair pair = tcp_pair();
	weft_group *flooders = new_group();

	start(flooders, flood, AS_ARG(pair.far));
	start(flooders, sip, AS_ARG(pair.near));
	finish(start_conversations(rounds(100)));
	weft_group_free(flooders);
	close_pair(pair);
}

static int block_a_thread(void *unused)
{
	(void)unused;
	weft_syscall_enter();
	usleep(5000);
	weft_syscall_exit();
	/* A task that ends while locked takes its thread with it. */
	weft_thread_lock();
	return 0;
}

TASK_TEST(streams, parked_readers_outlive_the_threads_that_they_parked_on)
{
	struct pair pairs[16];
	weft_group *readers = new_group(), *blockers = new_group();

	for (int index = 0; index < 16; index++) {
		pairs[index] = unix_pair(SOCK_STREAM);
		start(readers, expect_x, AS_ARG(pairs[index].near));
		start(blockers, block_a_thread, NULL);
	}
	finish(blockers);
	CHECK_EQ(weft_set_procs(1), 0);
	for (int index = 0; index < 16; index++)
		send_text(pairs[index].far, "x");
	finish(readers);
	for (int index = 0; index < 16; index++)
		close_pair(pairs[index]);
}

TASK_TEST(streams, fork_under_load_leaves_the_parent_unharmed)
{
	weft_group *group = start_conversations(20);
	pid_t children[2];

	for (int index = 0; index < 2; index++) {
		children[index] = fork();
		if (!children[index] && index)
			execl("/bin/sh", "sh", "-c", ":", NULL);
		if (!children[index])
			_exit(0);
	}
	finish(group);
	for (int index = 0; index < 2; index++) {
		int status;

		CHECK_EQ(waitpid(children[index], &status, 0), children[index]);
		CHECK_EQ(status, 0);
	}
}
