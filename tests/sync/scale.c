/* Costs that must not grow with the number of tasks, and a wake-up that must not wait. */
#include <time.h>

#include "tests/sync/cast.h"

static weft_chan *chan;
static atomic_int waiting;
static weft_sem all_waiting;
static int crowd;

static int wait_in_the_crowd(void *expected)
{
	if (++waiting == crowd)
		weft_sem_release(&all_waiting, 1);
	CHECK_EQ(receive_one(chan), (intptr_t)expected);
	return 0;
}

/* The times are scattered, so that waiters leave from all over the queue. */
static int time_out_in_the_crowd(void *start_time)
{
	uint64_t random = ++waiting;
	int64_t deadline = *(int64_t *)start_time + (int64_t)(next_random(&random) % (10 * MS));

	CHECK_EQ(weft_chan_recv(chan, NULL, deadline), -ETIMEDOUT);
	return 0;
}

static int64_t cpu_time(void)
{
	struct timespec time;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
	return time.tv_sec * WEFT_SECOND + time.tv_nsec;
}

static weft_group *gather(int count, weft_fn *fn, void *arg)
{
	weft_group *group = weft_group_new(0);

	crowd = count;
	waiting = 0;
	for (int i = 0; i < count; i++)
		CHECK_EQ(weft_group_go(group, fn, arg), 0);
	return group;
}

/*
 * Ending the waits must take no more CPU than a few times what starting the tasks did, which is
 * linear. One walk of the queue for each waiter would take thousands of times as much.
 */
static void check_linear(weft_group *group, int64_t began, int64_t gathered)
{
	CHECK_EQ(weft_group_wait(group, NULL, WEFT_FOREVER), 0);
	CHECK_OP(cpu_time() - gathered, <, 10 * (gathered - began));
	weft_group_free(group);
}

/* The second crowd reuses the first one's time as a guide to when all of it will have parked. */
TASK_TEST(scale, cancels_and_timeouts_of_100000_waiters_take_linear_time, .procs = 2)
{
	int64_t began = cpu_time(), wall = weft_now();

	chan = weft_chan_new(sizeof(int), 0);

	weft_group *group = gather(rounds(100000), wait_in_the_crowd, (void *)-ECANCELED);

	CHECK_EQ(weft_sem_acquire(&all_waiting, 1, WEFT_FOREVER), 0);

	int64_t cost = cpu_time() - began;

	wall = weft_now() - wall;
	weft_group_cancel(group);
	check_linear(group, began, began + cost);

	int64_t start_time = weft_after(wall + wall / 4);

	began = cpu_time();
	group = gather(rounds(100000), time_out_in_the_crowd, &start_time);
	check_linear(group, began - cost, began);
	weft_chan_free(chan);
}

static int release_slot(void *slots)
{
	weft_sem_release(slots, 1);
	return 0;
}

static void pass_through(weft_group *group, weft_sem *slots, int tasks)
{
	for (int i = 0; i < tasks; i++) {
		CHECK_EQ(weft_sem_acquire(slots, 1, WEFT_FOREVER), 0);
		CHECK_EQ(weft_group_go(group, release_slot, slots), 0);
	}
}

TASK_TEST(scale, long_lived_group_does_not_grow, .procs = 2)
{
	weft_group *group = weft_group_new(0);
	weft_sem slots = WEFT_SEM_INIT(16);

	CHECK_EQ(weft_group_go(group, sleep_for_an_hour, NULL), 0);
	pass_through(group, &slots, rounds(100000));

	long before_kib = process_status("VmRSS");

	/* One pointer kept for each would come to 8 MB. */
	pass_through(group, &slots, rounds(1000000));
	CHECK_OP(process_status("VmRSS") - before_kib, <, 4096 * slowdown());
	weft_group_free(group);
}

static int acknowledge_each(void *unused)
{
	(void)unused;
	while (receive_one(chan) == 1)
		waiting++;
	return 0;
}

/* Without sysmon the sender is never preempted, so only the idle P can run the receiver. */
TASK_TEST(scale, task_readied_by_one_that_computes_starts_on_an_idle_p, .procs = 2,
	  .flags = WEFT_NO_SYSMON)
{
	struct actor receiver;
	int64_t quickest = HOUR;

	chan = weft_chan_new(sizeof(int), 1);
	start(&receiver, false, acknowledge_each, NULL);
	for (int round = 1; round <= 40; round++) {
		/* Long enough, every other time, for the other thread to have gone to sleep. */
		CHECK_EQ(weft_sleep(round % 2 * MS), 0);

		int64_t sent = weft_now();

		CHECK_EQ(send_one(chan), 0);
		while (waiting < round)
			CHECK_OP(weft_now() - sent, <, patiently(5 * WEFT_SECOND));

		int64_t took = weft_now() - sent;

		if (round % 2 && took < quickest)
			quickest = took;
	}
	CHECK_OP(quickest, <, patiently(5 * MS));
	weft_chan_close(chan);
	finish(&receiver);
	weft_chan_free(chan);
}
