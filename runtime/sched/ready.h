/* Putting runnable tasks where a P will find them. */
#pragma once

#include "runtime/debug/observe.h"
#include "runtime/sched/idle.h"

/* Queues tasks on their own nodes, or asks for Ps for their locked threads. Any thread. */
void wf_send_home(struct task_list *tasks);
SLOW_PATH void wf_send_one_home(struct task *g);

/* Adds to the overflow queue of the caller's P's node. Wakes nobody. */
void wf_overflow(struct proc *p, struct task_list *tasks);

/* Moves the older half of a full ring to the node's overflow queue, and then adds g. */
SLOW_PATH void wf_spill(struct proc *p, struct task *g);

/* Adds to the end of the caller's P's queue. Wakes nobody. */
HOT_INLINE void wf_queue(struct proc *p, struct task *g)
{
	if (unlikely(!wf_runq_push(&p->runq, g)))
		wf_spill(p, g);
}

/* Queues a runnable task. It runs next on the caller's P, unless another is due to. */
HOT_INLINE void wf_ready(struct machine *m, struct task *g)
{
	wf_observe_ready(m, g);
	if (unlikely(!m || g->route != m->proc->route)) {
		wf_send_one_home(g);
		return;
	}

	struct proc *p = m->proc;

	/* Publishes the task; pairs with wf_runq_take_next(). */
	if (!PEEK(p->runq.next))
		atomic_store_explicit(&p->runq.next, g, memory_order_release);
	else
		wf_queue(p, g);
	wf_call_for_help(p);
}

/* Queues runnable tasks in order, and empties the list. m is NULL without a P. */
void wf_ready_list(struct machine *m, struct task_list *tasks);

/* Whether p's queue has lately waited on a long run. Each task in it may take as long. */
HOT_INLINE bool wf_is_sluggish(const struct proc *p)
{
	return p->now < PEEK(p->sluggish_until);
}

/* These three are for the scheduler, which owes a wf_search_end(). The tasks are p's to run. */
void wf_queue_list(struct proc *p, struct task_list *tasks);
/* As wf_queue_promptly(), but those of other nodes go home. */
void wf_queue_woken(struct proc *p, struct task_list *tasks);
/* The same, and an idle P may be given some. */
void wf_queue_polled(struct proc *p, struct task_list *tasks);

/* Adds the tasks whose timers on p are due, or the first of them. Any thread. */
void wf_expire_timers(struct proc *p, int64_t now, struct task_list *ready);

/* Whether anything else could run on the caller's P now, and be done soon. */
HOT_INLINE bool wf_has_other_work(const struct machine *m)
{
	return wf_proc_has_tasks(m->proc) && !wf_is_sluggish(m->proc);
}

/* Bounds the batch of socket requests that the caller has just added to. */
HOT_INLINE void wf_request_queued(struct machine *m)
{
	struct proc *p = m->proc;
	uint64_t full_at = PEEK(p->tick) + wf_rt.config.ring_entries - 1;

	if (full_at < PEEK(p->chores_at))
		POKE(p->chores_at, full_at);
}
