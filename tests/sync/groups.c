/* Groups, cancellation, deadlines, and plain threads among tasks. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "tests/sync/cast.h"

static atomic_int started, ended;

static int give(void *result)
{
	ended++;
	return (int)(intptr_t)result;
}

static weft_group *group_with(int64_t deadline, unsigned limit)
{
	weft_group_options options = {.size = sizeof options, .deadline = deadline, .limit = limit};
	weft_group *group = weft_group_new_with(&options);

	CHECK(group);
	return group;
}

/* Awaits and frees a group, and returns its first error. */
static int conclude(weft_group *group)
{
	int first_error = 1;

	CHECK_EQ(weft_group_wait(group, &first_error, WEFT_FOREVER), 0);
	weft_group_free(group);
	return first_error;
}

TASK_TEST(group, failure_cancels_the_rest_only_if_asked)
{
	for (unsigned fail_fast = 0; fail_fast < 2; fail_fast++) {
		weft_group *group = weft_group_new(fail_fast ? WEFT_GROUP_FAIL_FAST : 0);
		int first_error = 0;

		CHECK_EQ(weft_group_go(group, sleep_for_an_hour, NULL), 0);
		CHECK_EQ(weft_group_go(group, give, (void *)7), 0);
		CHECK_EQ(weft_group_go(group, give, (void *)-EIO), 0);
		if (!fail_fast) {
			while (!first_error)
				CHECK_EQ(weft_group_wait(group, &first_error, weft_after(MS)),
					 -ETIMEDOUT);
			weft_group_cancel(group);
		}
		CHECK_EQ(conclude(group), -EIO);
	}
}

/* Objects that never become ready, and one way to wait on each. */
static struct {
	weft_chan *silent, *unheard;
	weft_mutex mutex, cond_mutex;
	weft_rwlock written, read;
	weft_cond cond;
	weft_sem sem;
	weft_ticker *ticker;
	int pipe[2];
} never;

enum {
	WAYS = 12,
	DEPTH = 3,
};

static int await_signal(void)
{
	weft_mutex_lock(&never.cond_mutex);

	int result = weft_cond_wait(&never.cond, &never.cond_mutex, WEFT_FOREVER);

	weft_mutex_unlock(&never.cond_mutex);
	return result;
}

static int wait_in_vain(int way)
{
	weft_case cases[] = {weft_case_recv(never.silent, NULL), weft_case_tick(never.ticker),
			     weft_case_fd(never.pipe[0], POLLIN)};

	switch (way) {
	case 0:
		return sleep_for_an_hour(NULL);
	case 1:
		return receive_one(never.silent);
	case 2:
		return send_one(never.unheard);
	case 3:
		return weft_select(cases, 3, WEFT_FOREVER);
	case 4:
		return weft_mutex_lock_until(&never.mutex, WEFT_FOREVER);
	case 5:
		return weft_rwlock_rdlock_until(&never.written, WEFT_FOREVER);
	case 6:
		return weft_rwlock_wrlock_until(&never.read, WEFT_FOREVER);
	case 7:
		return weft_sem_acquire(&never.sem, 1, WEFT_FOREVER);
	case 8:
		return weft_ticker_wait(never.ticker, WEFT_FOREVER);
	case 9:
		return weft_wait_fd(never.pipe[0], POLLIN, WEFT_FOREVER);
	case 10:
		return (int)weft_read(never.pipe[0], &way, 1, WEFT_FOREVER);
	default:
		return await_signal();
	}
}

static int expected_failure;

static int leaf(void *way)
{
	started++;
	CHECK_EQ(wait_in_vain((int)(intptr_t)way), expected_failure);
	CHECK(weft_cancelled());
	CHECK_EQ(wait_in_vain((int)(intptr_t)way), expected_failure);
	ended++;
	return 0;
}

static int branch(void *arg)
{
	intptr_t depth = (intptr_t)arg;
	weft_group *group = weft_group_new(0);

	for (intptr_t way = 0; way < WAYS; way++)
		CHECK_EQ(weft_group_go(group, leaf, (void *)way), 0);
	if (depth > 1)
		CHECK_EQ(weft_group_go(group, branch, (void *)(depth - 1)), 0);

	int result = weft_group_wait(group, NULL, WEFT_FOREVER);

	CHECK(result == expected_failure || !result);
	/* Awaited, not freed, so that only what they inherit can end the leaves. */
	weft_shield_begin();
	result = conclude(group);
	weft_shield_end();
	return result;
}

static void end_a_tree_with(int failure)
{
	never.silent = weft_chan_new(sizeof(int), 0);
	never.unheard = weft_chan_new(sizeof(int), 0);
	never.ticker = weft_ticker_new(HOUR);
	CHECK_EQ(pipe2(never.pipe, O_CLOEXEC), 0);
	weft_mutex_lock(&never.mutex);
	weft_rwlock_wrlock(&never.written);
	weft_rwlock_rdlock(&never.read);
	expected_failure = failure;

	weft_group *root = group_with(failure == -ETIMEDOUT ? weft_after(20 * MS) : 0, 0);

	CHECK_EQ(weft_group_go(root, branch, (void *)DEPTH), 0);
	if (failure == -ECANCELED) {
		while (started < WAYS * DEPTH)
			CHECK_EQ(weft_sleep(MS), 0);
		weft_group_cancel(root);
	}
	CHECK_EQ(conclude(root), 0);
	CHECK_EQ(ended, WAYS * DEPTH);
	CHECK(!weft_cancelled());
	weft_chan_free(never.silent);
	weft_chan_free(never.unheard);
	weft_ticker_free(never.ticker);
	CHECK_EQ(weft_close(never.pipe[0]) + weft_close(never.pipe[1]), 0);
}

TASK_TEST(group, cancel_reaches_every_descendant_whatever_it_waits_on)
{
	end_a_tree_with(-ECANCELED);
}

TASK_TEST(group, every_descendant_inherits_the_deadline)
{
	end_a_tree_with(-ETIMEDOUT);
}

static int say_goodbye(void *chan)
{
	weft_mutex mutex = WEFT_MUTEX_INIT;
	weft_sem sem = WEFT_SEM_INIT(1);

	CHECK_EQ(send_one(chan), -ECANCELED);
	CHECK_EQ(weft_mutex_lock_until(&mutex, WEFT_FOREVER), -ECANCELED);
	CHECK_EQ(weft_sem_acquire(&sem, 1, WEFT_FOREVER), -ECANCELED);
	weft_shield_begin();
	weft_shield_begin();
	weft_shield_end();
	CHECK(!weft_cancelled());
	CHECK_EQ(weft_sleep(MS), 0);
	CHECK_EQ(send_one(chan), 0);
	weft_shield_end();
	return receive_one(chan);
}

TASK_TEST(group, cancelled_task_still_runs_but_tries_nothing_unless_shielded)
{
	weft_chan *chan = weft_chan_new(sizeof(int), 4);
	weft_group *group = weft_group_new(0);

	weft_group_cancel(group);
	CHECK_EQ(weft_group_go(group, say_goodbye, chan), 0);
	CHECK_EQ(conclude(group), -ECANCELED);
	CHECK_EQ(weft_chan_len(chan), 1);
	weft_chan_free(chan);
}

static int pass_the_gate(void *gate)
{
	CHECK_OP(++started - ended, <=, 3);
	CHECK_EQ(receive_one(gate), 1);
	ended++;
	return 0;
}

TASK_TEST(group, limit_is_reached_and_never_passed)
{
	weft_chan *gate = weft_chan_new(sizeof(int), 0);
	weft_group *group = group_with(0, 3);

	for (int i = 0; i < 200; i++)
		CHECK_EQ(weft_group_go(group, pass_the_gate, gate), 0);
	while (started < 3)
		CHECK_EQ(weft_sleep(MS), 0);
	for (int i = 0; i < 200; i++)
		CHECK_EQ(send_one(gate), 0);
	CHECK_EQ(conclude(group), 0);
	CHECK_EQ(ended, 200);
	weft_chan_free(gate);
}

static int check_name_and_wait_for_self(void *group)
{
	CHECK(!strcmp(weft_task_name(), "indexer"));
	CHECK_EQ(weft_task_set_name("merger"), 0);
	CHECK(!strcmp(weft_task_name(), "merger"));
	return weft_group_wait(group, NULL, WEFT_FOREVER);
}

TASK_TEST(group, member_has_a_name_and_cannot_await_itself)
{
	weft_group *group = weft_group_new(0);
	char name[] = "indexer";
	weft_task_options options = {.size = sizeof options, .group = group, .name = name};

	CHECK_EQ(weft_go_with(&options, check_name_and_wait_for_self, group), 0);
	memset(name, 0, sizeof name);
	CHECK_EQ(conclude(group), -EDEADLK);
}

static int sleep_then_count(void *unused)
{
	CHECK_EQ(sleep_for_an_hour(unused), -ECANCELED);
	return give(NULL);
}

static int churn_groups(void *unused)
{
	for (int round = 0; round < rounds(200); round++) {
		weft_group *group = weft_group_new(0);

		for (int i = 0; i < 3; i++)
			CHECK_EQ(weft_group_go(group, round % 2 ? give : sleep_then_count, unused),
				 0);
		if (round % 2)
			CHECK_EQ(conclude(group), 0);
		else
			weft_group_free(group);
		CHECK_EQ(atomic_exchange(&ended, 0), 3);
	}
	return 0;
}

TASK_TEST(group, can_be_freed_as_its_last_task_ends)
{
	struct actor thread;

	churn_groups(NULL);
	start(&thread, true, churn_groups, NULL);
	finish(&thread);
}

static int double_each(void *arg)
{
	weft_chan **chans = arg;
	int value;

	while ((value = receive_one(chans[0])) >= 0)
		CHECK_EQ(weft_chan_send(chans[1], &(int){2 * value}, WEFT_FOREVER), 0);
	CHECK_EQ(value, -ECANCELED);
	return give(NULL);
}

Test(threads, main_thread_talks_to_a_runtime_in_the_background)
{
	weft_chan *chans[] = {weft_chan_new(sizeof(int), 0), weft_chan_new(sizeof(int), 0)};

	for (int run = 1; run <= 2; run++) {
		cr_assert_eq(weft_go(double_each, chans), -ESRCH);
		cr_assert_eq(weft_start(NULL), 0);
		cr_assert_eq(weft_go(double_each, chans), 0);
		for (int i = 0; i < rounds(100); i++) {
			CHECK_EQ(weft_chan_send(chans[0], &i, WEFT_FOREVER), 0);
			CHECK_EQ(receive_one(chans[1]), 2 * i);
		}
		cr_assert_eq(weft_stop(), 0);
		cr_assert_eq(ended, run);
	}
	weft_chan_free(chans[0]);
	weft_chan_free(chans[1]);
}
