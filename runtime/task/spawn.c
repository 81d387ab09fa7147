/* Starting tasks. */
#include <stdlib.h>
#include <string.h>

#include "base/options.h"
#include "runtime/debug/leaks.h"
#include "runtime/life/phase.h"
#include "runtime/life/place.h"
#include "runtime/sched/switch.h"
#include "runtime/task/group.h"

enum {
	IDS_AT_A_TIME = 1024,
};

/* Where a task comes from, and what it does. */
struct errand {
	weft_fn *fn;
	void *arg;
	weft_group *group;
	const void *origin;
};

HOT_INLINE uint64_t take_id(struct proc *p)
{
	if (unlikely(p->last_id == p->id_limit)) {
		p->last_id = atomic_fetch_add(&wf_rt.last_id, IDS_AT_A_TIME);
		p->id_limit = p->last_id + IDS_AT_A_TIME;
	}
	return ++p->last_id;
}

/* A free G has no name, stack or timer, and its waiter cannot be claimed. */
HOT_INLINE void fill(struct task *g, struct errand errand, uint16_t node)
{
	g->fn = errand.fn;
	g->arg = errand.arg;
	g->group = errand.group;
	g->origin = errand.origin;
	g->route = g->node = node;
	g->flags = g->placement = g->stack_class = 0;
	g->shields = 0;
	POKE(g->sections, 0);
}

HOT_INLINE void launch(struct machine *m, struct task *g)
{
	if (likely(m)) {
		g->id = take_id(m->proc);
		BUMP(m->proc->counters.started, 1);
	} else {
		g->id = atomic_fetch_add(&wf_rt.last_id, 1) + 1;
		atomic_fetch_add(&wf_rt.started_outside, 1);
	}
	wf_sanitize_release(g, ORDER_OBJECT);

	bool runs = true;

	if (g->group)
		runs = wf_group_join(m, g);
	else
		wf_task_move(g, TASK_FREE, TASK_RUNNABLE);
	if (wf_sanitizing())
		wf_leaks_new_task(g);
	if (likely(runs))
		wf_ready(m, g);
}

static int choose_node(const struct machine *m, const weft_task_options *options,
		       struct node **node)
{
	if (options->placement == WEFT_NODE_ANY) {
		*node = m ? m->proc->node : wf_node_here();
		return 0;
	}
	*node = wf_node_by_id(options->node);
	if (options->placement == WEFT_NODE_STRICT)
		return *node && PEEK((*node)->proc_count) ? 0 : -ENODEV;
	if (!*node)
		*node = wf_node_nearest(options->node);
	return *node ? 0 : -ENODEV;
}

static int start_with(struct machine *m, struct errand errand, const weft_task_options *options,
		      char *name)
{
	uint8_t stack_class = wf_stack_class(options->stack_size, wf_rt.config.stack_size);
	struct node *node;
	int error = choose_node(m, options, &node);

	if (error)
		return error;

	struct task *g = m && node == m->proc->node ? wf_task_cache_take(&m->proc->free_tasks, node)
						    : wf_task_pool_take(node);

	if (!g)
		return -ENOMEM;
	if (stack_class && !wf_stack_promise(&node->stacks[stack_class], 1)) {
		wf_task_pool_give(g);
		return -ENOMEM;
	}
	fill(g, errand, (uint16_t)node->index);
	g->name = name;
	g->placement = (uint8_t)options->placement;
	g->stack_class = stack_class;
	launch(m, g);
	return 0;
}

static __attribute__((noinline)) int go_with(struct errand errand, const weft_task_options *options)
{
	if (!errand.fn)
		return -EINVAL;

	char *name = options->name ? strdup(options->name) : NULL;

	if (options->name && !name)
		return -ENOMEM;

	struct machine *m = wf_enter();
	int error = -ESRCH;

	if (m) {
		error = start_with(m, errand, options, name);
	} else if (wf_visit_begin(PHASE_RUNNING)) {
		error = start_with(NULL, errand, options, name);
		wf_visit_end();
	}
	wf_leave(m);
	if (error)
		free(name);
	return error;
}

HOT_INLINE int go(struct errand errand)
{
	if (unlikely(!wf_in_task() || !errand.fn))
		return go_with(errand, &(weft_task_options){0});

	struct machine *m = wf_enter();
	struct proc *p = m->proc;
	struct task *g = wf_task_cache_take(&p->free_tasks, p->node);

	if (likely(g)) {
		fill(g, errand, p->route);
		launch(m, g);
	}
	wf_leave(m);
	return g ? 0 : -ENOMEM;
}

int weft_go(weft_fn *fn, void *arg)
{
	return go((struct errand){fn, arg, NULL, __builtin_return_address(0)});
}

int weft_group_go(weft_group *group, weft_fn *fn, void *arg)
{
	return go((struct errand){fn, arg, group, __builtin_return_address(0)});
}

int weft_go_with(const weft_task_options *options, weft_fn *fn, void *arg)
{
	weft_task_options ours;

	if (wf_options_copy(&ours, sizeof ours, options, SIZE_THROUGH(weft_task_options, node)) ||
	    (unsigned)ours.placement > WEFT_NODE_STRICT ||
	    (ours.stack_size &&
	     (ours.stack_size < SMALLEST_STACK || ours.stack_size > LARGEST_STACK)))
		return -EINVAL;
	return go_with((struct errand){fn, arg, ours.group, __builtin_return_address(0)}, &ours);
}
