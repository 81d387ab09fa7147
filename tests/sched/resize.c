/* Changing the number of Ps. */
#include <sched.h>
#include <unistd.h>

#include "tests/sched/helpers.h"

enum {
	EACH = 40,
};

static const int counts[] = {8, 1, 3, 16, 2, 1};
static _Atomic int running, woken;
static _Atomic bool stop;
static int64_t alarm_at;

static void go_through_counts(void)
{
	for (size_t i = 0; i < COUNT_OF(counts); i++) {
		CHECK_EQ(weft_set_procs(counts[i]), 0);
		CHECK_EQ(weft_procs(), counts[i]);
		weft_sleep(MS);
	}
}

static int sleep_until_alarm(void *unused)
{
	(void)unused;
	CHECK_EQ(weft_sleep_until(alarm_at), 0);
	CHECK_OP(weft_now(), >=, alarm_at);
	woken++;
	return 0;
}

static int yield_until_stopped(void *unused)
{
	(void)unused;
	while (!stop)
		weft_yield();
	return 0;
}

TASK_TEST(resize, loses_no_task_timer_or_socket, .procs = 8)
{
	int peers[EACH];

	alarm_at = weft_after(150 * MS);
	for (int i = 0; i < EACH; i++)
		peers[i] = start_echo();

	weft_group *sleepers = start_many(EACH, sleep_until_alarm);
	weft_group *yielders = start_many(600, yield_until_stopped);

	go_through_counts();
	stop = true;
	finish(yielders);
	finish(sleepers);
	CHECK_EQ(woken, EACH);
	for (int round = 0; round < 2; round++) {
		for (int i = 0; i < EACH; i++) {
			put_byte(peers[i]);
			CHECK_EQ(weft_read(peers[i], &(char){0}, 1, WEFT_FOREVER), 1);
		}
		go_through_counts();
	}
	for (int i = 0; i < EACH; i++)
		CHECK_EQ(weft_close(peers[i]), 0);
}

static int meet(void *unused)
{
	(void)unused;
	running++;
	REPEAT_UNTIL(running == weft_procs(), sched_yield());
	return 0;
}

static int run_alone(void *unused)
{
	(void)unused;
	CHECK_EQ(++running, 1);
	spin_for(MS);
	running--;
	return 0;
}

TASK_TEST(resize, count_is_how_many_tasks_run_at_once, .flags = WEFT_NO_SYSMON)
{
	CHECK_EQ(weft_set_procs(5), 0);
	finish(start_many(5, meet));
	running = 0;
	CHECK_EQ(weft_set_procs(1), 0);
	finish(start_many(20, run_alone));
}

static int block_or_spin(void *index)
{
	pid_t thread = gettid();

	running++;
	while (!stop)
		(index ? block_for : spin_for)(5 * MS);
	CHECK_EQ(gettid(), thread);
	return 0;
}

TASK_TEST(resize, disturbs_no_blocked_or_computing_task)
{
	weft_group *group = start_many(5, block_or_spin);
	struct client client = {0};

	client_start(&client);
	EVENTUALLY(running == 5);
	go_through_counts();
	stop = true;
	finish(group);
	client_stop(&client);
}

static int resize_repeatedly(void *index)
{
	pid_t thread = gettid();

	for (int i = 0; i < 10; i++)
		CHECK_EQ(weft_set_procs(1 + (as_int(index) + i) % 5), 0);
	CHECK_EQ(gettid(), thread);
	return 0;
}

Test(resize, works_from_tasks_and_threads_at_once)
{
	cr_assert_eq(weft_set_procs(2), -ESRCH);
	cr_assert_eq(weft_start(NULL), 0);

	weft_group *group = start_many(4, resize_repeatedly);

	resize_repeatedly(NULL);
	finish(group);
	cr_assert_eq(weft_set_procs(-1), -EINVAL);
	cr_assert_eq(weft_set_procs(WEFT_MAX_PROCS + 1), -EINVAL);
	cr_assert_eq(weft_set_procs(0), 0);
	cr_assert(weft_procs() >= 1 && weft_procs() <= sysconf(_SC_NPROCESSORS_ONLN));
	cr_assert_eq(weft_stop(), 0);
	cr_assert_eq(weft_procs(), 0);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int hold_lock_mostly(void *unused)
{
	(void)unused;
	while (!stop) {
		CHECK_EQ(pthread_mutex_lock(&lock), 0);
		spin_for(8 * MS);
		CHECK_EQ(pthread_mutex_unlock(&lock), 0);
		running++;
		weft_yield();
	}
	return 0;
}

/* Nothing would take the last P from a task that then blocked on that lock. */
Test(resize, leaves_no_lock_with_a_waiting_task_when_there_is_no_sysmon)
{
	CHECK_EQ(weft_start(CONFIG(.procs = 2, .flags = WEFT_NO_SYSMON)), 0);

	weft_group *group = start_many(4, hold_lock_mostly);

	for (int i = 0; i < 8; i++) {
		CHECK_EQ(weft_set_procs(1 + i % 2), 0);

		int before = running;

		EVENTUALLY(running > before + 1);
	}
	stop = true;
	finish(group);
	CHECK_EQ(weft_stop(), 0);
}
