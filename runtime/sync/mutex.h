/*
 * The mutex, which is also the writers' half of the read-write lock.
 *
 * Locking sets LOCKED and unlocking clears it, one atomic instruction each. CONTENDED sends the
 * unlock to the slow path, which wakes the longest waiter but leaves the mutex free. A running task
 * will often take it before that waiter runs. This barging is what keeps a busy mutex from costing
 * a switch every time. While the woken waiter is on its way (`awake`) nobody else is woken and
 * CONTENDED stays clear, so those tasks keep to the fast paths; the waiter sets it again when it
 * arrives. If it arrives to find the mutex taken, it goes back to the head of the queue, and if it
 * has by then waited 1 ms the next unlock hands the mutex over without ever clearing LOCKED.
 *
 * Once LOCKED is clear, another task may lock, unlock and free the mutex. So an unlock either
 * clears it as its last access, or has first claimed a waiter, whose call keeps the mutex alive
 * until it is woken.
 */
#pragma once

#include <weft/sync.h>

#include "runtime/wait/waitq.h"

#define MUTEX_LOCKED UINT64_C(1)
/* Changed under the guard, and set only while LOCKED is. */
#define MUTEX_CONTENDED UINT64_C(2)
/* For the read-write lock: a writer waits for the readers to go; and one reader in their count. */
#define MUTEX_DRAINING UINT64_C(4)
#define MUTEX_READER UINT64_C(8)

struct mutex {
	/* Every change is a read-modify-write, so an acquire pairs with all releases before it. */
	_Atomic uint64_t state;
	struct spinlock guard;
	/* Under the guard. */
	bool awake;
	struct waitq waiters;
};

HOT_INLINE bool wf_mutex_try(struct mutex *mutex)
{
	/* Sees the last holder's work; pairs with wf_mutex_release_fast() and _slow(). */
	return !(atomic_fetch_or_explicit(&mutex->state, MUTEX_LOCKED, memory_order_acquire) &
		 MUTEX_LOCKED);
}

HOT_INLINE bool wf_mutex_release_fast(struct mutex *mutex)
{
	uint64_t expected = MUTEX_LOCKED;

	/* Publishes the holder's work; pairs with wf_mutex_try(). */
	return atomic_compare_exchange_strong_explicit(&mutex->state, &expected, 0,
						       memory_order_release, memory_order_relaxed);
}

/* Takes a mutex that was found locked. Returns 0, -ETIMEDOUT or -ECANCELED. */
int wf_mutex_acquire_slow(struct machine **m, struct mutex *mutex, struct wait_terms terms);

/* Unlocks in any state, for the public function call, and admits the waiting readers if given. */
void wf_mutex_release_slow(struct machine *m, struct mutex *mutex, struct waitq *readers,
			   const char *call);

/* Spins a little, if that keeps no task waiting. True if the bits of mask were seen all clear. */
bool wf_mutex_spin(struct machine *m, const struct mutex *mutex, uint64_t mask);
