/*
 * The read-write lock: a mutex whose state word also counts readers.
 *
 * A reader adds itself to the count unless the mutex is locked. A writer locks the mutex, which
 * holds new readers back, and then waits for the count to drain. Its unlock admits every reader
 * that has queued meanwhile, in the same step that frees the mutex or hands it over, so the next
 * writer waits for them in turn. Writers contend with each other exactly as on a mutex.
 *
 * The last reader out wakes the writer that set DRAINING. It claims that writer before it lowers
 * the count, for the reason given in mutex.h: afterwards the lock could already have been freed.
 */
#include "base/clock.h"
#include "base/report.h"
#include "runtime/sync/mutex.h"

struct rwlock {
	struct mutex mutex;
	/* Under the mutex's guard. */
	struct waitq readers;
	struct waitq drainer; /* the writer that has the mutex and waits for the readers to go */
};

_Static_assert(sizeof(struct rwlock) <= sizeof(weft_rwlock), "weft_rwlock is too small");

#define READER_COUNT (~(MUTEX_READER - 1))

enum {
	/* The step of wf_backoff() that a reader takes when it collides with another. */
	COLLISION_STEP = 2,
};

/* Fails if a writer has the mutex, or if another reader comes or goes at that moment. */
HOT_INLINE bool try_read_once(struct rwlock *lock)
{
	uint64_t state = PEEK(lock->mutex.state);

	/* Sees the last writer's work; pairs with wf_mutex_release_fast() and _slow(). */
	return likely(!(state & MUTEX_LOCKED)) &&
	       atomic_compare_exchange_strong_explicit(&lock->mutex.state, &state,
						       state + MUTEX_READER, memory_order_acquire,
						       memory_order_relaxed);
}

/* Joins the readers unless a writer has the mutex. */
static bool try_read(struct rwlock *lock)
{
	while (!try_read_once(lock))
		if (PEEK(lock->mutex.state) & MUTEX_LOCKED)
			return false;
	return true;
}

static int read_slow(struct machine **m, struct rwlock *lock, int64_t deadline, bool cancellable)
{
	struct mutex *mutex = &lock->mutex;

	if (wf_expired(deadline))
		return -ETIMEDOUT;
	if (wf_mutex_spin(*m, mutex, MUTEX_LOCKED) && try_read(lock))
		return 0;
	wf_spin_lock(&mutex->guard);
	while (!try_read(lock)) {
		uint64_t state = PEEK(mutex->state) | MUTEX_LOCKED;

		if (state & MUTEX_CONTENDED ||
		    atomic_compare_exchange_weak(&mutex->state, &state, state | MUTEX_CONTENDED))
			return wf_waitq_wait(
				m, &lock->readers, &mutex->guard, NULL,
				(struct wait_terms){"rwlock read", lock, deadline, cancellable});
	}
	wf_spin_unlock(&mutex->guard);
	return 0;
}

/* With the mutex held, waits for the readers to go. */
static int drain(struct machine **m, struct rwlock *lock, struct wait_terms terms)
{
	struct mutex *mutex = &lock->mutex;

	/* Sees that the readers have finished; pairs with weft_rwlock_rdunlock(). */
	if (!(atomic_load_explicit(&mutex->state, memory_order_acquire) & READER_COUNT))
		return 0;
	if (wf_expired(terms.deadline))
		return -ETIMEDOUT;
	wf_mutex_spin(*m, mutex, READER_COUNT);
	wf_spin_lock(&mutex->guard);
	for (uint64_t state = atomic_load(&mutex->state); state & READER_COUNT;)
		if (atomic_compare_exchange_weak(&mutex->state, &state, state | MUTEX_DRAINING))
			return wf_waitq_wait(m, &lock->drainer, &mutex->guard, NULL, terms);
	wf_spin_unlock(&mutex->guard);
	return 0;
}

static int write_slow(struct machine **m, struct rwlock *lock, int64_t deadline, bool cancellable)
{
	struct wait_terms terms = {"rwlock write", lock, deadline, cancellable};
	int result = wf_mutex_try(&lock->mutex) ? 0 : wf_mutex_acquire_slow(m, &lock->mutex, terms);

	if (!result && (result = drain(m, lock, terms)))
		wf_mutex_release_slow(*m, &lock->mutex, &lock->readers, "weft_rwlock_wrlock_until");
	return result;
}

HOT_INLINE bool try_write(struct rwlock *lock)
{
	uint64_t expected = 0;

	/* Sees every earlier holder's work; pairs with both unlocks. */
	return atomic_compare_exchange_strong_explicit(&lock->mutex.state, &expected, MUTEX_LOCKED,
						       memory_order_acquire, memory_order_relaxed);
}

/* A lock call that did not get through on the fast path, or that has to heed cancellation. */
static int acquire(struct rwlock *lock, bool write, int64_t deadline, bool cancellable)
{
	struct machine *m = wf_enter();
	int result = cancellable ? wf_wait_refusal(m) : 0;

	if (!result && write)
		result = write_slow(&m, lock, deadline, cancellable);
	else if (!result && !try_read(lock))
		result = read_slow(&m, lock, deadline, cancellable);
	if (result)
		wf_spend(&m);
	wf_leave(m);
	if (write)
		wf_sanitize_acquired(lock, ORDER_READERS, result);
	return wf_sanitize_acquired(lock, ORDER_OBJECT, result);
}

HOT_INLINE bool is_last_awaited(uint64_t state)
{
	return (state & (READER_COUNT | MUTEX_DRAINING)) == (MUTEX_READER | MUTEX_DRAINING);
}

/* Ends the last read lock and wakes the writer. False, with it still held, if the writer left. */
SLOW_PATH static bool end_drain(struct rwlock *lock)
{
	struct machine *m = wf_enter();
	struct mutex *mutex = &lock->mutex;
	struct wait_link *writer = NULL;

	wf_spin_lock(&mutex->guard);
	if (is_last_awaited(PEEK(mutex->state))) {
		writer = wf_waitq_claim(&lock->drainer);
		atomic_fetch_sub(&mutex->state, MUTEX_DRAINING + (writer ? MUTEX_READER : 0));
	}
	wf_spin_unlock(&mutex->guard);
	if (writer)
		wf_waitq_wake(m, writer, 0);
	wf_leave(m);
	return writer != NULL;
}

SLOW_PATH static void end_write(struct rwlock *lock)
{
	struct machine *m = wf_enter();

	if (PEEK(lock->mutex.state) & READER_COUNT)
		wf_fatal("weft_rwlock_wrunlock: the lock is held for reading, not for writing");
	wf_mutex_release_slow(m, &lock->mutex, &lock->readers, "weft_rwlock_wrunlock");
	wf_leave(m);
}

static __attribute__((noinline)) void read_contended(struct rwlock *lock)
{
	/* Waiting after a collision lets the other reader go on with the lock in its cache. */
	if (!(PEEK(lock->mutex.state) & MUTEX_LOCKED))
		wf_backoff(&(unsigned){COLLISION_STEP});
	acquire(lock, false, WEFT_FOREVER, false);
}

void weft_rwlock_rdlock(weft_rwlock *lock)
{
	if (likely(try_read_once((struct rwlock *)lock)))
		wf_sanitize_acquire(lock, ORDER_OBJECT);
	else
		read_contended((struct rwlock *)lock);
}

int weft_rwlock_rdlock_until(weft_rwlock *lock, int64_t deadline)
{
	return acquire((struct rwlock *)lock, false, deadline, true);
}

void weft_rwlock_rdunlock(weft_rwlock *lock)
{
	struct rwlock *self = (struct rwlock *)lock;

	wf_sanitize_release(lock, ORDER_READERS);
	for (;;) {
		uint64_t state = PEEK(self->mutex.state);

		if (unlikely(!(state & READER_COUNT)))
			wf_fatal("weft_rwlock_rdunlock: the lock is not held for reading");
		/* Puts the reads before the next write; pairs with try_write() and drain(). */
		if (unlikely(is_last_awaited(state))
			    ? end_drain(self)
			    : atomic_compare_exchange_weak_explicit(
				      &self->mutex.state, &state, state - MUTEX_READER,
				      memory_order_release, memory_order_relaxed))
			return;
	}
}

void weft_rwlock_wrlock(weft_rwlock *lock)
{
	if (unlikely(!try_write((struct rwlock *)lock)))
		acquire((struct rwlock *)lock, true, WEFT_FOREVER, false);
	wf_sanitize_acquire(lock, ORDER_OBJECT);
	wf_sanitize_acquire(lock, ORDER_READERS);
}

int weft_rwlock_wrlock_until(weft_rwlock *lock, int64_t deadline)
{
	return acquire((struct rwlock *)lock, true, deadline, true);
}

void weft_rwlock_wrunlock(weft_rwlock *lock)
{
	wf_sanitize_release(lock, ORDER_OBJECT);
	if (unlikely(!wf_mutex_release_fast(&((struct rwlock *)lock)->mutex)))
		end_write((struct rwlock *)lock);
}
