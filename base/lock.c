#include "base/lock.h"

#include <sched.h>

#include "base/clock.h"
#include "base/futex.h"

enum {
	/* Spins double from here. A long first wait lets the holder run on with a warm cache. */
	FIRST_SPINS = 16,
	SPIN_ATTEMPTS = 7,
	/* Past this the other thread has a lower priority, and yielding will not run it. */
	YIELD_ATTEMPTS = 64,
	BACKOFF_SLEEP_NS = 50000,
	SLEEPLOCK_SPINS = 40,
};

enum {
	FREE,
	HELD,
	HELD_WITH_SLEEPERS
};

void wf_backoff(unsigned *attempts)
{
	unsigned attempt = (*attempts)++;

	if (attempt < SPIN_ATTEMPTS) {
		for (unsigned spins = FIRST_SPINS << attempt; spins; spins--)
			wf_cpu_relax();
	} else if (attempt < YIELD_ATTEMPTS) {
		sched_yield();
	} else {
		wf_nap(BACKOFF_SLEEP_NS);
	}
}

void wf_spin_lock_contended(struct spinlock *lock)
{
	unsigned attempts = 0;

	do
		wf_backoff(&attempts);
	while (PEEK(lock->held) || !wf_spin_trylock(lock));
}

bool wf_trylock(struct sleeplock *lock)
{
	uint32_t expected = FREE;

	return PEEK(lock->state) == FREE &&
	       atomic_compare_exchange_strong(&lock->state, &expected, HELD);
}

void wf_lock(struct sleeplock *lock)
{
	for (int spins = 0; spins < SLEEPLOCK_SPINS; spins++) {
		if (wf_trylock(lock))
			return;
		wf_cpu_relax();
	}
	while (atomic_exchange(&lock->state, HELD_WITH_SLEEPERS) != FREE)
		wf_futex_wait(&lock->state, HELD_WITH_SLEEPERS, WEFT_FOREVER);
}

void wf_unlock(struct sleeplock *lock)
{
	if (atomic_exchange(&lock->state, FREE) == HELD_WITH_SLEEPERS)
		wf_futex_wake(&lock->state, 1);
}
