/*
 * Once. The first caller names itself the runner and calls the function with no lock held; later
 * ones queue until it is done. After that a call is two loads.
 */
#include <pthread.h>
#include <weft/sync.h>
#include <weft/task.h>

#include "base/report.h"
#include "runtime/wait/waitq.h"

struct once {
	struct spinlock guard;
	/* Written under the guard. */
	_Atomic bool done;
	int result;
	uintptr_t runner; /* its task, or its plain thread; 0 until there is one */
	struct waitq waiters;
};

_Static_assert(sizeof(struct once) <= sizeof(weft_once), "weft_once is too small");

/* True if the caller is to run the function. Otherwise that has been done when this returns. */
static bool run_or_await(struct once *once)
{
	struct machine *m = wf_enter();
	uintptr_t caller = m ? (uintptr_t)m->task : (uintptr_t)pthread_self();

	wf_spin_lock(&once->guard);

	bool first = !once->runner;

	if (first)
		once->runner = caller;
	if (first || PEEK(once->done))
		wf_spin_unlock(&once->guard);
	else if (once->runner == caller)
		wf_fatal("weft_once_call: called again from its own function");
	else
		wf_waitq_wait(&m, &once->waiters, &once->guard, NULL,
			      (struct wait_terms){"once", once, WEFT_FOREVER, false});
	wf_leave(m);
	return first;
}

static void finish(struct once *once, int result)
{
	struct machine *m = wf_enter();
	struct list claimed = {0};

	wf_spin_lock(&once->guard);
	once->result = result;
	/* Publishes the function's work; pairs with is_finished(). */
	atomic_store_explicit(&once->done, true, memory_order_release);
	wf_waitq_claim_all(&once->waiters, &claimed);
	wf_spin_unlock(&once->guard);
	wf_waitq_wake_all(m, &claimed, 0);
	wf_leave(m);
}

/* The runner must have let go of the guard too, since the caller may go on to free the once. */
static bool is_finished(const struct once *once)
{
	/* These pair with the store and the unlock in finish(). */
	return atomic_load_explicit(&once->done, memory_order_acquire) &&
	       !atomic_load_explicit(&once->guard.held, memory_order_acquire);
}

int weft_once_call(weft_once *once, weft_fn *fn, void *arg)
{
	struct once *self = (struct once *)once;

	if (likely(is_finished(self)) || !run_or_await(self)) {
		wf_sanitize_acquire(once, ORDER_OBJECT);
		return self->result;
	}
	weft_shield_begin();

	int result = fn(arg);

	weft_shield_end();
	wf_sanitize_release(once, ORDER_OBJECT);
	finish(self, result);
	return result;
}
