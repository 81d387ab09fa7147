/*
 * The condition variable: a queue of waiters. A waiter joins it before it unlocks the mutex, so a
 * signal sent after a change under that mutex finds it. A signal passes over waiters that a
 * deadline or a cancel has already claimed, so none is wasted on a call that will fail.
 */
#include "base/clock.h"
#include "base/report.h"
#include "runtime/sync/mutex.h"

struct cond {
	struct spinlock guard;
	/* Whether the queue may have waiters. Written under the guard; spares a signal the lock. */
	_Atomic bool awaited;
	struct waitq waiters;
};

_Static_assert(sizeof(struct cond) <= sizeof(weft_cond), "weft_cond is too small");

/* Returns with the mutex unlocked. */
static int await_signal(struct machine **m, struct cond *cond, struct mutex *mutex,
			int64_t deadline)
{
	struct wait_terms terms = {"condition", cond, deadline, true};
	struct wait_link link = {.waiter = wf_wait_begin(*m, terms)};

	wf_spin_lock(&cond->guard);
	wf_waitq_append(&cond->waiters, &link);
	/* Unlocking the mutex publishes this to whoever changes the condition next. */
	POKE(cond->awaited, true);
	wf_spin_unlock(&cond->guard);
	wf_sanitize_release(mutex, ORDER_OBJECT);
	if (!wf_mutex_release_fast(mutex))
		wf_mutex_release_slow(*m, mutex, NULL, "weft_cond_wait");

	int result = wf_wait_park(m, link.waiter, terms);

	if (result < 0) {
		wf_spin_lock(&cond->guard);
		wf_waitq_leave(&cond->waiters, &link);
		wf_spin_unlock(&cond->guard);
	}
	return result;
}

int weft_cond_wait(weft_cond *cond, weft_mutex *mutex, int64_t deadline)
{
	if (!(PEEK(((struct mutex *)mutex)->state) & MUTEX_LOCKED))
		wf_fatal("weft_cond_wait: the mutex is not locked");

	struct machine *m = wf_enter();
	int result = wf_wait_refusal(m);

	if (result || wf_expired(deadline)) {
		wf_leave(m);
		return result ? result : -ETIMEDOUT;
	}
	result = await_signal(&m, (struct cond *)cond, (struct mutex *)mutex, deadline);
	wf_leave(m);
	weft_mutex_lock(mutex);
	return result;
}

static void wake(struct cond *cond, bool all)
{
	if (!PEEK(cond->awaited))
		return;

	struct machine *m = wf_enter();
	struct list claimed = {0};
	struct wait_link *link;

	wf_spin_lock(&cond->guard);
	while ((all || !claimed.first) && (link = wf_waitq_claim(&cond->waiters)))
		wf_list_append(&claimed, &link->link);
	POKE(cond->awaited, wf_waitq_first(&cond->waiters) != NULL);
	wf_spin_unlock(&cond->guard);
	wf_waitq_wake_all(m, &claimed, 0);
	wf_leave(m);
}

void weft_cond_signal(weft_cond *cond)
{
	wake((struct cond *)cond, false);
}

void weft_cond_broadcast(weft_cond *cond)
{
	wake((struct cond *)cond, true);
}
