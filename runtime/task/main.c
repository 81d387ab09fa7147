/*
 * The bottom of every task's stack, and the end of a task.
 *
 * If the next task has yet to start, it is simply called on the same stack. While one such task
 * follows another of the same group, the group cannot be empty, so they are counted out together.
 */
#include "runtime/sched/switch.h"
#include "runtime/task/group.h"
#include "runtime/task/locals.h"

HOT_INLINE void free_task(struct proc *p, struct task *g)
{
	if (unlikely(g->stack_class))
		wf_stack_unpromise(&wf_rt.nodes[g->home]->stacks[g->stack_class], 1);
	SHOW(g->stack, NULL);
	wf_task_move(g, TASK_RUNNING, TASK_FREE);
	if (likely(g->home == p->route))
		wf_task_cache_give(&p->free_tasks, p->node, g);
	else
		wf_task_pool_give(g);
	/* Shows the tasks that it started; pairs with the load in wf_live_tasks(). */
	atomic_store_explicit(&p->counters.ended, PEEK(p->counters.ended) + 1,
			      memory_order_release);
}

HOT_INLINE bool can_inherit(const struct proc *p, const struct task *next,
			    const struct stack *stack)
{
	return next && !next->stack && next->stack_class == stack->size_class &&
	       stack->node == p->route && !wf_sanitizing();
}

/* Nobody else takes from the P's cache, so the stack can go there before it has been left. */
HOT_INLINE _Noreturn void leave_stack(struct machine *m, struct stack *stack, struct task *next)
{
	struct stack_cache *cache = &m->proc->free_stacks;
	void *context;

	if (likely(!stack->size_class && stack->node == m->proc->route && !stack->floating &&
		   cache->count < CACHED_STACKS)) {
		context = wf_successor(m, next);
		cache->stacks[cache->count++] = stack;
	} else {
		context = wf_successor(m, NULL);
		m->chosen = next;
		m->dead_stack = stack;
	}
	if (wf_sanitizing())
		wf_sanitize_exit(stack, context, m);
	wf_context_switch(&stack->sp, context, m);
	__builtin_unreachable();
}

/* The thread may hold state that the task never put right, so it ends too. */
static SLOW_PATH void retire_with(struct machine *m, struct stack *stack)
{
	stack->thread = NULL;
	stack->thread_locks = 0;
	POKE(m->retiring, true);
	wf_call_chores(m->proc);
}

void wf_task_main(struct machine *m)
{
	struct stack *stack = m->task->stack;

	for (uint64_t uncounted = 1;; uncounted++) {
		struct task *g = stack->task;
		weft_group *group = g->group;

		wf_leave(m);

		int result = g->fn(g->arg);

		if (unlikely(stack->locals || g->name))
			wf_locals_release(g);
		m = wf_enter();
		if (unlikely(!m))
			wf_fatal("a task returned in a forked child, which must exit or exec");
		if (unlikely(stack->thread))
			retire_with(m, stack);
		if (group && wf_group_minds_end(g, result))
			wf_group_note_end(m, g, result);
		free_task(m->proc, g);

		struct task *next = wf_pick(m->proc);
		bool inherits = can_inherit(m->proc, next, stack);

		if (!inherits || next->group != group) {
			if (group)
				wf_group_leave(m, group, uncounted);
			uncounted = 0;
		}
		if (!inherits)
			leave_stack(m, stack, next ? next : wf_pick(m->proc));
		wf_give_stack(next, stack);
		wf_begin_run(m, next);
		wf_float_reset();
	}
}
