/*
 * Tasks that compute without ever blocking. Shares are judged in CPU time, and delays by the better
 * samples against a long slice, so that a loaded machine changes neither.
 */
#include <sys/resource.h>
#include <unistd.h>

#include "tests/sched/helpers.h"

enum {
	HOGS = 4,
	SAMPLES = 40,
	LONG_SLICE = 50 * MS,
};

static _Atomic int started;
static _Atomic bool stop;
static _Atomic int64_t used[HOGS];

static int hog(void *index)
{
	int64_t before = cpu_time(CLOCK_THREAD_CPUTIME_ID);

	started++;
	while (!stop) {
		spin_for(100 * WEFT_MICROSECOND);
		used[as_int(index)] = cpu_time(CLOCK_THREAD_CPUTIME_ID) - before;
	}
	return 0;
}

static weft_group *start_hogs(int count)
{
	weft_group *group = start_many(count, hog);

	EVENTUALLY(started == count);
	return group;
}

static void stop_hogs(weft_group *group)
{
	stop = true;
	finish(group);
}

TASK_TEST(hogs, take_turns, .procs = 1, .slice_ns = 2 * MS)
{
	weft_group *group = start_hogs(HOGS);

	REPEAT_UNTIL(used[0] + used[1] + used[2] + used[3] > 200 * MS, weft_sleep(10 * MS));
	stop_hogs(group);
	for (int i = 0; i < HOGS; i++)
		CHECK_OP(used[i], >, 15 * MS);
}

TASK_TEST(hogs, are_not_preempted_before_their_slice_is_over, .procs = 1, .slice_ns = LONG_SLICE)
{
	weft_group *group = start_hogs(1);

	CHECK_OP(used[0], >, LONG_SLICE / 2);
	stop_hogs(group);
}

TASK_TEST(hogs, give_way_at_once_to_a_timer, .procs = 1, .slice_ns = LONG_SLICE)
{
	weft_group *group = start_hogs(2);
	int64_t late[SAMPLES];

	for (int i = 0; i < SAMPLES; i++) {
		int64_t due = weft_after(MS);

		CHECK_EQ(weft_sleep_until(due), 0);
		late[i] = weft_now() - due;
	}
	stop_hogs(group);
	CHECK_OP(lower_quartile(late, SAMPLES), <, patiently(LONG_SLICE / 5));
}

static int open_connection(void *peer)
{
	*(int *)peer = start_echo();
	return 0;
}

static void check_reader_beside_hogs(weft_netpoll netpoll)
{
	weft_group *group = weft_group_new(0);
	int64_t waits[SAMPLES];
	int peer;

	CHECK_EQ(weft_start(CONFIG(.procs = 1, .slice_ns = LONG_SLICE, .netpoll = netpoll)), 0);
	CHECK_EQ(weft_group_go(group, open_connection, &peer), 0);
	finish(group);
	group = start_hogs(2);
	for (int i = 0; i < SAMPLES; i++, usleep(1000)) {
		int64_t asked_at = weft_now();

		put_byte(peer);
		take_byte(peer);
		waits[i] = weft_now() - asked_at;
	}
	stop_hogs(group);
	CHECK_EQ(weft_close(peer), 0);
	CHECK_EQ(weft_stop(), 0);
	CHECK_OP(lower_quartile(waits, SAMPLES), <, patiently(LONG_SLICE / 5));
}

Test(hogs, give_way_at_once_to_a_socket)
{
	check_reader_beside_hogs(WEFT_NETPOLL_AUTO);
}

Test(hogs, give_way_at_once_to_a_socket_on_epoll)
{
	check_reader_beside_hogs(WEFT_NETPOLL_EPOLL);
}

static _Atomic int64_t used_by_others;

/* Half of them are always woken by a timer, and half are always just queued. */
static int work_in_short_bursts(void *index)
{
	while (!stop) {
		int64_t before = cpu_time(CLOCK_THREAD_CPUTIME_ID);

		spin_for(200 * WEFT_MICROSECOND);
		used_by_others += cpu_time(CLOCK_THREAD_CPUTIME_ID) - before;
		if (as_int(index) % 2)
			weft_sleep(50 * WEFT_MICROSECOND);
		else
			weft_yield();
	}
	return 0;
}

TASK_TEST(hogs, keep_a_share_and_leave_one, .procs = 1)
{
	weft_group *group = start_hogs(1), *others = start_many(16, work_in_short_bursts);
	int64_t before = used[0];

	REPEAT_UNTIL(used[0] - before + used_by_others > 300 * MS, weft_sleep(10 * MS));
	stop_hogs(group);
	finish(others);
	CHECK_OP(used[0] - before, >, 20 * MS);
	CHECK_OP(used_by_others, >, 20 * MS);
}

static long times_asleep(void)
{
	struct rusage usage;

	CHECK_EQ(getrusage(RUSAGE_THREAD, &usage), 0);
	return usage.ru_nvcsw;
}

static void spin_alone(void)
{
	long before = times_asleep();

	spin_for(100 * MS);
	/* A page fault may sleep. */
	CHECK_OP(times_asleep() - before, <, 5);
}

Test(hogs, are_left_alone_when_nothing_else_wants_the_proc)
{
	SKIP_UNLESS_NATIVE();
	run_in_task(CONFIG(.procs = 1, .slice_ns = MS), spin_alone);
}

static int note_start(void *unused)
{
	(void)unused;
	started++;
	return 0;
}

TASK_TEST(hogs, are_never_preempted_without_sysmon, .procs = 1, .flags = WEFT_NO_SYSMON)
{
	CHECK_EQ(weft_go(note_start, NULL), 0);
	spin_for(40 * MS);
	CHECK_EQ(started, 0);
}

static void compute_in_a_section(void)
{
	weft_preempt_disable();
	weft_preempt_disable();
	CHECK_EQ(weft_go(note_start, NULL), 0);
	spin_for(20 * MS);
	weft_preempt_enable();
	spin_for(20 * MS);
	weft_thread_lock();
	weft_thread_unlock();
	CHECK_EQ(started, 0);
	weft_preempt_enable();
	SPIN_UNTIL(started);
}

/* Under an emulator or a sanitizer the thread may block of itself, which gives up the P. */
Test(sections, put_preemption_off_until_the_outermost_ends)
{
	SKIP_UNLESS_NATIVE();
	run_in_task(CONFIG(.procs = 1, .slice_ns = MS), compute_in_a_section);
}

TASK_TEST(sections, do_not_keep_the_proc_of_a_task_that_blocks_or_parks, .procs = 1)
{
	weft_preempt_disable();
	CHECK_EQ(weft_go(note_start, NULL), 0);
	REPEAT_UNTIL(started == 1, block_for(5 * MS));
	CHECK_EQ(weft_go(note_start, NULL), 0);
	EVENTUALLY(started == 2);
	weft_preempt_enable();
}

static int end_in_a_section(void *unused)
{
	weft_preempt_disable();
	return do_nothing(unused);
}

TASK_TEST(sections, end_with_their_task, .procs = 1, .slice_ns = MS)
{
	finish(start_many(HOGS, end_in_a_section));
	stop_hogs(start_hogs(HOGS));
}
