/* Every runnable task runs, once. sysmon is off, so that it cannot cover for a lost wake-up. */
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/sched/helpers.h"

enum {
	MANY = 100000,
};

static _Atomic int started;
static _Atomic bool stop;
static weft_chan *chan;

/* There may be more Ps than CPUs. The task keeps its P all the same. */
static int meet_the_others(void *unused)
{
	(void)unused;
	started++;
	REPEAT_UNTIL(started == weft_procs(), sched_yield());
	return 0;
}

Test(running, every_idle_proc_is_woken_for_a_task)
{
	CHECK_EQ(weft_start(CONFIG(.flags = WEFT_NO_SYSMON)), 0);

	int64_t end = weft_after(400 * MS);

	for (int round = 0; round < 5000 && weft_now() < end; round++) {
		started = 0;
		finish(start_many(weft_procs(), meet_the_others));
	}
	CHECK_EQ(weft_stop(), 0);
}

TASK_TEST(running, idle_procs_take_what_a_busy_task_started, .flags = WEFT_NO_SYSMON)
{
	int64_t end = weft_after(400 * MS);

	for (int round = 0; round < 5000 && weft_now() < end; round++) {
		started = 0;

		weft_group *others = start_many(weft_procs() - 1, meet_the_others);

		meet_the_others(NULL);
		finish(others);
		/* The other threads are then searching, napping or asleep. */
		weft_sleep(round % 8 * 40 * WEFT_MICROSECOND);
	}
}

static int count_received(void *unused)
{
	(void)unused;
	while (!weft_chan_recv(chan, NULL, WEFT_FOREVER))
		started++;
	return 0;
}

Test(running, task_readied_as_the_last_thread_sleeps_is_not_lost)
{
	uint64_t random = test_seed();

	chan = weft_chan_new(0, 1);
	CHECK_EQ(weft_start(CONFIG(.flags = WEFT_NO_SYSMON)), 0);
	CHECK_EQ(weft_go(count_received, NULL), 0);

	int64_t end = weft_after(400 * MS);

	for (int sent = 1; weft_now() < end; sent++) {
		CHECK_EQ(weft_chan_send(chan, NULL, WEFT_FOREVER), 0);
		REPEAT_UNTIL(started == sent, sched_yield());
		spin_for((int64_t)(next_random(&random) % 100000) >> sent % 8);
	}
	CHECK_EQ(weft_stop(), 0);
	weft_chan_free(chan);
}

static int ping_pong(void *side)
{
	while (!(side ? weft_chan_send(chan, NULL, WEFT_FOREVER)
		      : weft_chan_recv(chan, NULL, WEFT_FOREVER)))
		;
	return 0;
}

static int count_start(void *unused)
{
	(void)unused;
	started++;
	return 0;
}

/* Beside tasks that never leave the P idle: queued and overflowing tasks, timers and a reader. */
static void check_all_are_served_beside(weft_group *busy)
{
	struct client client = {0};

	finish(start_many(1000, count_start));
	CHECK_EQ(started, 1000);
	CHECK_EQ(weft_sleep(MS), 0);
	client_start(&client);
	EVENTUALLY(client.answers >= 10);
	client_stop(&client);
	stop = true;
	weft_group_free(busy);
}

TASK_TEST(running, ping_pong_starves_nothing, .procs = 1, .flags = WEFT_NO_SYSMON)
{
	chan = weft_chan_new(0, 0);
	check_all_are_served_beside(start_many(2, ping_pong));
	weft_chan_free(chan);
}

static int keep_yielding(void *unused)
{
	(void)unused;
	while (!stop)
		weft_yield();
	return 0;
}

TASK_TEST(running, yielding_starves_nothing, .procs = 1, .flags = WEFT_NO_SYSMON)
{
	check_all_are_served_beside(start_many(3, keep_yielding));
}

static int start_successor(void *unused)
{
	return stop ? 0 : weft_go(start_successor, unused);
}

TASK_TEST(running, chain_of_tasks_starves_nothing, .procs = 1, .flags = WEFT_NO_SYSMON)
{
	check_all_are_served_beside(start_many(1, start_successor));
}

static int yield_while_locked(void *unused)
{
	weft_thread_lock();
	return keep_yielding(unused);
}

TASK_TEST(running, yielding_on_locked_threads_starves_nothing, .procs = 1, .flags = WEFT_NO_SYSMON)
{
	check_all_are_served_beside(start_many(2, yield_while_locked));
}

/* With no sysmon each call gives the P away, and the work keeps the other threads queued for it. */
static int work_between_calls(void *unused)
{
	(void)unused;
	while (!stop) {
		weft_syscall_enter();
		weft_syscall_exit();
		spin_for(MS / 20);
	}
	return 0;
}

TASK_TEST(running, returning_threads_starve_nothing, .procs = 1, .flags = WEFT_NO_SYSMON)
{
	check_all_are_served_beside(start_many(8, work_between_calls));
}

static _Atomic unsigned char runs[MANY];
static uint64_t ids[MANY];

static int note_run(void *index)
{
	runs[as_int(index)]++;
	ids[as_int(index)] = weft_task_id();
	return 0;
}

TASK_TEST(running, each_of_a_flood_of_tasks_runs_once, .flags = WEFT_NO_SYSMON)
{
	int count = rounds(MANY);

	finish(start_many(count, note_run));
	lower_quartile((int64_t *)ids, (size_t)count);
	for (int i = 0; i < count; i++) {
		CHECK_EQ(runs[i], 1);
		CHECK_OP(ids[i], >, i ? ids[i - 1] : 0);
	}
}

static int branch(void *depth)
{
	started++;
	for (int i = 0; depth && i < 2; i++)
		CHECK_EQ(weft_go(branch, as_arg(as_int(depth) - 1)), 0);
	return 0;
}

Test(running, run_awaits_tasks_that_start_after_the_first_has_ended)
{
	cr_assert_eq(weft_run(NULL, branch, as_arg(12)), 0);
	cr_assert_eq(started, (1 << 13) - 1);
}
