/* What belongs to a task: its storage, name, errno, rounding mode and, if it asks, its thread. */
#include <fenv.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "tests/sched/helpers.h"

static weft_key key, other_key;
static _Atomic int destroyed;

static void destroy(void *value)
{
	CHECK(!weft_key_get(key) && value);
	CHECK_EQ(weft_sleep(1000), 0);
	destroyed++;
}

static int keep_value(void *index)
{
	int own;

	CHECK(!weft_key_get(key) && !weft_key_get(other_key));
	if (as_int(index) % 2)
		return 0;
	CHECK_EQ(weft_key_set(key, &own), 0);
	CHECK_EQ(weft_key_set(other_key, index), 0);
	weft_sleep(100 * WEFT_MICROSECOND);
	CHECK(weft_key_get(key) == &own && weft_key_get(other_key) == index);
	return 0;
}

TASK_TEST(locals, each_task_has_its_own_value_and_destroys_it_even_if_cancelled)
{
	CHECK_EQ(weft_key_new(&key, destroy), 0);
	while (other_key < 100)
		CHECK_EQ(weft_key_new(&other_key, NULL), 0);
	finish(start_many(200, keep_value));
	CHECK_EQ(destroyed, 100);
	weft_group_free(start_many(200, keep_value));
	CHECK_EQ(destroyed, 200);
}

static void set_again(void *value)
{
	destroyed++;
	CHECK_EQ(weft_key_set(other_key, value), 0);
	CHECK_EQ(weft_key_set(key, value), 0);
}

static int set_value(void *unused)
{
	(void)unused;
	return weft_key_set(key, &key);
}

TASK_TEST(locals, destructor_that_sets_again_runs_four_times)
{
	CHECK_EQ(weft_key_new(&key, set_again), 0);
	while (other_key < 500)
		CHECK_EQ(weft_key_new(&other_key, NULL), 0);
	finish(start_many(1, set_value));
	CHECK_EQ(destroyed, 4);
}

static void use_bad_keys(void)
{
	CHECK_EQ(weft_key_set(0, &key), -EINVAL);
	CHECK_EQ(weft_key_set(key + 1, &key), -EINVAL);
	CHECK_EQ(weft_key_set(key, &key), 0);
	CHECK(!weft_key_get(0) && !weft_key_get(key + 1) && weft_key_get(key) == &key);
}

Test(locals, keys_run_out_and_bad_ones_are_refused)
{
	for (int i = 0; i < WEFT_MAX_KEYS; i++)
		CHECK_EQ(weft_key_new(&key, NULL), 0);
	cr_assert_eq(weft_key_new(&other_key, NULL), -EAGAIN);
	cr_assert_eq(weft_key_set(key, &key), -EPERM);
	cr_assert_null(weft_key_get(key));
	run_in_task(NULL, use_bad_keys);
}

static int check_name(void *unused)
{
	(void)unused;
	CHECK(!strcmp(weft_task_name(), "first"));
	CHECK_EQ(weft_task_set_name(weft_task_name() + 1), 0);
	CHECK(!strcmp(weft_task_name(), "irst"));
	return 0;
}

static int check_no_name(void *unused)
{
	(void)unused;
	CHECK(!weft_task_name());
	return 0;
}

TASK_TEST(locals, name_is_copied_and_ends_with_the_task)
{
	weft_group *group = weft_group_new(0);
	char name[] = "first";

	CHECK_EQ(weft_go_with(OPTIONS(.group = group, .name = name), check_name, NULL), 0);
	name[0] = '\0';
	finish(group);
	finish(start_many(10, check_no_name));
}

static int keep_errno_and_rounding(void *index)
{
	int mode = as_int(index) % 2 ? FE_UPWARD : FE_DOWNWARD;

	CHECK_EQ(fegetround(), FE_TONEAREST);
	CHECK_EQ(fesetround(mode), 0);
	errno = as_int(index);
	for (int i = 0; i < as_int(index) % 4; i++) {
		weft_yield();
		weft_sleep(10000);
	}
	CHECK_EQ(errno, as_int(index));
	CHECK_EQ(fegetround(), mode);
	return 0;
}

TASK_TEST(locals, errno_and_rounding_mode_follow_the_task)
{
	finish(start_many(200, keep_errno_and_rounding));
}

static _Thread_local uint64_t owner;
static _Atomic pid_t last_thread;

/* A compiler could keep a thread-local's address across a park. */
static __attribute__((noinline)) uint64_t swap_owner(uint64_t task)
{
	__asm__ volatile("" ::: "memory");

	uint64_t before = owner;

	owner = task;
	return before;
}

static int wander_or_stay(void *index)
{
	uint64_t mark = as_int(index) % 4 ? 0 : weft_task_id();
	int peer = start_echo();

	if (mark) {
		weft_thread_lock();
		weft_thread_lock();
		weft_thread_unlock();
	}
	CHECK_EQ(swap_owner(mark), 0);
	for (int i = 0; i < 10; i++) {
		weft_yield();
		CHECK_EQ(swap_owner(mark), mark);
		weft_sleep(20000);
		CHECK_EQ(swap_owner(mark), mark);
		put_byte(peer);
		CHECK_EQ(weft_read(peer, &(char){0}, 1, WEFT_FOREVER), 1);
		CHECK_EQ(swap_owner(mark), mark);
	}
	swap_owner(0);
	if (mark)
		weft_thread_unlock();
	return weft_close(peer);
}

TASK_TEST(thread_lock, task_has_its_thread_to_itself, .flags = WEFT_NO_SYSMON)
{
	finish(start_many(24, wander_or_stay));
}

static int end_locked(void *unused)
{
	weft_thread_lock();
	last_thread = gettid();
	return sleep_until_cancelled(unused);
}

TASK_TEST(thread_lock, thread_ends_with_a_task_that_never_unlocks, .flags = WEFT_NO_SYSMON)
{
	for (int i = 0; i < 12; i++) {
		last_thread = 0;

		weft_group *group = start_many(1, end_locked);

		EVENTUALLY(last_thread);
		weft_group_free(group);
		EVENTUALLY(tgkill(getpid(), last_thread, 0));
	}
}
