/* mutex.h has the protocol. */
#include "runtime/sync/mutex.h"

#include <weft/runtime.h>

#include "base/clock.h"
#include "base/report.h"

_Static_assert(sizeof(struct mutex) <= sizeof(weft_mutex), "weft_mutex is too small");

enum {
	/* Long enough for barging to pay, short enough that nobody notices the unfairness. */
	HAND_OVER_AFTER_NS = WEFT_MILLISECOND,
	/* Steps of wf_backoff(): a few microseconds in all, about the cost of waking a thread. */
	SPIN_STEPS = 3,
};

/* What an unlock tells the waiter that it wakes. */
enum {
	HANDED_OVER,
	TRY_AGAIN,
};

bool wf_mutex_spin(struct machine *m, const struct mutex *mutex, uint64_t mask)
{
	bool worthwhile = !m || (weft_procs() > 1 && !wf_has_other_work(m));

	for (unsigned steps = 0; PEEK(mutex->state) & mask; wf_backoff(&steps))
		if (!worthwhile || steps == SPIN_STEPS)
			return false;
	return true;
}

/*
 * Under the guard: takes the mutex, or else makes sure that its holder will see the queue. Readers
 * that wait have set CONTENDED too, but none can be waiting on a mutex that was free.
 */
static bool take_or_flag(struct mutex *mutex)
{
	if (atomic_fetch_or(&mutex->state, MUTEX_LOCKED | (mutex->awake ? 0 : MUTEX_CONTENDED)) &
	    MUTEX_LOCKED)
		return false;
	if (!mutex->awake && !wf_waitq_first(&mutex->waiters))
		atomic_fetch_and(&mutex->state, ~MUTEX_CONTENDED);
	return true;
}

int wf_mutex_acquire_slow(struct machine **m, struct mutex *mutex, struct wait_terms terms)
{
	int64_t since = wf_now();
	bool starving = false;

	if (terms.deadline <= since)
		return -ETIMEDOUT;
	if (wf_mutex_spin(*m, mutex, MUTEX_LOCKED) && wf_mutex_try(mutex))
		return 0;
	wf_spin_lock(&mutex->guard);
	for (bool woken = false; !take_or_flag(mutex); woken = true) {
		struct wait_link link = {.waiter = wf_wait_begin(*m, terms), .data = &starving};

		if (woken)
			wf_waitq_prepend(&mutex->waiters, &link);
		else
			wf_waitq_append(&mutex->waiters, &link);
		wf_spin_unlock(&mutex->guard);

		int result = wf_wait_park(m, link.waiter, terms);

		if (result >= 0 && link.outcome == HANDED_OVER)
			return 0;
		starving = wf_now() - since >= HAND_OVER_AFTER_NS;
		wf_spin_lock(&mutex->guard);
		if (result < 0) {
			wf_waitq_leave(&mutex->waiters, &link);
			wf_spin_unlock(&mutex->guard);
			return result;
		}
		mutex->awake = false;
	}
	wf_spin_unlock(&mutex->guard);
	return 0;
}

/* Unlocks by way of the waiters. False, with the mutex still locked, if they have all gone. */
static bool pass_on(struct machine *m, struct mutex *mutex, struct waitq *readers)
{
	struct list admitted = {0};
	uint64_t change = 0;

	wf_spin_lock(&mutex->guard);
	for (struct wait_link *reader; readers && (reader = wf_waitq_claim(readers));) {
		wf_list_append(&admitted, &reader->link);
		change += MUTEX_READER;
	}

	struct wait_link *next = mutex->awake ? NULL : wf_waitq_claim(&mutex->waiters);
	bool hand_over = next && *(const bool *)next->data;
	bool passed = next || admitted.first;

	if (next && !hand_over)
		mutex->awake = true;
	if (passed && !hand_over)
		change -= MUTEX_LOCKED;
	if (!hand_over || !wf_waitq_first(&mutex->waiters))
		change -= MUTEX_CONTENDED;
	atomic_fetch_add(&mutex->state, change);
	wf_spin_unlock(&mutex->guard);

	if (next)
		wf_waitq_wake(m, next, hand_over ? HANDED_OVER : TRY_AGAIN);
	wf_waitq_wake_all(m, &admitted, 0);
	return passed;
}

void wf_mutex_release_slow(struct machine *m, struct mutex *mutex, struct waitq *readers,
			   const char *call)
{
	for (;;) {
		uint64_t state = PEEK(mutex->state);

		if (!(state & MUTEX_LOCKED))
			wf_fatal("%s: the %s", call,
				 readers ? "lock is not held for writing" : "mutex is not locked");
		if (state & MUTEX_CONTENDED ? pass_on(m, mutex, readers)
					    : atomic_compare_exchange_weak(&mutex->state, &state,
									   state - MUTEX_LOCKED))
			return;
	}
}

SLOW_PATH static void lock_contended(struct mutex *mutex)
{
	struct machine *m = wf_enter();

	wf_mutex_acquire_slow(&m, mutex, (struct wait_terms){"mutex", mutex, WEFT_FOREVER, false});
	wf_leave(m);
}

SLOW_PATH static void unlock_contended(struct mutex *mutex)
{
	struct machine *m = wf_enter();

	wf_mutex_release_slow(m, mutex, NULL, "weft_mutex_unlock");
	wf_leave(m);
}

void weft_mutex_lock(weft_mutex *mutex)
{
	if (unlikely(!wf_mutex_try((struct mutex *)mutex)))
		lock_contended((struct mutex *)mutex);
	wf_sanitize_acquire(mutex, ORDER_OBJECT);
}

int weft_mutex_lock_until(weft_mutex *mutex, int64_t deadline)
{
	struct machine *m = wf_enter();
	int result = wf_wait_refusal(m);

	if (!result && !wf_mutex_try((struct mutex *)mutex))
		result = wf_mutex_acquire_slow(&m, (struct mutex *)mutex,
					       (struct wait_terms){"mutex", mutex, deadline, true});
	/* A task that has the mutex should not sit in a run queue with it. */
	if (result)
		wf_spend(&m);
	wf_leave(m);
	return wf_sanitize_acquired(mutex, ORDER_OBJECT, result);
}

bool weft_mutex_trylock(weft_mutex *mutex)
{
	return !wf_sanitize_acquired(mutex, ORDER_OBJECT, !wf_mutex_try((struct mutex *)mutex));
}

void weft_mutex_unlock(weft_mutex *mutex)
{
	wf_sanitize_release(mutex, ORDER_OBJECT);
	if (unlikely(!wf_mutex_release_fast((struct mutex *)mutex)))
		unlock_contended((struct mutex *)mutex);
}
