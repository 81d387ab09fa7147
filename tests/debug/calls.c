/* The calls of weft/debug.h. */
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/support.h"

TestSuite(debug, .timeout = 100);

static atomic_bool stop;
static weft_histogram histogram;

static weft_stats stats_now(void)
{
	weft_stats stats = {.size = sizeof stats};

	CHECK_EQ(weft_stats_read(&stats), 0);
	return stats;
}

static weft_group *start(int count, weft_fn *fn, void *arg)
{
	weft_group *group = weft_group_new(0);

	while (count--)
		CHECK_EQ(weft_group_go(group, fn, arg), 0);
	return group;
}

static void finish(weft_group *group)
{
	CHECK_EQ(weft_group_wait(group, NULL, WEFT_FOREVER), 0);
	weft_group_free(group);
}

static int do_nothing(void *arg)
{
	return arg != NULL;
}

static int spin(void *arg)
{
	while (!stop)
		;
	return arg != NULL;
}

Test(debug, calls_fail_without_a_runtime_or_with_bad_arguments)
{
	cr_assert_eq(weft_dump(STDERR_FILENO, 0), -ESRCH);
	cr_assert_eq(weft_dump(STDERR_FILENO, 2), -EINVAL);
	cr_assert_eq(weft_dump(-1, 0), -EBADF);
	cr_assert_eq(weft_stats_read(&(weft_stats){0}), -ESRCH);
	cr_assert_eq(weft_stats_read(&(weft_stats){.size = 8}), -EINVAL);
	cr_assert_eq(weft_stats_read(NULL), -EINVAL);
	cr_assert_eq(weft_stats_delays(&histogram), -ESRCH);
	cr_assert_eq(weft_stats_batches(NULL), -EINVAL);
	cr_assert(!weft_stats_prometheus() && errno == ESRCH);
}

Test(debug, sigquit_is_given_back_when_the_runtime_stops)
{
	struct sigaction during, after;

	(void)signal(SIGQUIT, SIG_DFL);
	cr_assert_eq(weft_start(NULL), 0);
	sigaction(SIGQUIT, NULL, &during);
	cr_assert_eq(weft_stop(), 0);
	sigaction(SIGQUIT, NULL, &after);
	cr_assert(during.sa_handler != SIG_DFL && after.sa_handler == SIG_DFL);
}

static int churn(void *arg)
{
	while (!stop) {
		weft_task_set_name("churn");
		finish(start(4, do_nothing, arg));
		weft_yield();
	}
	return 0;
}

TASK_TEST(debug, dump_of_busy_tasks_reports_a_failed_write_and_leaves_no_child)
{
	weft_group *group = start(8, churn, NULL);
	int fds[2];

	CHECK_EQ(pipe(fds), 0);
	close(fds[0]);
	weft_sleep(2 * WEFT_MILLISECOND);
	CHECK_EQ(weft_dump(fds[1], 0), -EPIPE);
	CHECK(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD);
	close(fds[1]);
	stop = true;
	finish(group);
}

TASK_TEST(debug, counts_tasks_and_queues, .procs = 1, .flags = WEFT_NO_SYSMON)
{
	weft_group *group = start(1000, do_nothing, NULL);
	weft_stats stats = stats_now();

	CHECK_EQ(stats.tasks, 1001);
	CHECK_EQ(stats.queued_local + stats.queued_shared, 1000);
	CHECK_EQ(stats.longest_queue, stats.queued_local);
	CHECK(stats.procs == 1 && !stats.idle_procs && stats.threads && stats.queued_shared);
	finish(group);
	stats = stats_now();
	CHECK(stats.tasks == 1 && stats.tasks_started == 1001 && stats.switches > 1000);
	CHECK_EQ(stats.queued_local + stats.queued_shared, 0);
}

TASK_TEST(debug, counts_steals, .procs = 2, .flags = WEFT_NO_SYSMON)
{
	weft_group *group = start(10, do_nothing, NULL);

	while (stats_now().tasks > 1)
		;
	CHECK_OP(stats_now().local_steals + stats_now().remote_steals, >, 0);
	finish(group);
}

TASK_TEST(debug, counts_preemptions_and_hand_offs, .procs = 1)
{
	weft_group *group = start(1, spin, NULL);

	/* The sleep can be over before the other task has begun. */
	while (!stats_now().preemptions || !stats_now().preempted_threads)
		weft_sleep(WEFT_MILLISECOND);
	stop = true;
	finish(group);
	while (!stats_now().hand_offs)
		usleep(20000);
}

static int take_turns(void *arg)
{
	for (int i = 0; i < 20000; i++)
		weft_yield();
	return arg != NULL;
}

TASK_TEST(debug, delay_is_the_time_spent_runnable, .procs = 1, .flags = WEFT_NO_SYSMON)
{
	weft_group *group = start(1, do_nothing, NULL);

	spin_for(20 * WEFT_MILLISECOND);
	finish(group);
	CHECK_EQ(weft_stats_delays(&histogram), 0);
	CHECK_OP(weft_histogram_max(&histogram), >=, 20 * WEFT_MILLISECOND);

	/* Samples are weighted so as to stand for all the runs. */
	finish(start(10, take_turns, NULL));
	CHECK_EQ(weft_stats_delays(&histogram), 0);
	CHECK_OP(weft_histogram_count(&histogram), >, 200000 / 3);
	CHECK_OP(weft_histogram_count(&histogram), <, 200000 * 3);
	CHECK_OP(weft_histogram_percentile(&histogram, 50), <, 20 * WEFT_MILLISECOND);
}

static int talk_to_self(void *arg)
{
	int fds[2];
	char byte;

	CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
	for (int i = 0; i < 20; i++) {
		CHECK_EQ(weft_write(fds[0], "x", 1, NULL, WEFT_FOREVER), 0);
		CHECK_EQ(weft_read(fds[1], &byte, 1, WEFT_FOREVER), 1);
	}
	return weft_close(fds[0]) | weft_close(fds[1]) | (arg != NULL);
}

TASK_TEST(debug, counts_batches, .procs = 1, .flags = WEFT_NO_SYSMON)
{
	finish(start(16, talk_to_self, NULL));
	CHECK_EQ(weft_stats_batches(&histogram), 0);
	CHECK_OP(weft_histogram_max(&histogram), <=, 16);
	CHECK_EQ(weft_histogram_max(&histogram) > 1,
		 weft_netpoll_in_use(NULL) == WEFT_NETPOLL_URING);
}

static double value_in(const char *text, const char *series)
{
	const char *line = strstr(text, series);

	CHECK(line);
	return strtod(line + strlen(series), NULL);
}

TASK_TEST(debug, prometheus_text_agrees_with_the_calls, .procs = 1, .flags = WEFT_NO_SYSMON)
{
	weft_group *group = start(1, do_nothing, NULL);

	spin_for(3 * WEFT_MILLISECOND);
	finish(group);

	char *text = weft_stats_prometheus();

	CHECK(text && !weft_stats_delays(&histogram));
	CHECK(strstr(text, "# TYPE weft_tasks gauge\nweft_tasks 1\n"));
	CHECK(strstr(text, "total counter\nweft_tasks_started_total 2\n"));

	double count = value_in(text, "\nweft_scheduling_delay_seconds_count ");
	double sum = value_in(text, "\nweft_scheduling_delay_seconds_sum ");

	CHECK_EQ(count, weft_histogram_count(&histogram));
	CHECK_EQ(value_in(text, "seconds_bucket{le=\"+Inf\"} "), count);
	CHECK_OP(value_in(text, "seconds_bucket{le=\"0.0025\"} "), <, count);
	CHECK_OP(llabs((long long)(sum * 1e9 - weft_histogram_mean(&histogram) * count)), <, 1000);
	free(text);
}
