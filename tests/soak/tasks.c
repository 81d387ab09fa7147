/* Activities that only park: channels, locks, groups and timers. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "tests/soak/activity.h"

enum {
	/* More than weft_select() keeps on its stack. */
	LANES = 20,
	PERMITS = 2,
};

struct lanes {
	weft_chan *chans[LANES];
	int count;
};

static int feed_lanes(void *arg)
{
	const struct lanes *lanes = arg;

	for (int i = 0; i < lanes->count; i++) {
		int error = weft_chan_send(lanes->chans[i % LANES], &i, at_the_latest());

		if (error)
			return error;
	}
	return 0;
}

static int drain_lanes(void *arg)
{
	const struct lanes *lanes = arg;
	weft_case cases[LANES];
	int value, seen[LANES] = {0};

	for (int i = 0; i < LANES; i++)
		cases[i] = weft_case_recv(lanes->chans[i], &value);
	for (int i = 0; i < lanes->count; i++) {
		int lane = weft_select(cases, LANES, at_the_latest());

		if (lane < 0)
			return lane;
		CHECK_EQ(value, lane + LANES * seen[lane]++);
	}
	return 0;
}

int use_channels(int size)
{
	struct lanes lanes = {.count = 3 * size};
	int error = 0;

	for (int i = 0; !error && i < LANES; i++)
		if (!(lanes.chans[i] = weft_chan_new(sizeof(int), i % 3)))
			error = -errno;
	if (!error)
		error = TOGETHER(1, &lanes, feed_lanes, drain_lanes);
	for (int i = 0; i < LANES; i++)
		weft_chan_free(lanes.chans[i]);
	return error;
}

struct locked {
	weft_once once;
	int onces;
	weft_mutex mutex;
	weft_cond all_here;
	int absent;
	weft_rwlock rwlock;
	int left, right;
	weft_sem sem;
	atomic_int admitted;
};

static int count_once(void *arg)
{
	return ++((struct locked *)arg)->onces;
}

static int take_every_lock(void *arg)
{
	struct locked *locked = arg;
	int error = weft_sem_acquire(&locked->sem, 1, at_the_latest());

	if (error)
		return error;
	CHECK_OP(++locked->admitted, <=, PERMITS);
	CHECK_EQ(weft_once_call(&locked->once, count_once, locked), 1);
	weft_rwlock_wrlock(&locked->rwlock);
	locked->left++;
	weft_yield();
	locked->right++;
	weft_rwlock_wrunlock(&locked->rwlock);
	locked->admitted--;
	weft_sem_release(&locked->sem, 1);

	weft_rwlock_rdlock(&locked->rwlock);
	CHECK_EQ(locked->left, locked->right);
	weft_rwlock_rdunlock(&locked->rwlock);

	weft_mutex_lock(&locked->mutex);
	if (!--locked->absent)
		weft_cond_broadcast(&locked->all_here);
	while (!error && locked->absent)
		error = weft_cond_wait(&locked->all_here, &locked->mutex, at_the_latest());
	weft_mutex_unlock(&locked->mutex);
	return error;
}

int use_locks(int size)
{
	struct locked locked = {.absent = size + 2, .sem = WEFT_SEM_INIT(PERMITS)};
	int error = TOGETHER(size + 2, &locked, take_every_lock);

	CHECK(error || locked.right == size + 2);
	return error;
}

static weft_key key;

static int make_key(void *unused)
{
	(void)unused;
	return weft_key_new(&key, free);
}

/* Dirties some of its stack, and stays until it is cancelled. */
static int linger(void *arrived)
{
	volatile char frame[10000];
	char *value = strdup("a task's own");
	int error = value ? weft_key_set(key, value) : -ENOMEM;

	if (error)
		free(value);
	else
		error = weft_task_set_name("renamed");
	frame[0] = frame[sizeof frame / 2] = 1;
	weft_sem_release(arrived, 1);
	CHECK_EQ(weft_sleep_until(at_the_latest()), -ECANCELED);
	CHECK(error || weft_key_get(key) == value);
	return error;
}

int use_many_tasks(int size)
{
	static weft_once once;
	weft_sem arrived = WEFT_SEM_INIT(0);
	weft_task_options options = {.size = sizeof options, .name = "lingerer"};
	int count = 4 * size, error = weft_once_call(&once, make_key, NULL), first_error = 0;

	if (error || !(options.group = weft_group_new(0)))
		return error ? error : -errno;
	for (int i = 0; !error && i < count; i++) {
		options.stack_size = i % 4 ? 0 : (size_t)(i % 3 + 1) << 16;
		error = weft_go_with(&options, linger, &arrived);
	}
	if (!error)
		error = weft_sem_acquire(&arrived, count, at_the_latest());
	weft_group_cancel(options.group);
	CHECK_EQ(weft_group_wait(options.group, &first_error, at_the_latest()), 0);
	weft_group_free(options.group);
	return error ? error : first_error;
}

static int time_out(void *unused)
{
	weft_sem empty = WEFT_SEM_INIT(0);
	int64_t deadline = weft_after((int64_t)(weft_task_id() % 1000) * WEFT_MICROSECOND);
	int result = weft_sem_acquire(&empty, 1, deadline);

	(void)unused;
	CHECK(result == -ECANCELED || (result == -ETIMEDOUT && weft_now() >= deadline));
	return 0;
}

int use_timers(int size)
{
	weft_ticker *ticker = weft_ticker_new(200 * WEFT_MICROSECOND);
	int result = ticker ? TOGETHER(size, NULL, time_out) : -errno;

	for (int i = 0; result >= 0 && i < 2; i++)
		result = weft_ticker_wait(ticker, at_the_latest());
	weft_ticker_free(ticker);
	return result < 0 ? result : 0;
}

static int give_way(weft_operation *operation)
{
	(void)operation;
	weft_yield();
	return 0;
}

int use_measure(int size)
{
	weft_measurement *result =
		weft_measure(&(weft_measure_options){.size = sizeof(weft_measure_options),
						     .run = give_way,
						     .limit = size,
						     .workers = 2});

	if (!result)
		return -errno;
	CHECK_EQ(result->succeeded, size);
	weft_measurement_free(result);
	return 0;
}
