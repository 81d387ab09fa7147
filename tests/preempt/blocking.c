/* A task that blocks its thread stalls nobody, and its call is left alone. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/sched/helpers.h"

/* Runs a test's body on one P under each poller. */
#define ON_BOTH_POLLERS(name, body)                                                   \
	Test(blocking, name)                                                          \
	{                                                                             \
		run_in_task(CONFIG(.procs = 1), body);                                \
		run_in_task(CONFIG(.procs = 1, .netpoll = WEFT_NETPOLL_EPOLL), body); \
	}

static int gate[2], trigger[2], doomed[2][2];
static _Atomic bool begun, released;
static _Atomic int count;

static int open_gate(void *unused)
{
	(void)unused;
	put_byte(gate[1]);
	return 0;
}

static int wait_at_gate(void *unused)
{
	(void)unused;
	take_byte(gate[0]);
	errno = EXDEV;
	return 42;
}

static void block_until_another_task_runs(bool announced)
{
	CHECK_EQ(pipe(gate), 0);
	for (int i = 0; i < 10; i++) {
		pid_t thread = gettid();

		CHECK_EQ(weft_go(open_gate, NULL), 0);
		CHECK_EQ(announced ? weft_call_blocking(wait_at_gate, NULL) : wait_at_gate(NULL),
			 42);
		CHECK_EQ(errno, EXDEV);
		CHECK_EQ(gettid(), thread);
	}
}

TASK_TEST(hand_off, announced_call_loses_its_proc, .procs = 1, .slice_ns = ENDLESS_SLICE)
{
	block_until_another_task_runs(true);
}

TASK_TEST(hand_off, announced_call_needs_no_sysmon, .procs = 1, .flags = WEFT_NO_SYSMON)
{
	block_until_another_task_runs(true);
}

TASK_TEST(hand_off, unannounced_call_loses_its_proc, .procs = 1, .slice_ns = ENDLESS_SLICE)
{
	block_until_another_task_runs(false);
}

static int add_one(void *unused)
{
	(void)unused;
	count++;
	return 0;
}

TASK_TEST(hand_off, short_call_keeps_its_proc, .procs = 1, .slice_ns = ENDLESS_SLICE)
{
	int kept = 0;

	for (int i = 0; i < 200; i++) {
		weft_group *other = start_many(1, add_one);

		weft_syscall_enter();
		kept += count == i;
		weft_syscall_exit();
		finish(other);
	}
	CHECK_OP(kept, >, 100);
}

static int block_then_count(void *index)
{
	for (int i = 0; i < 5; i++) {
		if (as_int(index) % 2)
			weft_syscall_enter();
		block_for(MS);
		if (as_int(index) % 2)
			weft_syscall_exit();
		else
			weft_yield();
		CHECK_OP(++count, <=, 2);
		spin_for(100 * WEFT_MICROSECOND);
		count--;
	}
	return 0;
}

static void block_in_many_tasks(void)
{
	finish(start_many(30, block_then_count));
}

Test(hand_off, returning_task_waits_for_a_proc)
{
	SKIP_UNLESS_NATIVE();
	run_in_task(CONFIG(.procs = 2, .slice_ns = ENDLESS_SLICE), block_in_many_tasks);
}

static int block_then_spin(void *unused)
{
	wait_at_gate(unused);
	while (!released)
		count++;
	return 0;
}

static bool stands_still_while_this_task_runs(void)
{
	weft_preempt_disable();

	int before = count;

	spin_for(30 * MS);

	bool still = count == before;

	weft_preempt_enable();
	return still;
}

TASK_TEST(hand_off, task_that_wakes_without_a_proc_and_computes_is_stopped, .procs = 1)
{
	weft_group *group = start_many(!pipe(gate), block_then_spin);

	weft_sleep(5 * MS);
	weft_preempt_disable();
	open_gate(NULL);
	/* It may also be stopped before it has counted at all. */
	for (int64_t end = weft_after(WEFT_SECOND); !count && weft_now() < end;)
		;
	SPIN_UNTIL(stands_still_while_this_task_runs());
	weft_preempt_enable();
	released = true;
	finish(group);
}

static void spin_until_released(void)
{
	begun = true;
	SPIN_UNTIL(released);
}

static void sleep_until_released(void)
{
	begun = true;
	wait_at_gate(NULL);
}

/* The parent of a vfork() sleeps uninterruptibly. */
static void vfork_until_released(void)
{
	int status;
	char byte;

	begun = true;

	pid_t child = vfork(); // NOLINT(bugprone-unsafe-functions,cert-msc24-c,cert-msc33-c)

	/* Its copies would keep the socket open, and itself alive after a failed test. */
	if (!child)
		_exit(close(doomed[1][0]) || close(gate[1]) || read(gate[0], &byte, 1) != 1);
	CHECK(waitpid(child, &status, 0) == child && !status);
}

static void (*stall)(void);

static int stall_once_woken(void *unused)
{
	(void)unused;
	CHECK_EQ(weft_read(trigger[0], &(char){0}, 1, WEFT_FOREVER), 1);
	CHECK_EQ(weft_write(trigger[0], "x", 1, NULL, WEFT_FOREVER), 0);
	CHECK_EQ(weft_close(doomed[0][0]), 0);
	stall();
	return 0;
}

static int tick_then_close(void *unused)
{
	(void)unused;
	for (int ticks = 0; ticks < 10; ticks += begun)
		CHECK_EQ(weft_read(doomed[1][0], &(char){0}, 1, weft_after(MS)), -ETIMEDOUT);
	return weft_close(doomed[1][0]);
}

/* The stall lasts for as long as it takes this plain thread to see everything else served. */
static void *judge(void *peer)
{
	put_byte(trigger[1]);
	take_byte(trigger[1]);
	EVENTUALLY(begun);
	for (int i = 0; i < 20; i++) {
		put_byte(as_int(peer));
		take_byte(as_int(peer));
	}
	for (int i = 0; i < 2; i++)
		EVENTUALLY(read(doomed[i][1], &(char){0}, 1) == 0);
	released = true;
	open_gate(NULL);
	return NULL;
}

static void serve_beside_a_stall(void)
{
	int peer = start_echo();
	pthread_t thread;

	begun = released = false;
	CHECK(!pipe(gate) && !weft_socketpair(SOCK_STREAM, trigger) &&
	      !weft_socketpair(SOCK_STREAM, doomed[0]) && !weft_socketpair(SOCK_STREAM, doomed[1]));

	weft_group *group = start_many(1, stall_once_woken);

	CHECK_EQ(weft_group_go(group, tick_then_close, NULL), 0);
	weft_sleep(2 * MS);
	CHECK_EQ(pthread_create(&thread, NULL, judge, as_arg(peer)), 0);
	finish(group);
	CHECK_EQ(pthread_join(thread, NULL), 0);
}

static void serve_beside_a_spinner(void)
{
	stall = spin_until_released;
	serve_beside_a_stall();
}

static void serve_beside_a_sleeper(void)
{
	stall = sleep_until_released;
	serve_beside_a_stall();
}

static void serve_beside_a_vfork(void)
{
	stall = vfork_until_released;
	/* Emulators and sanitizers make it a plain fork. */
	if (slowdown() == 1)
		serve_beside_a_stall();
}

ON_BOTH_POLLERS(spinner_woken_by_a_socket_stalls_nobody, serve_beside_a_spinner)
ON_BOTH_POLLERS(sleeper_woken_by_a_socket_stalls_nobody, serve_beside_a_sleeper)
ON_BOTH_POLLERS(uninterruptible_sleeper_stalls_nobody, serve_beside_a_vfork)

static int spin_then_sleep(void *index)
{
	bool announced = as_int(index) % 2;

	for (int i = 0; i < 8; i++) {
		spin_for(15 * MS);
		if (announced)
			weft_syscall_enter();
		if (i % 2)
			block_for(2 * MS);
		else
			CHECK_EQ(poll(NULL, 0, 2), 0);
		if (announced)
			weft_syscall_exit();
	}
	return 0;
}

/* Right at the edges of calls, which is where a direct signal would land. */
static int flit_in_and_out(void *unused)
{
	(void)unused;
	while (!released) {
		spin_for(300 * WEFT_MICROSECOND);
		block_for(20 * WEFT_MICROSECOND);
	}
	return 0;
}

TASK_TEST(blocking, preemption_interrupts_no_call, .procs = 1, .slice_ns = 2 * MS)
{
	weft_group *flitters = start_many(2, flit_in_and_out);
	struct client client = {0};

	client_start(&client);
	finish(start_many(4, spin_then_sleep));
	released = true;
	finish(flitters);
	client_stop(&client);
}

enum {
	LARGE = 4 << 20,
};

static int keep_disk_busy(void *unused)
{
	static const char page[4096];
	char path[] = "/var/tmp/weft-test-XXXXXX";
	int fd = mkstemp(path);

	(void)unused;
	CHECK(fd >= 0 && !unlink(path));
	while (!released) {
		CHECK_EQ(weft_pwrite(fd, page, sizeof page, 0, NULL, WEFT_FOREVER), 0);
		CHECK_EQ(weft_fdatasync(fd, WEFT_FOREVER), 0);
		count++;
	}
	return weft_close(fd);
}

static int drain_slowly(void *fd)
{
	static char bytes[1 << 16];

	for (ssize_t left = LARGE, got; left; left -= got, weft_sleep(200 * WEFT_MICROSECOND))
		CHECK((got = weft_read(as_int(fd), bytes, sizeof bytes, WEFT_FOREVER)) > 0);
	return weft_close(as_int(fd));
}

static void block_in_a_library_beside_io(void)
{
	static char large[LARGE];
	int library_epoll = epoll_create1(0), pair[2];
	struct client client = {0};

	released = false;
	count = 0;

	weft_group *group = start_many(2, keep_disk_busy);

	client_start(&client);
	/* Each time this thread has just carried the others' requests. */
	for (int i = 0; i < 5 || !count || !client.answers; i++) {
		weft_yield();
		CHECK_EQ(epoll_wait(library_epoll, &(struct epoll_event){0}, 1, 10), 0);
	}
	CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
	CHECK_EQ(weft_group_go(group, drain_slowly, as_arg(pair[1])), 0);
	weft_yield();
	CHECK_EQ(write(pair[0], large, LARGE), LARGE);
	released = true;
	finish(group);
	client_stop(&client);
}

ON_BOTH_POLLERS(runtimes_io_cuts_no_call_short, block_in_a_library_beside_io)
