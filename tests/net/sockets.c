/* Listeners, datagrams and descriptor passing. */
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/net/support.h"

static int option(int fd, int level, int name)
{
	int value;

	CHECK(!getsockopt(fd, level, name, &value, &(socklen_t){sizeof value}));
	return value;
}

static void check_set_up(int fd)
{
	CHECK(fcntl(fd, F_GETFD) & FD_CLOEXEC);
	CHECK(fcntl(fd, F_GETFL) & O_NONBLOCK);
	CHECK(option(fd, IPPROTO_TCP, TCP_NODELAY));
}

static weft_address local_address(int fd)
{
	weft_address address;

	CHECK_EQ(weft_local_address(fd, &address), 0);
	return address;
}

static bool same_address(weft_address one, weft_address other)
{
	return one.length == other.length && !memcmp(&one.storage, &other.storage, one.length);
}

TASK_TEST(sockets, connections_are_set_up_and_know_their_ends)
{
	struct listener listener = listen_on(
		"127.0.0.1:0", &(weft_listen_options){.keepalive_s = 7, .receive_buffer = 20000});
	struct pair pair = connect_to(&listener);
	weft_address peer;

	check_set_up(pair.near);
	check_set_up(pair.far);
	CHECK(option(pair.near, SOL_SOCKET, SO_KEEPALIVE));
	CHECK_EQ(option(pair.far, IPPROTO_TCP, TCP_KEEPIDLE), 7);
	CHECK_EQ(option(pair.far, SOL_SOCKET, SO_RCVBUF), 2 * 20000);
	CHECK_EQ(weft_peer_address(pair.far, &peer), 0);
	CHECK(same_address(peer, local_address(pair.near)));
	CHECK_EQ(weft_peer_address(listener.fd, &peer), -ENOTCONN);
	CHECK_EQ(weft_accept(listener.fd, 0), -ETIMEDOUT);
	close_pair(pair);
	weft_close(listener.fd);
	CHECK_EQ(weft_dial(listener.address, eventually()), -ECONNREFUSED);
}

TASK_TEST(sockets, ipv6_works_where_the_machine_has_it)
{
	int probe = weft_listen("[::1]:0");

	if (probe == -EAFNOSUPPORT || probe == -EADDRNOTAVAIL)
		return;
	weft_close(probe);

	struct listener v6 =
		listen_on("[::1]:0", &(weft_listen_options){.flags = WEFT_LISTEN_V6_ONLY});
	struct listener mapped = listen_on("[::ffff:127.0.0.1]:0", NULL);

	CHECK(!strncmp(v6.address, "[::1]:", 6) && option(v6.fd, IPPROTO_IPV6, IPV6_V6ONLY));
	CHECK(!strncmp(mapped.address, "127.0.0.1:", 10));
	close_pair(connect_to(&v6));
	close_pair(connect_to(&mapped));
	close_pair((struct pair){v6.fd, mapped.fd});
}

TASK_TEST(sockets, port_is_shared_only_on_request_and_bad_options_are_refused)
{
	const weft_listen_options share = {.flags = WEFT_LISTEN_REUSE_PORT};
	const weft_listen_options bad[] = {{.backlog = -1}, {.keepalive_s = 40000}, {.mode = 01000},
					   {.flags = 0x80}, {.send_buffer = -1},    {.size = 1}};
	struct listener first = listen_on("127.0.0.1:0", &share);

	CHECK_EQ(weft_listen(first.address), -EADDRINUSE);
	close_pair((struct pair){listen_on(first.address, &share).fd, first.fd});
	for (size_t index = 0; index < sizeof bad / sizeof *bad; index++)
		CHECK_EQ(weft_listen_with("127.0.0.1:0", &bad[index], 0), -EINVAL);
}

TASK_TEST(sockets, unix_listener_replaces_only_an_abandoned_socket)
{
	char folder[] = "/tmp/weft-net-XXXXXX", address[64];
	const char *path = address + strlen("unix:");
	struct stat status;

	CHECK(mkdtemp(folder));
	snprintf(address, sizeof address, "unix:%s/socket", folder);

	struct listener listener = listen_on(address, &(weft_listen_options){.mode = 0662});

	CHECK(!strcmp(listener.address, address));
	CHECK(!stat(path, &status) && (status.st_mode & 0777) == 0662);
	CHECK_EQ(weft_listen(address), -EADDRINUSE);
	CHECK_EQ(weft_accept(listener.fd, 0), -ETIMEDOUT);
	weft_close(listener.fd);

	listener = listen_on(address, NULL);
	close_pair(connect_to(&listener));
	weft_close(listener.fd);

	CHECK(!unlink(path) && !mknod(path, S_IFREG | 0600, 0));
	CHECK_EQ(weft_listen(address), -EADDRINUSE);
	CHECK(!unlink(path) && !rmdir(folder));
}

static const char *abstract_address(void)
{
	static char address[64];

	snprintf(address, sizeof address, "unix:@weft-test-%d-%lld", getpid(),
		 (long long)weft_now());
	return address;
}

static int dial_and_hang_up(void *address)
{
	int fd = weft_dial(address, eventually());

	return fd < 0 ? fd : weft_close(fd);
}

TASK_TEST(sockets, dial_waits_for_room_at_a_unix_listener)
{
	struct listener listener =
		listen_on(abstract_address(), &(weft_listen_options){.backlog = 1});
	weft_group *group = new_group();

	for (int index = 0; index < 5; index++)
		start(group, dial_and_hang_up, listener.address);
	settle();
	for (int index = 0; index < 5; index++)
		CHECK_EQ(weft_close(weft_accept(listener.fd, eventually())), 0);
	finish(group);
	weft_close(listener.fd);
}

static int accept_impatiently(void *listener)
{
	uint64_t random = test_seed() + weft_task_id();

	for (int fd = 0; fd != -EBADF;) {
		fd = weft_accept(AS_INT(listener),
				 weft_after((int64_t)(next_random(&random) % 100000)));
		CHECK(fd >= 0 ? !weft_close(fd) : fd == -ETIMEDOUT || fd == -EBADF);
	}
	return 0;
}

static int dial_impatiently(void *address)
{
	for (int64_t ns = 0; ns < 100000; ns += 10000) {
		int fd = weft_dial(address, weft_after(ns));

		CHECK(fd >= 0 ? !weft_close(fd)
			      : fd == -ETIMEDOUT || fd == -ECONNREFUSED || fd == -ECONNRESET);
	}
	return 0;
}

TASK_TEST(sockets, racing_deadlines_and_a_close_leak_no_descriptor)
{
	int before = count_descriptors();

	for (int round = 0; round < rounds(10); round++) {
		struct listener listener = listen_on("127.0.0.1:0", NULL);
		/* High, so that no socket takes its number while an acceptor has yet to notice. */
		int fd = weft_adopt(fcntl(listener.fd, F_DUPFD, 500));
		weft_group *group = new_group();

		weft_close(listener.fd);
		for (int index = 0; index < 3; index++) {
			start(group, accept_impatiently, AS_ARG(fd));
			start(group, dial_impatiently, listener.address);
		}
		weft_sleep(round * 100 * WEFT_MICROSECOND);
		CHECK_EQ(weft_close(fd), 0);
		finish(group);
	}
	CHECK_EQ(count_descriptors(), before);
}

TASK_TEST(sockets, inherited_listener_works_as_it_is_or_adopted)
{
	struct listener listener = {.fd = socket(AF_INET, SOCK_STREAM, 0)};
	weft_address address;

	CHECK_EQ(weft_resolve("127.0.0.1:0", &address, 1, 0), 1);
	CHECK(!bind(listener.fd, (struct sockaddr *)&address.storage, address.length));
	CHECK_EQ(weft_accept(listener.fd, eventually()), -EINVAL);
	CHECK(!listen(listener.fd, 8));
	address = local_address(listener.fd);
	weft_address_format(&address, listener.address, sizeof listener.address);
	CHECK_EQ(weft_accept(listener.fd, soon()), -ETIMEDOUT);

	struct pair pair = connect_to(&listener);

	check_set_up(pair.far);
	close_pair(pair);
	CHECK(!(fcntl(listener.fd, F_GETFL) & O_NONBLOCK));

	pair.near = weft_dial_address(&address, eventually());
	CHECK_EQ(weft_adopt(listener.fd), listener.fd);
	check_set_up(listener.fd);
	pair.far = weft_accept(listener.fd, eventually());
	check_set_up(pair.far);
	close_pair(pair);
	weft_close(listener.fd);
	CHECK_EQ(weft_adopt(listener.fd), -EBADF);
}

static struct pair datagram_pair(const char *address)
{
	struct pair pair = {.far = weft_listen_datagram(address, NULL, eventually())};
	weft_address local = local_address(pair.far);
	char text[WEFT_ADDRESS_MAX];

	pair.near =
		weft_dial_datagram(weft_address_format(&local, text, sizeof text), eventually());
	CHECK_OP(pair.near, >=, 0);
	return pair;
}

TASK_TEST(sockets, datagrams_keep_their_bounds_and_their_senders)
{
	const char *addresses[] = {"127.0.0.1:0", abstract_address()};
	weft_address from;
	char buf[4];

	for (int index = 0; index < 2; index++) {
		struct pair pair = datagram_pair(addresses[index]);

		CHECK_EQ(weft_recv_from(pair.far, buf, sizeof buf, &from, soon()), -ETIMEDOUT);
		send_text(pair.near, "");
		send_text(pair.near, "too long");
		CHECK_EQ(weft_send_to(pair.near, "ab", 2, NULL, eventually()), 0);
		CHECK_EQ(weft_recv_from(pair.far, buf, sizeof buf, NULL, eventually()), 0);
		CHECK_EQ(weft_recv_from(pair.far, buf, sizeof buf, &from, eventually()), 8);
		CHECK(!memcmp(buf, "too ", 4) && same_address(from, local_address(pair.near)));
		expect_text(pair.far, "ab");
		CHECK_EQ(weft_send_to(pair.far, "reply", 5, &from, eventually()), 0);
		expect_text(pair.near, "reply");
		close_pair(pair);
	}

	struct pair stream = tcp_pair();

	CHECK_EQ(weft_recv_from(stream.near, buf, sizeof buf, NULL, 0), -EPROTOTYPE);
	CHECK_EQ(weft_send_to(stream.near, "x", 1, NULL, 0), -EPROTOTYPE);
	close_pair(stream);
}

static int count_rounds(void *count)
{
	for (; !weft_cancelled(); weft_yield())
		++*(int *)count;
	return 0;
}

TASK_TEST(sockets, datagram_server_answers_a_backlog_in_one_turn, .procs = 1,
	  .flags = WEFT_NO_SYSMON)
{
	const int backlog = 40;
	struct pair pair = datagram_pair("127.0.0.1:0");
	int rounds_of_the_queue = 0;
	weft_address from;
	char byte;

	for (int index = 0; index < backlog; index++)
		send_text(pair.near, "x");

	weft_group *company = new_group();

	start(company, count_rounds, &rounds_of_the_queue);
	for (int index = 0; index < backlog; index++) {
		CHECK_EQ(weft_recv_from(pair.far, &byte, 1, &from, eventually()), 1);
		CHECK_EQ(weft_send_to(pair.far, &byte, 1, &from, eventually()), 0);
	}
	CHECK_OP(rounds_of_the_queue, <, backlog);
	weft_group_cancel(company);
	finish(company);
	close_pair(pair);
}

static int expect_x_later(void *fd)
{
	settle();
	return expect_x(fd);
}

TASK_TEST(sockets, datagram_waits_for_room_at_an_unconnected_unix_socket)
{
	int receiver = weft_listen_datagram(abstract_address(), NULL, 0);
	int sender = socket(AF_UNIX, SOCK_DGRAM, 0), error;
	weft_address to = local_address(receiver);
	weft_group *group = new_group();

	while (!(error = weft_send_to(sender, "x", 1, &to, 0)))
		;
	CHECK_EQ(error, -ETIMEDOUT);
	start(group, expect_x_later, AS_ARG(receiver));
	CHECK_EQ(weft_send_to(sender, "x", 1, &to, eventually()), 0);
	finish(group);
	close_pair((struct pair){sender, receiver});
}

static void check_passing(int type)
{
	struct pair carrier = unix_pair(type), pipe = plain_pipe();
	int before = count_descriptors(), got[2], count = 1;
	char buf[8];

	CHECK_EQ(weft_send_fds(carrier.far, "ab", 2, (int[]){pipe.near, pipe.far}, 2, eventually()),
		 2);
	CHECK_EQ(weft_send_fds(carrier.far, "c", 1, NULL, 0, eventually()), 1);
	CHECK_EQ(weft_send_fds(carrier.far, "d", 1, (int[]){-1}, 1, eventually()), -EBADF);
	CHECK_EQ(weft_recv_fds(carrier.near, buf, sizeof buf, got, &count, eventually()),
		 -EMSGSIZE);
	CHECK_EQ(count_descriptors(), before);
	close_pair(pipe);

	count = 2;
	CHECK_EQ(weft_recv_fds(carrier.near, buf, sizeof buf, got, &count, eventually()), 2);
	CHECK(count == 2 && !memcmp(buf, "ab", 2) && fcntl(got[0], F_GETFD) & FD_CLOEXEC);
	send_text(got[1], "through");
	expect_text(got[0], "through");
	close_pair((struct pair){got[0], got[1]});

	CHECK_EQ(weft_recv_fds(carrier.near, buf, sizeof buf, got, &count, eventually()), 1);
	CHECK_EQ(count, 0);
	CHECK_EQ(weft_recv_fds(carrier.near, buf, sizeof buf, got, &count, soon()), -ETIMEDOUT);
	close_pair(carrier);
}

TASK_TEST(sockets, passed_descriptors_arrive_whole_or_stay_queued)
{
	struct pair tcp = tcp_pair();

	check_passing(SOCK_STREAM);
	check_passing(SOCK_SEQPACKET);
	check_passing(SOCK_DGRAM);
	CHECK_EQ(weft_send_fds(tcp.near, "x", 1, &tcp.far, 1, 0), -EAFNOSUPPORT);
	close_pair(tcp);
}
