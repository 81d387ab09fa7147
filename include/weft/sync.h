/*
 * Locks, condition variables, semaphores, once and tickers.
 *
 * All of them work from tasks and plain threads alike, with or without a running runtime, within
 * one process. All but tickers are ready for use when zeroed and need no destruction; their fields
 * are private, and one that is in use must not be copied. An object may be freed as soon as every
 * call that waits on it has returned, even if the unlock, signal or release that let the last of
 * them go has not.
 *
 * A call with a deadline fails with -ETIMEDOUT, or in a cancelled task with -ECANCELED, and then
 * has taken nothing. A deadline in the past, such as 0, makes it a try.
 */
#ifndef WEFT_SYNC_H
#define WEFT_SYNC_H

#include <weft/base.h>

WEFT_BEGIN_DECLS

/** A lock that is not recursive. It may be held across a park, and unlocked by another task. */
typedef struct weft_mutex {
	uint64_t state;
	unsigned char opaque[32];
} weft_mutex;

/** A lock for many readers or one writer. Neither kind can starve the other. */
typedef struct weft_rwlock {
	uint64_t state;
	unsigned char opaque[80];
} weft_rwlock;

/** A condition variable. */
typedef struct weft_cond {
	uint64_t state;
	unsigned char opaque[24];
} weft_cond;

/** A count of permits, granted in the order in which they were asked for. */
typedef struct weft_sem {
	uint64_t state;
	unsigned char opaque[32];
} weft_sem;

/** Makes a function run exactly once. */
typedef struct weft_once {
	uint64_t state;
	unsigned char opaque[40];
} weft_once;

/* clang-format off */
/** Initialisers, for static and automatic objects. */
#define WEFT_MUTEX_INIT {0, {0}}
#define WEFT_RWLOCK_INIT {0, {0}}
#define WEFT_COND_INIT {0, {0}}
#define WEFT_SEM_INIT(permits) {(uint64_t)(permits), {0}}
#define WEFT_ONCE_INIT {0, {0}}
/* clang-format on */

/**
 * Parks until the mutex is the caller's. Not cancellable. A running task may take a free mutex
 * ahead of the queue, but a waiter that loses to one after waiting 1 ms is handed it next.
 * Any thread.
 */
WEFT_API void weft_mutex_lock(weft_mutex *mutex);

/** As weft_mutex_lock(), but cancellable. Returns 0, -ETIMEDOUT or -ECANCELED. */
WEFT_API int weft_mutex_lock_until(weft_mutex *mutex, int64_t deadline);

/** Takes the mutex if it is free, even in a cancelled task. Any thread; never parks. */
WEFT_API bool weft_mutex_trylock(weft_mutex *mutex);

/** Releases the mutex. Aborts if it is not locked. Any thread; never parks. */
WEFT_API void weft_mutex_unlock(weft_mutex *mutex);

/**
 * Parks until the caller may read. Not cancellable. A waiting writer holds new readers back, so a
 * reader that locks a second time can deadlock. Any thread.
 */
WEFT_API void weft_rwlock_rdlock(weft_rwlock *lock);

/** As weft_rwlock_rdlock(), but cancellable. Returns 0, -ETIMEDOUT or -ECANCELED. */
WEFT_API int weft_rwlock_rdlock_until(weft_rwlock *lock, int64_t deadline);

/** Ends one read lock. Aborts if there is none. Any thread; never parks. */
WEFT_API void weft_rwlock_rdunlock(weft_rwlock *lock);

/** Parks until the caller alone holds the lock. Not cancellable. Any thread. */
WEFT_API void weft_rwlock_wrlock(weft_rwlock *lock);

/** As weft_rwlock_wrlock(), but cancellable. Returns 0, -ETIMEDOUT or -ECANCELED. */
WEFT_API int weft_rwlock_wrlock_until(weft_rwlock *lock, int64_t deadline);

/**
 * Ends the write lock. The readers that are waiting go before the next writer. Aborts if it is not
 * locked for writing. Any thread; never parks.
 */
WEFT_API void weft_rwlock_wrunlock(weft_rwlock *lock);

/**
 * Unlocks the mutex and parks, as one step, until a signal or a broadcast. Returns 0, -ETIMEDOUT
 * or -ECANCELED, always with the mutex locked again; a wait that fails has used up no signal. Test
 * the condition in a loop, since another task may take the mutex first. Aborts if the mutex is not
 * locked. Any thread.
 */
WEFT_API int weft_cond_wait(weft_cond *cond, weft_mutex *mutex, int64_t deadline);

/** Wakes the longest waiter, if any. The mutex need not be held. Any thread; never parks. */
WEFT_API void weft_cond_signal(weft_cond *cond);

/** Wakes every waiter. The mutex need not be held. Any thread; never parks. */
WEFT_API void weft_cond_broadcast(weft_cond *cond);

/** Sets up a semaphore that is not in use, as WEFT_SEM_INIT does. Any thread; never parks. */
WEFT_API void weft_sem_init(weft_sem *sem, size_t permits);

/**
 * Parks until it can take all the permits at once. A large request is not overtaken by later,
 * smaller ones. Any thread. Returns 0, -ETIMEDOUT or -ECANCELED.
 */
WEFT_API int weft_sem_acquire(weft_sem *sem, size_t permits, int64_t deadline);

/**
 * Adds permits, whether or not the caller took any. Aborts if the count would overflow.
 * Any thread; never parks.
 */
WEFT_API void weft_sem_release(weft_sem *sem, size_t permits);

/** Returns the number of permits that are free at this moment. Any thread; never parks. */
WEFT_API size_t weft_sem_available(weft_sem *sem);

/**
 * Calls fn if this is the first call on once, and otherwise parks until that call has returned.
 * Every caller gets fn's result, a failure included. fn runs shielded, so that one caller's
 * cancellation cannot fail the rest. Not cancellable. Aborts if fn comes back to the same once.
 * Any thread.
 */
WEFT_API int weft_once_call(weft_once *once, weft_fn *fn, void *arg);

/** Ticks at whole multiples of a period from its start, however late each tick is taken. */
typedef struct weft_ticker weft_ticker;

/**
 * Makes a ticker whose first tick is one period from now. It costs nothing while nobody waits on
 * it. Any thread; never parks. Returns NULL with errno set to ENOMEM, or to EINVAL unless the
 * period is positive.
 */
WEFT_API weft_ticker *weft_ticker_new(int64_t period_ns);

/**
 * Parks until a tick is due, and takes all that are. Each tick goes to one caller. Any thread.
 * Returns the number taken (more than 1 if the caller fell behind; at most INT_MAX), -EPIPE if the
 * ticker is stopped, -ETIMEDOUT or -ECANCELED.
 */
WEFT_API int weft_ticker_wait(weft_ticker *ticker, int64_t deadline);

/**
 * Starts the ticker afresh from now, even if it was stopped, and drops the ticks that were due.
 * Any thread; never parks. Returns 0, or -EINVAL unless the period is positive.
 */
WEFT_API int weft_ticker_reset(weft_ticker *ticker, int64_t period_ns);

/** Stops the ticker, so that waits on it fail with -EPIPE. Any thread; never parks. */
WEFT_API void weft_ticker_stop(weft_ticker *ticker);

/** Frees the ticker. NULL is ignored. Aborts if it has a waiter. Any thread; never parks. */
WEFT_API void weft_ticker_free(weft_ticker *ticker);

WEFT_END_DECLS

#endif
