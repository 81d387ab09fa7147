/* The rules of locks, condition variables, semaphores and once, one at a time. */
#include "tests/sync/cast.h"

/* Each test has a process, and so a fresh set of these. */
static weft_mutex mutex = WEFT_MUTEX_INIT;
static weft_rwlock rwlock = WEFT_RWLOCK_INIT;
static weft_cond cond = WEFT_COND_INIT;
static weft_sem sem = WEFT_SEM_INIT(2);
static weft_once once = WEFT_ONCE_INIT;
static int turns;

/* These return the number of their turn, or the failure. */
static int take_mutex(void *cancellable)
{
	if (!cancellable)
		weft_mutex_lock(&mutex);
	else if (weft_mutex_lock_until(&mutex, WEFT_FOREVER))
		return -ECANCELED;

	int turn = ++turns;

	weft_mutex_unlock(&mutex);
	return turn;
}

static int take_rwlock(void *write)
{
	int result = write ? weft_rwlock_wrlock_until(&rwlock, WEFT_FOREVER)
			   : weft_rwlock_rdlock_until(&rwlock, WEFT_FOREVER);

	if (result)
		return result;
	(write ? weft_rwlock_wrunlock : weft_rwlock_rdunlock)(&rwlock);
	return ++turns;
}

static int take_permits(void *permits)
{
	int result = weft_sem_acquire(&sem, (uintptr_t)permits, WEFT_FOREVER);

	return result ? result : ++turns;
}

static int take_signal(void *unused)
{
	(void)unused;
	weft_mutex_lock(&mutex);

	int result = weft_cond_wait(&cond, &mutex, WEFT_FOREVER);

	CHECK(!weft_mutex_trylock(&mutex));
	weft_mutex_unlock(&mutex);
	return result ? result : ++turns;
}

TASK_TEST(mutex, only_the_until_variant_gives_up, IN_TURN)
{
	struct actor patient, cancellable;

	CHECK(weft_mutex_trylock(&mutex));
	CHECK(!weft_mutex_trylock(&mutex));
	CHECK_EQ(weft_mutex_lock_until(&mutex, 0), -ETIMEDOUT);
	CHECK_EQ(weft_mutex_lock_until(&mutex, weft_after(MS)), -ETIMEDOUT);
	start_parked(&cancellable, take_mutex, &mutex);
	start_parked(&patient, take_mutex, NULL);
	weft_group_cancel(cancellable.group);
	weft_group_cancel(patient.group);
	settle();
	CHECK(!patient.done);
	weft_mutex_unlock(&mutex);
	CHECK_EQ(finish(&cancellable), -ECANCELED);
	CHECK_EQ(finish(&patient), 1);
}

TASK_TEST(mutex, greedy_holder_cannot_starve_its_waiters, IN_TURN)
{
	struct actor waiters[3];

	weft_mutex_lock(&mutex);
	for (int i = 0; i < 3; i++)
		start_parked(&waiters[i], take_mutex, NULL);
	/* It is never free while another task runs, so only a hand-over gets it to a waiter. */
	for (int round = 0; turns < 3; round++) {
		CHECK_OP(round, <, 9);
		CHECK_EQ(weft_sleep(MS), 0);
		settle();
		weft_mutex_unlock(&mutex);
		weft_mutex_lock(&mutex);
	}
	weft_mutex_unlock(&mutex);
	for (int i = 0; i < 3; i++)
		CHECK_EQ(finish(&waiters[i]), i + 1);
}

TASK_TEST(mutex, waking_others_never_parks_the_waker, IN_TURN)
{
	struct actor waiters[4];

	start_parked(&waiters[0], take_signal, NULL);
	weft_mutex_lock(&mutex);
	weft_rwlock_wrlock(&rwlock);
	start_parked(&waiters[1], take_mutex, NULL);
	start_parked(&waiters[2], take_rwlock, NULL);
	start_parked(&waiters[3], take_permits, (void *)3);
	weft_mutex_unlock(&mutex);
	weft_rwlock_wrunlock(&rwlock);
	for (int i = 0; i < 10000; i++) {
		weft_cond_signal(&cond);
		weft_sem_release(&sem, 1);
	}
	CHECK_EQ(turns, 0);
	for (int i = 0; i < 4; i++)
		CHECK_OP(finish(&waiters[i]), >, 0);
}

TASK_TEST(rwlock, readers_and_writers_take_turns, IN_TURN)
{
	struct actor first_writer, reader, second_writer;

	weft_rwlock_rdlock(&rwlock);
	CHECK_EQ(take_rwlock(NULL), 1);
	start_parked(&first_writer, take_rwlock, &rwlock);
	start_parked(&second_writer, take_rwlock, &rwlock);
	start_parked(&reader, take_rwlock, NULL);
	weft_rwlock_rdunlock(&rwlock);
	CHECK_EQ(finish(&first_writer), 2);
	CHECK_EQ(finish(&reader), 3);
	CHECK_EQ(finish(&second_writer), 4);
}

TASK_TEST(rwlock, writer_that_gives_up_lets_readers_in, IN_TURN)
{
	struct actor writer, reader;

	weft_rwlock_rdlock(&rwlock);
	CHECK_EQ(weft_rwlock_wrlock_until(&rwlock, 0), -ETIMEDOUT);
	start_parked(&writer, take_rwlock, &rwlock);
	start_parked(&reader, take_rwlock, NULL);
	weft_group_cancel(writer.group);
	CHECK_EQ(finish(&writer), -ECANCELED);
	CHECK_EQ(finish(&reader), 1);
	weft_rwlock_rdunlock(&rwlock);
	CHECK_EQ(weft_rwlock_wrlock_until(&rwlock, 0), 0);
	CHECK_EQ(weft_rwlock_rdlock_until(&rwlock, weft_after(MS)), -ETIMEDOUT);
	weft_rwlock_wrunlock(&rwlock);
}

TASK_TEST(cond, signal_wakes_one_and_is_not_wasted_on_the_cancelled, IN_TURN)
{
	struct actor waiters[4];

	weft_cond_signal(&cond);
	for (int i = 0; i < 4; i++)
		start_parked(&waiters[i], take_signal, NULL);
	weft_group_cancel(waiters[0].group);
	weft_cond_signal(&cond);
	CHECK_EQ(finish(&waiters[0]), -ECANCELED);
	CHECK_EQ(finish(&waiters[1]), 1);
	settle();
	CHECK_EQ(turns, 1);
	weft_cond_broadcast(&cond);
	CHECK_EQ(finish(&waiters[2]) + finish(&waiters[3]), 2 + 3);

	weft_mutex_lock(&mutex);
	CHECK_EQ(weft_cond_wait(&cond, &mutex, 0), -ETIMEDOUT);
	CHECK_EQ(weft_cond_wait(&cond, &mutex, weft_after(MS)), -ETIMEDOUT);
	weft_mutex_unlock(&mutex);
}

TASK_TEST(sem, large_request_keeps_its_place_until_it_gives_up, IN_TURN)
{
	struct actor large, small;

	start_parked(&large, take_permits, (void *)3);
	start_parked(&small, take_permits, (void *)1);
	CHECK_EQ(weft_sem_acquire(&sem, 1, 0), -ETIMEDOUT);
	weft_sem_release(&sem, 1);
	CHECK_EQ(finish(&large), 1);
	CHECK_EQ(weft_sem_available(&sem), 0);
	weft_sem_release(&sem, 3);
	CHECK_EQ(finish(&small), 2);

	start_parked(&large, take_permits, (void *)3);
	start_parked(&small, take_permits, (void *)2);
	weft_group_cancel(large.group);
	CHECK_EQ(finish(&large), -ECANCELED);
	CHECK_EQ(finish(&small), 3);
	weft_sem_init(&sem, 9);
	CHECK_EQ(weft_sem_available(&sem), 9);
}

static int initialise(void *unused)
{
	(void)unused;
	turns++;
	CHECK_EQ(weft_sem_acquire(&sem, 3, WEFT_FOREVER), 0);
	return -ENOENT;
}

static int initialise_once(void *unused)
{
	return weft_once_call(&once, initialise, unused);
}

TASK_TEST(once, every_caller_awaits_the_one_call_and_gets_its_result, IN_TURN)
{
	struct actor callers[4];

	for (int i = 0; i < 3; i++)
		start_parked(&callers[i], initialise_once, NULL);
	start(&callers[3], true, initialise_once, NULL);
	weft_group_cancel(callers[0].group);
	weft_group_cancel(callers[1].group);
	settle();
	weft_sem_release(&sem, 1);
	for (int i = 0; i < 4; i++)
		CHECK_EQ(finish(&callers[i]), -ENOENT);
	CHECK_EQ(initialise_once(NULL), -ENOENT);
	CHECK_EQ(turns, 1);
}

static void unlock_twice(void)
{
	take_mutex(NULL);
	weft_mutex_unlock(&mutex);
}

static void end_write_as_read(void)
{
	weft_rwlock_wrlock(&rwlock);
	weft_rwlock_rdunlock(&rwlock);
}

static void end_read_as_write(void)
{
	weft_rwlock_rdlock(&rwlock);
	weft_rwlock_wrunlock(&rwlock);
}

static void end_write_never_begun(void)
{
	weft_rwlock_wrunlock(&rwlock);
}

static void wait_without_the_mutex(void)
{
	weft_cond_wait(&cond, &mutex, 0);
}

static void release_too_much(void)
{
	weft_sem_release(&sem, SIZE_MAX);
}

static int recur(void *unused)
{
	return weft_once_call(&once, recur, unused);
}

static void call_once_from_itself(void)
{
	recur(NULL);
}

Test(locks, misuse_aborts_and_names_the_call)
{
	assert_aborts_with(unlock_twice, "weft_mutex_unlock: the mutex is not locked");
	assert_aborts_with(end_write_as_read, "weft_rwlock_rdunlock: the lock is not held");
	assert_aborts_with(end_read_as_write, "weft_rwlock_wrunlock: the lock is held for reading");
	assert_aborts_with(end_write_never_begun, "weft_rwlock_wrunlock: the lock is not held");
	assert_aborts_with(wait_without_the_mutex, "weft_cond_wait: the mutex is not locked");
	assert_aborts_with(release_too_much, "weft_sem_release: the count");
	assert_aborts_with(call_once_from_itself, "weft_once_call: called again");
}
