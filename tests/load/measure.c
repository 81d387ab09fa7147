/* The histogram and the measuring loop. */
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tests/support/support.h"

#define MS WEFT_MILLISECOND
#define MEASURE(...) \
	weft_measure(&(weft_measure_options){.size = sizeof(weft_measure_options), __VA_ARGS__})

static int compare(const void *left, const void *right)
{
	int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;

	return (a > b) - (a < b);
}

Test(histogram, percentiles_of_merged_halves_are_within_one_percent)
{
	enum {
		COUNT = 10000
	};
	static int64_t values[COUNT];
	static weft_histogram halves[2];
	uint64_t seed = test_seed();

	for (int i = 0; i < COUNT; i++) {
		uint64_t shift = 1 + next_random(&seed) % 63;

		values[i] = (int64_t)(next_random(&seed) >> shift);
		weft_histogram_record(&halves[i % 2], values[i]);
	}
	weft_histogram_merge(halves, &halves[1]);
	qsort(values, COUNT, sizeof *values, compare);
	for (int rank = COUNT - 1; rank > 0; rank -= 1 + (COUNT - rank) / 16) {
		int64_t found = weft_histogram_percentile(halves, 100.0 * rank / COUNT);

		CHECK_OP(llabs(found - values[rank - 1]), <=, values[rank - 1] / 125);
	}
	CHECK_EQ(weft_histogram_count(halves), COUNT);
	CHECK_EQ(weft_histogram_min(halves), values[0]);
	CHECK_EQ(weft_histogram_percentile(halves, 100), values[COUNT - 1]);
}

Test(histogram, holds_the_extremes_and_empties)
{
	static weft_histogram histogram;

	weft_histogram_record_many(&histogram, -5, 3);
	weft_histogram_record(&histogram, INT64_MAX);
	CHECK_EQ(weft_histogram_percentile(&histogram, 75), 0);
	CHECK_OP(weft_histogram_percentile(&histogram, 76), >, INT64_MAX / 100 * 99);
	CHECK_EQ(weft_histogram_max(&histogram), INT64_MAX);
	CHECK(weft_histogram_mean(&histogram) == 0x1p61);
	weft_histogram_reset(&histogram);
	CHECK_EQ(weft_histogram_count(&histogram), 0);
	CHECK_EQ(weft_histogram_percentile(&histogram, 50), 0);
}

static atomic_int calls, opened, closed;

static int count_open(weft_operation *operation)
{
	operation->state = operation;
	opened++;
	return 0;
}

static void count_close(weft_operation *operation)
{
	CHECK(operation->state == operation && !weft_cancelled());
	closed++;
}

static int fail_in_turn(weft_operation *operation)
{
	static const int results[] = {0, 7, -EIO, -ETIMEDOUT};

	CHECK(opened == 100 && closed == 0);
	operation->bytes_read += 3;
	return results[calls++ % 4];
}

TASK_TEST(measure, counts_every_operation_once_by_kind)
{
	weft_measurement *result =
		MEASURE(.run = fail_in_turn, .open = count_open, .close = count_close,
			.workers = 100, .batch = 7, .limit = 4000);

	CHECK(result && !result->interrupted && calls == 4000 && closed == 100);
	CHECK_EQ(result->succeeded, 2000);
	CHECK_EQ(result->failed, 2000);
	CHECK_EQ(result->bytes_read, 12000);
	CHECK_EQ(result->error_kinds, 2);
	CHECK_EQ(result->errors[0].count, 1000);
	CHECK_EQ(result->errors[0].result + result->errors[1].result, -EIO - ETIMEDOUT);
	CHECK_EQ(weft_histogram_count(&result->latency), 3000);
	CHECK_EQ(result->server_cpu, -1);
	weft_measurement_free(result);
}

static int count_call(weft_operation *operation)
{
	(void)operation;
	calls++;
	return 0;
}

TASK_TEST(measure, open_loop_keeps_its_timetable_and_leaves_out_the_warmup)
{
	int64_t start = weft_now();
	weft_measurement *result = MEASURE(.run = count_call, .workers = 3, .rate = 1000,
					   .warmup = 20 * MS, .limit = 50);

	CHECK_OP(weft_now() - start, >=, 69 * MS);
	CHECK_EQ(result->warmup_operations, 20);
	CHECK_EQ(result->succeeded, 50);
	CHECK_EQ(calls, 70);
	CHECK_OP(result->elapsed, >=, 50 * MS);
	weft_measurement_free(result);
}

#define BURN_NS (100 * WEFT_MICROSECOND)

static int64_t thread_cpu_time(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * WEFT_SECOND + used.tv_nsec;
}

static int yield_then_burn(weft_operation *operation)
{
	(void)operation;
	weft_yield();
	for (int64_t start = thread_cpu_time(); thread_cpu_time() - start < BURN_NS;)
		;
	return 0;
}

TASK_TEST(measure, cpu_time_counts_from_the_warmups_end_however_busy_the_workers, .procs = 1)
{
	weft_measurement *result = MEASURE(.run = yield_then_burn, .workers = 500,
					   .warmup = 60 * MS, .duration = 20 * MS);

	/* Another thread's time may be a tick behind. */
	CHECK_OP(result->user_cpu + result->system_cpu + 11 * MS, >=,
		 (int64_t)result->succeeded * BURN_NS);
	weft_measurement_free(result);
}

static int time_out(weft_operation *operation)
{
	int error = weft_sleep_until(operation->deadline);

	return error ? error : -ETIMEDOUT;
}

TASK_TEST(measure, stall_to_the_end_shows_in_every_operation_that_was_due)
{
	weft_measurement *result =
		MEASURE(.run = time_out, .rate = 1e8, .duration = 20 * MS, .timeout = 130 * MS);

	CHECK_OP(result->failed, <=, 1);
	CHECK_EQ(result->failed + result->unfinished, 2000000);
	CHECK_EQ(weft_histogram_count(&result->latency), 2000000);
	CHECK_OP(weft_histogram_min(&result->latency), >=, 100 * MS);
	weft_measurement_free(result);
}

static int succeed_then_hang(weft_operation *operation)
{
	int call = ++calls;

	if (call == 14)
		weft_group_cancel(operation->arg);
	return call <= 10 ? 0 : weft_sleep_until(WEFT_FOREVER);
}

static int measure_until_cancelled(void *group)
{
	weft_measurement *result =
		MEASURE(.run = succeed_then_hang, .open = count_open, .close = count_close,
			.arg = group, .workers = 4, .duration = WEFT_FOREVER);

	CHECK(result && result->interrupted && closed == 4);
	CHECK_EQ(result->succeeded, 10);
	CHECK_EQ(result->failed, 0);
	CHECK_EQ(result->unfinished, 4);
	weft_measurement_free(result);
	return 0;
}

TASK_TEST(measure, cancel_returns_the_figures_so_far)
{
	weft_group *group = weft_group_new(0);

	CHECK_EQ(weft_group_go(group, measure_until_cancelled, group), 0);
	CHECK_EQ(weft_group_wait(group, NULL, WEFT_FOREVER), 0);
	weft_group_free(group);
}

static int refuse_one(weft_operation *operation)
{
	return operation->worker == 70 ? -ECONNREFUSED : count_open(operation);
}

TASK_TEST(measure, failed_open_closes_the_rest_and_runs_nothing)
{
	CHECK(!MEASURE(.run = count_call, .open = refuse_one, .close = count_close,
		       .workers = 200));
	CHECK_EQ(errno, ECONNREFUSED);
	CHECK_EQ(calls, 0);
	CHECK_EQ(closed, opened);
}

static void refuse_bad_options(void)
{
	CHECK(!weft_measure(NULL) && errno == EINVAL);
	CHECK(!MEASURE(.run = count_call, .rate = -1) && errno == EINVAL);
	CHECK(!MEASURE(.run = count_call, .rate = (double)NAN) && errno == EINVAL);
	CHECK(!MEASURE(.run = count_call, .duration = -1) && errno == EINVAL);
	CHECK(!MEASURE(.run = count_call, .workers = ~0U) && errno == EINVAL);
}

Test(measure, misuse_is_refused)
{
	CHECK(!MEASURE(.run = count_call) && errno == EPERM);
	run_in_task(NULL, refuse_bad_options);
}
