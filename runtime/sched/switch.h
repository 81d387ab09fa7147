/*
 * Switching tasks.
 *
 * A task that stops goes straight to the next in its P's queue. When that is empty, when chores are
 * due, or when the next task needs more than a jump, it goes to the scheduler, on the thread's own
 * stack. A task may be readied and taken by another thread before it has left its stack, so its
 * stack pointer is NULL until then, and only a scheduler ever waits for it: two tasks could wait
 * for each other.
 */
#pragma once

#include "runtime/debug/sanitize.h"
#include "runtime/sched/gate.h"
#include "runtime/sched/ready.h"

/* The bottom frame of every task. */
_Noreturn void wf_task_main(struct machine *m);

HOT_INLINE bool wf_chores_due(const struct proc *p)
{
	return PEEK(p->tick) >= PEEK(p->chores_at);
}

/* The next task, if the scheduler has no need to run first. */
HOT_INLINE struct task *wf_pick(struct proc *p)
{
	return unlikely(wf_chores_due(p)) ? NULL : wf_solo_take(&p->runq);
}

HOT_INLINE void wf_give_stack(struct task *g, struct stack *stack)
{
	SHOW(g->stack, stack);
	stack->task = g;
}

/* Gives a task that has not started a free stack, and returns its first context. */
HOT_INLINE void *wf_first_context(struct task *g, struct stack *stack)
{
	wf_give_stack(g, stack);
	POKE(stack->sp, NULL);
	return wf_context_make(stack, wf_task_main);
}

/* Takes the context of a task that has started, or returns NULL if it has yet to be saved. */
HOT_INLINE void *wf_take_context(struct stack *stack)
{
	/* Sees the stack as its last thread left it; pairs with wf_context_switch(). */
	void *context = atomic_load_explicit(&stack->sp, memory_order_acquire);

	if (likely(context))
		POKE(stack->sp, NULL);
	return context;
}

HOT_INLINE void wf_begin_run(struct machine *m, struct task *g)
{
	wf_observe_run(m, g);
	BUMP(m->proc->tick, 1);
	wf_task_move(g, TASK_RUNNABLE, TASK_RUNNING);
	SHOW(m->task, g);
}

/* For a running task that gives way. The caller then queues it. */
HOT_INLINE void wf_stay_runnable(struct machine *m, struct task *g)
{
	wf_task_move(g, TASK_RUNNING, TASK_RUNNABLE);
	wf_observe_ready(m, g);
}

/* Returns the context to switch to: that of next, or else the scheduler's. next may be NULL. */
HOT_INLINE void *wf_successor(struct machine *m, struct task *next)
{
	struct stack_cache *cache = &m->proc->free_stacks;
	void *context = NULL;

	if (likely(next && next->stack)) {
		if (likely(!next->stack->floating))
			context = wf_take_context(next->stack);
	} else if (next && !next->stack_class && cache->count) {
		context = wf_first_context(next, cache->stacks[--cache->count]);
	}
	if (likely(context)) {
		wf_begin_run(m, next);
		return context;
	}
	wf_observe_pause(m);
	SHOW(m->task, NULL);
	m->chosen = next;
	return PEEK(m->scheduler_sp);
}

/* Leaves the task whose stack this is. Returns the M that it is resumed on. */
HOT_INLINE struct machine *wf_switch(struct machine *m, struct stack *stack, struct task *next)
{
	int saved_errno = *m->errno_at;
	struct exceptions saved = {0};

	if (unlikely(m->exceptions)) {
		saved = *m->exceptions;
		*m->exceptions = (struct exceptions){0};
	}

	void *context = wf_successor(m, next);

	m = wf_sanitizing() ? wf_sanitize_switch(stack, context, m)
			    : wf_context_switch(&stack->sp, context, m);
	if (unlikely(m->exceptions))
		*m->exceptions = saved;
	*m->errno_at = saved_errno;
	return m;
}

/* Lets other runnable tasks go first. Returns the M that the task is then on. */
struct machine *wf_yield(struct machine *m);

enum {
	/* Calls that a task may make without parking before it lets others run. */
	CALLS_PER_RUN = 128,
};

/* Counts a call that could have parked and did not. The task may come back on another M. */
HOT_INLINE void wf_spend(struct machine **m)
{
	if (unlikely(!*m))
		return;

	struct proc *p = (*m)->proc;

	if (unlikely(++p->spent >= CALLS_PER_RUN || !PEEK(p->chores_at))) {
		p->spent = 0;
		if (!PEEK((*m)->task->sections))
			*m = wf_yield(*m);
	}
}
