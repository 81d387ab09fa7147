/* A task's hold on its thread: locks, and sections that are not preempted. */
#include <weft/thread.h>

#include "runtime/sched/gate.h"

void weft_thread_lock(void)
{
	struct machine *m = wf_enter();

	if (m && !m->task->stack->thread_locks++) {
		m->task->stack->thread = m;
		m->task->route = ROUTE_LOCKED;
	}
	wf_leave(m);
}

void weft_thread_unlock(void)
{
	struct machine *m = wf_enter();

	if (!m)
		return;

	struct task *g = m->task;

	if (!g->stack->thread_locks)
		wf_fatal("weft_thread_unlock: the task is not locked to its thread");
	if (!--g->stack->thread_locks) {
		g->stack->thread = NULL;
		g->route = g->node;
	}
	wf_leave(m);
}

void weft_preempt_disable(void)
{
	struct machine *m = wf_self();

	if (!m)
		return;
	if (PEEK(m->task->sections) == UINT16_MAX)
		wf_fatal("weft_preempt_disable: sections are nested over %d deep", UINT16_MAX);
	BUMP(m->task->sections, 1);
	atomic_signal_fence(memory_order_seq_cst);
}

void weft_preempt_enable(void)
{
	struct machine *m = wf_self();

	if (!m)
		return;

	uint16_t depth = PEEK(m->task->sections);

	if (!depth)
		wf_fatal("weft_preempt_enable: the task has not called weft_preempt_disable()");
	atomic_signal_fence(memory_order_seq_cst);
	POKE(m->task->sections, depth - 1);
	atomic_signal_fence(memory_order_seq_cst);
	if (depth == 1 && unlikely(PEEK(m->attention)))
		wf_leave(wf_enter());
}
