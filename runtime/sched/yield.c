/* Giving way while still runnable. */
#include <sched.h>

#include "runtime/sched/gather.h"
#include "runtime/sched/handoff.h"
#include "runtime/sched/overtake.h"
#include "runtime/sched/switch.h"

static void yield_locked(struct machine *m)
{
	struct proc *p = m->proc;

	wf_gather(p);
	BUMP(p->tick, 1);
	if (wf_proc_has_tasks(p) || wf_node_has_callers(p->node))
		wf_step_aside(m, SEEK_RETURNING);
}

static __attribute__((noinline)) struct machine *yield_slowly(struct machine *m)
{
	struct task *g = m->task;

	if (g->route == ROUTE_LOCKED) {
		yield_locked(m);
		return m;
	}
	wf_stay_runnable(m, g);
	if (g->route == m->proc->route)
		m->yielded = g;
	else
		wf_send_one_home(g);
	return wf_switch(m, g->stack, NULL);
}

/* The task is queued before the next is taken, or a searcher could see an empty queue and sleep. */
HOT_INLINE struct machine *yield(struct machine *m)
{
	struct proc *p = m->proc;
	struct task *g = m->task;
	struct stack *stack = g->stack;

	if (unlikely(g->route != p->route || wf_chores_due(p) || !wf_runq_has_work(&p->runq)))
		return yield_slowly(m);
	wf_stay_runnable(m, g);
	wf_queue(p, g);
	return wf_switch(m, stack, wf_solo_take(&p->runq));
}

struct machine *wf_yield(struct machine *m)
{
	struct task *g = m->task;
	struct task_list one = {0};

	if (likely(!wf_is_sluggish(m->proc)) || g->route != m->proc->route)
		return yield(m);
	/* The task did not ask for this, and should not pay with a wait for the whole backlog. */
	wf_stay_runnable(m, g);
	wf_task_list_push(&one, g);
	wf_queue_promptly(m->proc, &one);
	wf_call_chores(m->proc);
	return wf_switch(m, g->stack, NULL);
}

void weft_yield(void)
{
	struct machine *m = wf_enter();

	if (likely(m))
		wf_leave(yield(m));
	else
		sched_yield();
}
