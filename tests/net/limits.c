/* Many sockets, small rings, refused rings and too few descriptors. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "netpoll/linger.h"
#include "tests/net/support.h"

/* These two stand in front of liburing's. */
struct io_uring;
WEFT_API int io_uring_queue_init(unsigned entries, struct io_uring *ring, unsigned flags);
WEFT_API int io_uring_submit(struct io_uring *ring);

static __typeof__(io_uring_queue_init) *real_queue_init;
static __typeof__(io_uring_submit) *real_submit;
static atomic_int rings_allowed = INT32_MAX, ring_error, submit_error, submits, submitted;

__attribute__((constructor)) static void find_liburing(void)
{
	*(void **)&real_queue_init = dlsym(RTLD_NEXT, "io_uring_queue_init");
	*(void **)&real_submit = dlsym(RTLD_NEXT, "io_uring_submit");
}

int io_uring_queue_init(unsigned entries, struct io_uring *ring, unsigned flags)
{
	return rings_allowed-- > 0 ? real_queue_init(entries, ring, flags) : ring_error;
}

int io_uring_submit(struct io_uring *ring)
{
	int count = submit_error ? submit_error : real_submit(ring);

	submits++;
	submitted += count;
	return count;
}

static void on_both_pollers(weft_config config, void (*body)(void))
{
	config.size = sizeof config;
	run_in_task(&config, body);
	config.netpoll = WEFT_NETPOLL_EPOLL;
	run_in_task(&config, body);
}

static struct pair pairs[10000];
static int pair_count;

/* Opens as many as were wanted, or as the process may, and starts a task on one end of each. */
static weft_group *start_on_pairs(int wanted, weft_fn *fn)
{
	weft_group *group = new_group();
	struct rlimit limit;

	CHECK(!getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = limit.rlim_max;
	CHECK(!setrlimit(RLIMIT_NOFILE, &limit));
	pair_count =
		limit.rlim_max / 2 > (rlim_t)wanted + 50 ? wanted : (int)limit.rlim_max / 2 - 50;
	for (int index = 0; index < pair_count; index++)
		pairs[index] = unix_pair(SOCK_STREAM);
	for (int index = 0; index < pair_count; index++)
		start(group, fn, AS_ARG(pairs[index].near));
	return group;
}

static void finish_pairs(weft_group *group)
{
	finish(group);
	for (int index = 0; index < pair_count; index++)
		close_pair(pairs[index]);
}

static int64_t shared_deadline;

static int time_out(void *fd)
{
	CHECK_EQ(weft_read(AS_INT(fd), (char[1]){0}, 1, shared_deadline), -ETIMEDOUT);
	return 0;
}

static void silent_readers(void)
{
	shared_deadline = weft_after(150 * WEFT_MILLISECOND);
	finish_pairs(start_on_pairs(rounds(3000), time_out));
}

Test(limits, every_reader_times_out_behind_a_small_ring)
{
	on_both_pollers((weft_config){.ring_entries = 8}, silent_readers);
}

static void serve_at_once(int count)
{
	weft_group *group = start_on_pairs(count, expect_x);

	settle();
	for (int index = 0; index < pair_count; index++)
		CHECK_EQ(send(pairs[index].far, "x", 1, 0), 1);
	close_pair(tcp_pair());
	finish_pairs(group);
}

static void thousands_ready(void)
{
	serve_at_once(rounds(2000));
}

static void hundreds_ready(void)
{
	serve_at_once(200);
}

Test(limits, more_ready_sockets_than_a_ring_holds_are_all_served)
{
	on_both_pollers((weft_config){.ring_entries = 8}, thousands_ready);
}

static void count_batches(void)
{
	hundreds_ready();
	if (weft_netpoll_in_use(NULL) == WEFT_NETPOLL_URING)
		CHECK(submitted >= 200 && submitted >= 8 * submits);
	else
		CHECK_EQ(submits, 0);
	submits = 0;
}

Test(limits, requests_of_many_tasks_share_a_system_call)
{
	on_both_pollers((weft_config){.procs = 1, .flags = WEFT_NO_SYSMON}, count_batches);
}

static int expect_end(void *fd)
{
	return (int)weft_read(AS_INT(fd), (char[1]){0}, 1, eventually());
}

static void shut_all_down(void)
{
	weft_group *group = start_on_pairs(rounds(10000), expect_end);

	settle();
	for (int index = 0; index < pair_count; index++)
		CHECK_EQ(weft_shutdown(pairs[index].far, SHUT_RDWR), 0);
	CHECK_OP(count_threads(), <, 24);
	finish_pairs(group);
	CHECK_OP(count_threads(), <, 24);
}

Test(limits, shutting_down_thousands_starts_no_crowd_of_threads)
{
	on_both_pollers((weft_config){.procs = 2}, shut_all_down);
}

static const char *expected_reason;

static void serve_on_epoll(void)
{
	const char *why;

	hundreds_ready();
	CHECK_EQ(weft_netpoll_in_use(&why), WEFT_NETPOLL_EPOLL);
	CHECK(strstr(why, expected_reason));
}

static int report_poller(void *unused)
{
	(void)unused;
	return weft_netpoll_in_use(NULL);
}

Test(limits, refused_ring_falls_back_on_epoll_and_says_why)
{
	const struct {
		int allowed, error;
		const char *reason;
	} refusals[] = {{0, -EPERM, "forbidden"}, {0, -ENOSYS, "not in"}, {2, -ENOMEM, "MEMLOCK"}};
	weft_config config = {.size = sizeof config, .procs = 4};

	unsetenv("WEFT_NETPOLL");

	bool has_rings = weft_run(&config, report_poller, NULL) == WEFT_NETPOLL_URING;
	int before = count_descriptors();

	for (int index = 0; index < 2 + has_rings; index++) {
		rings_allowed = refusals[index].allowed;
		ring_error = refusals[index].error;
		expected_reason = refusals[index].reason;
		run_in_task(&config, serve_on_epoll);
	}
	config.netpoll = WEFT_NETPOLL_URING;
	cr_assert_eq(weft_run(&config, report_poller, NULL), ring_error);
	cr_assert_eq(weft_netpoll_in_use(NULL), WEFT_NETPOLL_AUTO);
	cr_assert_eq(count_descriptors(), before);
}

static void submissions_fail(void)
{
	submit_error = -EAGAIN;
	hundreds_ready();
	submit_error = 0;
	hundreds_ready();
	submit_error = -EPERM;
	hundreds_ready();
	CHECK_EQ(weft_netpoll_in_use(NULL), WEFT_NETPOLL_EPOLL);
}

Test(limits, refused_submission_loses_no_request)
{
	/* sysmon turns batching off beside a long run, and the ring would go untried. */
	weft_config config = {.size = sizeof config, .procs = 1, .flags = WEFT_NO_SYSMON};

	run_in_task(&config, submissions_fail);
}

/* Lowers the limit so that exactly spare more descriptors can be opened. */
static void allow_descriptors(int spare)
{
	struct rlimit limit;
	int fd = 0;

	for (; spare || fcntl(fd, F_GETFD) >= 0; fd++)
		spare -= fcntl(fd, F_GETFD) < 0;
	CHECK(!getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = fd;
	CHECK(!setrlimit(RLIMIT_NOFILE, &limit));
}

static void run_out_of_descriptors(void)
{
	struct listener listener = listen_on("127.0.0.1:0", NULL);
	struct pair open = connect_to(&listener), carrier = unix_pair(SOCK_STREAM);
	int queued = weft_dial(listener.address, eventually()), passed, count = 1;

	CHECK_EQ(weft_send_fds(carrier.far, "x", 1, &open.far, 1, eventually()), 1);
	send_text(queued, "patient");
	allow_descriptors(0);
	CHECK_EQ(weft_accept(listener.fd, eventually()), -EMFILE);
	CHECK_EQ(weft_dial(listener.address, eventually()), -EMFILE);
	CHECK_EQ(weft_recv_fds(carrier.near, (char[1]){0}, 1, &passed, &count, 0), -EMFILE);
	send_text(open.near, "still served");
	expect_text(open.far, "still served");

	allow_descriptors(100);
	count = 1;
	CHECK_EQ(weft_recv_fds(carrier.near, (char[1]){0}, 1, &passed, &count, 0), 1);
	CHECK_EQ(count, 1);

	int accepted = weft_accept(listener.fd, eventually());

	expect_text(accepted, "patient");
	close_pair((struct pair){accepted, queued});
	close_pair((struct pair){passed, listener.fd});
	close_pair(open);
	close_pair(carrier);
}

Test(limits, running_out_of_descriptors_loses_no_connection)
{
	on_both_pollers((weft_config){0}, run_out_of_descriptors);
}

Test(limits, close_works_with_no_runtime)
{
	struct pair pipe = plain_pipe();

	cr_assert_eq(weft_fd_forget(pipe.near), 0);
	close_pair(pipe);
	cr_assert_eq(weft_close(pipe.near), -EBADF);
}

/* How many of 10,000 sleeps begin with polling, if every so many of those polls find an event. */
static int count_lingers(struct linger_record *record, int pays_every)
{
	int count = 0;

	for (int turn = 0; turn < 10000; turn++)
		if (wf_linger_pays(record))
			wf_linger_note(record, ++count % pays_every == 0);
	return count;
}

Test(limits, polling_before_a_sleep_stops_when_futile_and_returns_when_it_pays)
{
	struct linger_record record = {0};

	cr_assert_lt(count_lingers(&record, INT32_MAX), 100);
	cr_assert_gt(count_lingers(&record, 1), 9800);
	cr_assert_lt(count_lingers(&record, 4), 200);
}

static _Atomic bool byte_arrived;

static int await_byte(void *fd)
{
	CHECK_EQ(weft_read(*(int *)fd, &(char){0}, 1, WEFT_FOREVER), 1);
	byte_arrived = true;
	return 0;
}

/* Such a sleep is over between the P's look at its timers and the start of its polling. */
TASK_TEST(limits, very_short_sleeps_do_not_starve_a_reader, .procs = 1, .flags = WEFT_NO_SYSMON)
{
	int pair[2];

	CHECK_EQ(weft_socketpair(SOCK_STREAM, pair), 0);
	for (int64_t ns = 100; ns < 5000; ns += ns / 4) {
		byte_arrived = false;
		CHECK_EQ(weft_go(await_byte, &pair[0]), 0);
		weft_yield();
		weft_yield();
		CHECK_EQ(write(pair[1], "x", 1), 1);
		for (int sleeps = 0; !byte_arrived; sleeps++) {
			CHECK_OP(sleeps, <, 20000);
			weft_sleep(ns);
		}
	}
	CHECK_EQ(weft_close(pair[0]) | weft_close(pair[1]), 0);
}
