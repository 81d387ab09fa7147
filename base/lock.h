/*
 * The runtime's own locks. Both are zero when free, and neither parks a task. A task takes them
 * only inside the runtime, where it cannot be preempted.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"

/* For a few instructions' work. Unlocking is one store, so the next holder may free the lock. */
struct spinlock {
	_Atomic uint32_t held;
};

/* For work that includes system calls. */
struct sleeplock {
	_Atomic uint32_t state;
};

/* Tells the CPU that this is a spin loop. */
static inline void wf_cpu_relax(void)
{
#if defined(__x86_64__)
	__builtin_ia32_pause();
#else
	__asm__ volatile("isb" ::: "memory");
#endif
}

/* One step of waiting for another thread: spins at first, then lets it have the CPU. */
void wf_backoff(unsigned *attempts);

void wf_spin_lock_contended(struct spinlock *lock);

HOT_INLINE bool wf_spin_trylock(struct spinlock *lock)
{
	/* Sees the last holder's work; pairs with wf_spin_unlock(). */
	return !atomic_exchange_explicit(&lock->held, 1, memory_order_acquire);
}

HOT_INLINE void wf_spin_lock(struct spinlock *lock)
{
	if (unlikely(!wf_spin_trylock(lock)))
		wf_spin_lock_contended(lock);
}

HOT_INLINE void wf_spin_unlock(struct spinlock *lock)
{
	atomic_store_explicit(&lock->held, 0, memory_order_release);
}

bool wf_trylock(struct sleeplock *lock);
void wf_lock(struct sleeplock *lock);
void wf_unlock(struct sleeplock *lock);
