/* Timers are never early. Lateness is judged by the better samples, which a loaded machine spares.
 */
#include <unistd.h>

#include "tests/sched/helpers.h"

enum {
	SAMPLES = 60,
};

static int64_t lateness_of_sleep(int64_t ns)
{
	int64_t due = weft_after(ns);

	CHECK_EQ(weft_sleep(ns), 0);

	int64_t late = weft_now() - due;

	CHECK_OP(late, >=, 0);
	return late;
}

static void check_short_sleeps(void)
{
	int64_t late[SAMPLES];

	for (int i = 0; i < SAMPLES; i++)
		late[i] = lateness_of_sleep(100 * WEFT_MICROSECOND);
	CHECK_OP(lower_quartile(late, SAMPLES), <, patiently(700 * WEFT_MICROSECOND));
}

TASK_TEST(timers, short_sleep_is_not_rounded_to_milliseconds, .flags = WEFT_NO_SYSMON)
{
	check_short_sleeps();
}

TASK_TEST(timers, short_sleep_is_not_rounded_while_a_socket_waits, .flags = WEFT_NO_SYSMON)
{
	int peer = start_echo();

	check_short_sleeps();
	CHECK_EQ(weft_close(peer), 0);
}

static _Atomic bool fired;

static int spin_until_fired(void *unused)
{
	(void)unused;
	SPIN_UNTIL(fired);
	return 0;
}

/* The spinner runs next on the P that has the timer, and is never preempted. */
TASK_TEST(timers, idle_proc_fires_the_timer_of_a_busy_one, .procs = 2, .slice_ns = ENDLESS_SLICE)
{
	int64_t late = WEFT_FOREVER;

	/* On a loaded machine the kernel itself is often later than this. */
	for (int i = 0; i < 10 || late > patiently(3 * MS); i++) {
		CHECK_OP(i, <, 300);
		fired = false;

		weft_group *spinner = start_many(1, spin_until_fired);

		late = lateness_of_sleep(MS);
		fired = true;
		finish(spinner);
	}
}

static int sleep_at_random(void *index)
{
	uint64_t random = test_seed() + (uint64_t)as_int(index);

	for (int i = 0; i < 5; i++)
		lateness_of_sleep((int64_t)(next_random(&random) % (40 * MS)) >> 3 * i);
	return 0;
}

TASK_TEST(timers, thousands_fire_and_none_early, .flags = WEFT_NO_SYSMON)
{
	finish(start_many(rounds(2000), sleep_at_random));
}

static int sleep_an_hour(void *unused)
{
	(void)unused;
	CHECK_EQ(weft_sleep(3600 * WEFT_SECOND), -ECANCELED);
	return 0;
}

TASK_TEST(timers, near_timer_overtakes_far_ones, .flags = WEFT_NO_SYSMON)
{
	weft_group *sleepers = start_many(32, sleep_an_hour);

	for (int i = 0; i < 20; i++) {
		weft_syscall_enter();
		block_for(200 * WEFT_MICROSECOND);
		weft_syscall_exit();
		lateness_of_sleep(200 * WEFT_MICROSECOND);
	}
	weft_group_free(sleepers);
}

static int sleep_to_the_end_of_time(void *index)
{
	CHECK_EQ(weft_sleep_until(WEFT_FOREVER - as_int(index)), -ECANCELED);
	return 0;
}

TASK_TEST(timers, extreme_times_do_not_wrap)
{
	weft_group *sleepers = start_many(3, sleep_to_the_end_of_time);

	CHECK_EQ(weft_after(INT64_MAX - 1), WEFT_FOREVER);
	CHECK_EQ(weft_sleep(0), 0);
	CHECK_EQ(weft_sleep(INT64_MIN), 0);
	CHECK_EQ(weft_sleep_until(INT64_MIN), 0);
	CHECK_EQ(weft_group_wait(sleepers, NULL, weft_after(10 * MS)), -ETIMEDOUT);
	weft_group_free(sleepers);
}
