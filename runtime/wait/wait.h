/*
 * The one way to wait.
 *
 * A waiter is a task or a plain thread that is about to stop. Several parties may want to end its
 * wait: the objects it is queued on, its deadline, and a cancel. Each tries to *claim* it, exactly
 * one succeeds, and that one alone does its work on the waiter's behalf and then wakes it. So a
 * call either takes effect or fails, never both.
 *
 *	waiter                                  waker
 *	m = wf_enter();                         m = wf_enter();
 *	wf_wait_refusal(m)? then fail
 *	lock the object; cannot proceed         lock the object
 *	waiter = wf_wait_begin(m, terms);       wf_wait_claim(waiter), hand over the value
 *	queue it; unlock                        unlock
 *	wf_wait_park(&m, waiter, terms);        wf_wait_wake(m, waiter, result);
 *	wf_leave(m);                            wf_leave(m);
 *
 * m is NULL on a plain thread. Between wf_enter() and wf_leave() nothing may take a libc lock or
 * call the user's code.
 */
#pragma once

#include "runtime/sched/switch.h"
#include "runtime/task/group.h"

struct wait_terms {
	const char *reason; /* a literal, for dumps and traces: "chan receive" */
	const void *object; /* what is waited on, likewise */
	int64_t deadline;
	bool cancellable; /* also subject to the group's deadline */
};

SLOW_PATH int wf_refusal_for(const struct task *g);
SLOW_PATH struct waiter *wf_thread_wait_begin(void);
SLOW_PATH int wf_thread_park(struct waiter *waiter, int64_t deadline);
SLOW_PATH void wf_thread_wake(struct waiter *waiter);
SLOW_PATH void wf_cancel_own_wait(struct machine *m);
struct machine *wf_park_slowly(struct machine *m, int64_t deadline, bool cancellable);

HOT_INLINE struct task *wf_waiting_task(struct waiter *waiter)
{
	return CONTAINER_OF(waiter, struct task, waiter);
}

/* Why a cancellable call must fail before it tries anything: -ECANCELED, -ETIMEDOUT or 0. */
HOT_INLINE int wf_wait_refusal(const struct machine *m)
{
	if (likely(!m || !(wf_task_cancelled(m->task) || m->task->flags & TASK_HAS_DEADLINE)))
		return 0;
	return wf_refusal_for(m->task);
}

/* Makes the caller claimable. It must go on to wf_wait_park() or wf_wait_abandon(). */
HOT_INLINE struct waiter *wf_wait_begin(struct machine *m, struct wait_terms terms)
{
	if (unlikely(!m))
		return wf_thread_wait_begin();

	struct task *g = m->task;
	uint32_t state = WAITER_CLAIMABLE;

	if (terms.cancellable && likely(!g->shields))
		state |= WAITER_CANCELLABLE;
	SHOW(g->stack->wait_reason, terms.reason);
	g->stack->wait_object = terms.object;
	g->stack->wait_since = m->proc->now;
	wf_task_move(g, TASK_RUNNING, TASK_WAITING);
	/* Publishes the task; pairs with wf_wait_claim() and wf_wait_cancel(). */
	atomic_store_explicit(&g->waiter.state, state, memory_order_release);
	return &g->waiter;
}

/*
 * Switches away from a task that has begun to wait. A cancel sets its flag and then looks for
 * waiters, so a waiter must look at the flag after a fence, and taking the next task is one.
 * On a solo P it is not, and the cancel makes up for that.
 */
HOT_INLINE struct machine *wf_park(struct machine *m, struct task *g, bool cancellable)
{
	struct task *next = wf_pick(m->proc);

	if (cancellable) {
		if (likely(next))
			wf_fence_after_atomic();
		else
			atomic_thread_fence(memory_order_seq_cst);
		if (unlikely(wf_task_cancelled(g)))
			wf_cancel_own_wait(m);
	}
	return wf_switch(m, g->stack, next);
}

/* Returns the waker's result, -ETIMEDOUT or -ECANCELED. The task may come back on another M. */
HOT_INLINE int wf_wait_park(struct machine **m, struct waiter *waiter, struct wait_terms terms)
{
	if (unlikely(!*m))
		return wf_thread_park(waiter, terms.deadline);

	struct task *g = wf_waiting_task(waiter);

	if (terms.deadline != WEFT_FOREVER || unlikely(g->stack->thread) ||
	    (terms.cancellable && unlikely(g->flags)))
		*m = wf_park_slowly(*m, terms.deadline, terms.cancellable);
	else
		*m = wf_park(*m, g, terms.cancellable);
	return waiter->result;
}

HOT_INLINE bool wf_wait_claim(struct waiter *waiter)
{
	return atomic_fetch_and(&waiter->state, ~(uint32_t)WAITER_CLAIMABLE) & WAITER_CLAIMABLE;
}

/* Whether nobody has claimed it yet. */
HOT_INLINE bool wf_wait_pending(const struct waiter *waiter)
{
	return PEEK(waiter->state) & WAITER_CLAIMABLE;
}

/* Ends the caller's own wait without parking. False if it was claimed first, and so must park. */
static inline bool wf_wait_abandon(struct machine *m, struct waiter *waiter)
{
	if (!wf_wait_claim(waiter))
		return false;
	if (m)
		wf_task_move(m->task, TASK_WAITING, TASK_RUNNING);
	return true;
}

/* Wakes a claimed waiter, which runs next on the caller's P. Hold no lock. */
HOT_INLINE void wf_wait_wake(struct machine *m, struct waiter *waiter, int result)
{
	waiter->result = result;
	if (unlikely(PEEK(waiter->state) & WAITER_THREAD)) {
		wf_thread_wake(waiter);
		return;
	}
	wf_task_move(wf_waiting_task(waiter), TASK_WAITING, TASK_RUNNABLE);
	wf_ready(m, wf_waiting_task(waiter));
}

/* Adds a claimed task to a list, for the scheduler or wf_ready_list(), in place of waking it. */
HOT_INLINE void wf_wait_collect(struct task_list *ready, struct waiter *waiter, int result)
{
	waiter->result = result;
	wf_task_move(wf_waiting_task(waiter), TASK_WAITING, TASK_RUNNABLE);
	wf_observe_ready(wf_self(), wf_waiting_task(waiter));
	wf_task_list_push(ready, wf_waiting_task(waiter));
}

/* Collects a task that has been cancelled, if it is in a wait that a cancel ends. */
void wf_wait_cancel(struct task *g, struct task_list *ready);
