#include "runtime/sched/schedule.h"

#include "runtime/sched/gather.h"
#include "runtime/sched/handoff.h"
#include "runtime/sched/overtake.h"
#include "runtime/sched/steal.h"
#include "runtime/sched/switch.h"
#include "runtime/stack/guard.h"

enum {
	/* Ending a solo interrupts every running thread, so they begin no more often. */
	PACE_SAMPLE_NS = 500000,
	/* With runs longer than this, an atomic instruction each is of no account. */
	SOLO_RUN_NS = 150,
};

static void judge_pace(struct proc *p)
{
	int64_t elapsed = p->now - p->paced_at;

	if (elapsed < PACE_SAMPLE_NS)
		return;

	bool fast = PEEK(p->tick) - p->paced_tick > (uint64_t)elapsed / SOLO_RUN_NS;

	if (!fast)
		wf_solo_end(&p->runq);
	else if (!PEEK(p->robbed))
		wf_solo_begin(&p->runq);
	POKE(p->robbed, false);
	p->paced_at = p->now;
	p->paced_tick = PEEK(p->tick);
}

/* Returns false if the P has gone to a waiting thread. */
static bool do_chores(struct machine *m, struct task *yielded)
{
	struct proc *p = m->proc;
	struct node *node = p->node;

	wf_gather(p);
	judge_pace(p);

	/* Tasks that keep readying each other share one turn, which ends here. */
	struct task *next = wf_runq_length(&p->runq) ? wf_runq_take_next(&p->runq) : NULL;
	struct task_list demoted = {0};

	if (next)
		wf_task_list_push(&demoted, next);
	wf_queue_promptly(p, &demoted);
	if (yielded)
		wf_queue(p, yielded);
	return !(wf_hog_is_owed(p, p->now) && wf_pass_to_thread(m, node, &node->preempted)) &&
	       !(wf_threads_turn(p) && wf_pass_to_thread(m, node, &node->returning));
}

/* Returns once the P's queue may have tasks, or m has lost the P. */
static void find_work(struct machine *m)
{
	struct proc *p = m->proc;
	struct node *node = p->node;
	int64_t nap_ns;

	if (wf_found_timers_or_replies(p) || wf_found_shared(p) ||
	    wf_pass_to_thread(m, node, &node->returning) || wf_found_polled(p) ||
	    wf_pass_to_thread(m, node, &node->preempted) || wf_steal(m, &nap_ns))
		return;
	wf_idle(m, nap_ns);
}

/* Returns NULL once m has no P. */
static struct task *find_task(struct machine *m)
{
	struct proc *p = m->proc;
	struct task *yielded = m->yielded;

	m->yielded = NULL;
	if ((yielded || wf_chores_due(p)) && !do_chores(m, yielded))
		return NULL;
	while (wf_holder(p) == m) {
		if (unlikely(PEEK(wf_rt.world_stopping))) {
			wf_hand_off(wf_disown(m));
			break;
		}

		struct task *g = wf_runq_take(&p->runq);

		if (g) {
			wf_search_end(p);
			return g;
		}
		find_work(m);
	}
	return NULL;
}

static void release_stack(struct proc *p, struct stack *stack)
{
	struct stack_pool *pool = &wf_rt.nodes[stack->node]->stacks[stack->size_class];
	struct stack_cache *cache = &p->free_stacks;

	if (pool != &p->node->stacks[0] || stack->floating) {
		wf_stack_give(pool, &stack, 1);
		return;
	}
	if (cache->count == CACHED_STACKS) {
		cache->count /= 2;
		wf_stack_give(pool, cache->stacks + cache->count, cache->count);
	}
	cache->stacks[cache->count++] = stack;
}

static struct stack *take_stack(struct proc *p, uint8_t size_class)
{
	struct stack_cache *cache = &p->free_stacks;

	if (!size_class && cache->count)
		return cache->stacks[--cache->count];
	return wf_stack_take(&p->node->stacks[size_class], size_class ? NULL : cache);
}

/* Returns NULL if there is no memory for a stack, or no mapping for its guard. */
static void *prepare(struct proc *p, struct task *g)
{
	struct stack *stack = g->stack;
	void *context;

	if (stack) {
		for (unsigned attempts = 0; !(context = wf_take_context(stack));)
			wf_backoff(&attempts);
	} else if ((stack = take_stack(p, g->stack_class))) {
		context = wf_first_context(g, stack);
	} else {
		return NULL;
	}
	if (likely(!stack->floating) || wf_guard_claim(stack))
		return context;
	POKE(stack->sp, context);
	return NULL;
}

void wf_schedule(struct machine *m)
{
	for (unsigned failures = 0;;) {
		struct task *g = m->chosen ? m->chosen : find_task(m);

		m->chosen = NULL;
		if (!g)
			return;

		void *context = prepare(m->proc, g);

		if (unlikely(!context)) {
			/* Some other task must end first. */
			m->yielded = g;
			wf_backoff(&failures);
			continue;
		}
		failures = 0;
		wf_begin_run(m, g);
		if (wf_sanitizing())
			wf_sanitize_switch(NULL, context, m);
		else
			wf_context_switch(&m->scheduler_sp, context, m);
		if (m->dead_stack)
			release_stack(m->proc, m->dead_stack);
		m->dead_stack = NULL;
		if (unlikely(PEEK(m->retiring))) {
			wf_hand_off(wf_disown(m));
			return;
		}
	}
}
