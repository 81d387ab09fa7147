/* The waits that need more than a switch: with a deadline, on a locked thread, on a plain one. */
#include "runtime/wait/wait.h"

#include "base/clock.h"
#include "base/futex.h"
#include "runtime/sched/handoff.h"

static STATIC_TLS struct waiter thread_waiter;

int wf_refusal_for(const struct task *g)
{
	if (g->shields)
		return 0;
	if (wf_task_cancelled(g)) {
		wf_sanitize_acquire(NULL, ORDER_CANCEL);
		return -ECANCELED;
	}
	return wf_expired(wf_task_deadline(g)) ? -ETIMEDOUT : 0;
}

void wf_wait_cancel(struct task *g, struct task_list *ready)
{
	uint32_t waiting = WAITER_CLAIMABLE | WAITER_CANCELLABLE;

	if (atomic_compare_exchange_strong(&g->waiter.state, &waiting, 0))
		wf_wait_collect(ready, &g->waiter, -ECANCELED);
}

void wf_cancel_own_wait(struct machine *m)
{
	struct task_list self = {0};

	wf_wait_cancel(m->task, &self);
	wf_ready_list(m, &self);
}

static void park_locked(struct machine *m, struct task *g)
{
	atomic_thread_fence(memory_order_seq_cst);
	if (wf_task_cancelled(g))
		wf_cancel_own_wait(m);

	int saved_errno = *m->errno_at;

	wf_hand_off(wf_disown(m));
	wf_locked_arrive(m);
	wf_await_proc(m);
	wf_task_move(g, TASK_RUNNABLE, TASK_RUNNING);
	if (wf_task_cancelled(g))
		wf_sanitize_acquire(NULL, ORDER_CANCEL);
	*m->errno_at = saved_errno;
}

struct machine *wf_park_slowly(struct machine *m, int64_t deadline, bool cancellable)
{
	struct task *g = m->task;

	if (cancellable && g->flags) {
		int64_t inherited = wf_task_deadline(g);

		deadline = LESSER(deadline, inherited);
		if (g->flags & TASK_UNLISTED)
			wf_group_list(g);
	}
	if (deadline != WEFT_FOREVER)
		wf_timer_set(&m->proc->timers, &g->timer, GREATER(deadline, 1), m->proc->now);
	if (unlikely(g->stack->thread))
		park_locked(m, g);
	else
		m = wf_park(m, g, cancellable);
	if (deadline != WEFT_FOREVER)
		wf_timer_clear(&g->timer);
	return m;
}

struct waiter *wf_thread_wait_begin(void)
{
	POKE(thread_waiter.state, WAITER_THREAD | WAITER_CLAIMABLE);
	return &thread_waiter;
}

int wf_thread_park(struct waiter *waiter, int64_t deadline)
{
	for (;;) {
		/* Sees the waker's work; pairs with wf_thread_wake(). */
		uint32_t state = atomic_fetch_or(&waiter->state, WAITER_ASLEEP) | WAITER_ASLEEP;

		if (state & WAITER_WOKEN)
			return waiter->result;
		if (wf_futex_wait(&waiter->state, state, deadline))
			continue;
		if (wf_wait_claim(waiter))
			return -ETIMEDOUT;
		deadline = WEFT_FOREVER;
	}
}

void wf_thread_wake(struct waiter *waiter)
{
	if (atomic_fetch_or(&waiter->state, WAITER_WOKEN) & WAITER_ASLEEP)
		wf_futex_wake(&waiter->state, 1);
}
