#include "runtime/sched/schedule.h"

#include "base/clock.h"
#include "runtime/sched/handoff.h"
#include "runtime/sched/steal.h"
#include "runtime/sched/switch.h"
#include "runtime/stack/guard.h"

enum {
	/* Runs between chores. sysmon also calls for them at each look, so long runs cannot delay
	 * them. */
	CHORES_EVERY = 64,
	/* A busy P polls at the first rate while it has room for more tasks, and else at the
	 * second. */
	POLL_EVERY_NS = 100000,
	POLL_AT_LEAST_EVERY_NS = 1000000,
	/* Or at this one, until the last poll's tasks have had time for so many runs each. */
	POLL_SWAMPED_NS = 10000000,
	RUNS_PER_EVENT = 8,
	OVERFLOW_PER_CHORES = CHORES_EVERY / 2,
	/* Ending a solo interrupts every running thread, so one is begun no more often than this.
	 */
	PACE_SAMPLE_NS = 500000,
	/* With runs longer than this, an atomic instruction each is of no account. */
	SOLO_RUN_NS = 150,
};

static void take_timers_and_replies(struct proc *p)
{
	struct task_list ready = {0};

	p->now = wf_now();
	wf_expire_timers(p, p->now, &ready);
	wf_poller_flush(&p->poller, &p->poller, &ready);
	if (ready.first)
		wf_queue_woken(p, &ready);
}

static void take_shared(struct proc *p, struct shared_queue *queue)
{
	struct task_list taken = {0};

	if (!PEEK(queue->length))
		return;
	wf_shared_take(p->node, queue, wf_shared_part(p->node, queue), &taken);
	wf_queue_list(p, &taken);
}

static void take_mail(struct proc *p)
{
	take_shared(p, &p->node->inbox);
	take_shared(p, &p->node->pinned);
}

/* A task that has not started may start many more, so those are let in one at a time. */
static void take_some_overflow(struct proc *p)
{
	struct shared_queue *overflow = &p->node->overflow;
	struct task_list taken = {0};

	if (!PEEK(overflow->length))
		return;
	wf_spin_lock(&p->node->lock);
	for (struct task *g; taken.count < OVERFLOW_PER_CHORES && (g = wf_shared_pop(overflow));) {
		wf_task_list_push(&taken, g);
		if (!g->stack)
			break;
	}
	wf_spin_unlock(&p->node->lock);
	wf_queue_list(p, &taken);
}

static void take_polled(struct proc *p)
{
	struct task_list ready = {0};

	if (!PEEK(p->poller.descriptors))
		return;
	p->polled_at = p->now;
	wf_poller_collect(&p->poller, &ready);
	p->polled_done_tick = PEEK(p->tick) + (uint64_t)ready.count * RUNS_PER_EVENT;
	wf_queue_polled(p, &ready);
}

/*
 * Events wait in the kernel in order and at no cost. Taking them faster than they are served only
 * spills tasks, half done, to the overflow queue, where they go cold.
 */
static int64_t poll_interval(const struct proc *p)
{
	if (wf_runq_length(&p->runq) + PEEK(p->node->overflow.length) < RUNQ_SLOTS / 4)
		return POLL_EVERY_NS;
	return PEEK(p->tick) >= p->polled_done_tick ? POLL_AT_LEAST_EVERY_NS : POLL_SWAMPED_NS;
}

void wf_gather(struct proc *p)
{
	POKE(p->chores_at, PEEK(p->tick) + CHORES_EVERY);
	take_timers_and_replies(p);
	p->gathered_at = p->now;
	wf_end_turn(p, p->now);
	take_mail(p);
	if (p->now - p->polled_at >= poll_interval(p))
		take_polled(p);
	take_some_overflow(p);
}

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

/* Whether the P has just lost a slice to one task. Each that is queued may cost as much. */
static bool may_overtake(const struct proc *p)
{
	uint32_t still_to_run = p->overtake_at - PEEK(p->runq.head);

	return p->now - p->gathered_at >= wf_rt.config.slice_ns &&
	       (!still_to_run || still_to_run > RUNQ_SLOTS + 1);
}

/* Puts woken tasks first. They and one that they passed must run before it is done again. */
static void gather_ahead(struct proc *p)
{
	struct task_list backlog = {0};

	for (struct task *g; (g = wf_runq_take(&p->runq));)
		wf_task_list_push(&backlog, g);
	wf_gather(p);
	p->overtake_at = PEEK(p->runq.tail) + (wf_runq_length(&p->runq) && backlog.first);
	wf_queue_list(p, &backlog);
}

/* Returns false if the P has gone to a waiting thread. */
static bool do_chores(struct machine *m, struct task *yielded)
{
	struct proc *p = m->proc;
	struct node *node = p->node;

	if (unlikely(may_overtake(p)))
		gather_ahead(p);
	else
		wf_gather(p);
	judge_pace(p);

	/* Tasks that keep readying each other share one turn, which ends here. */
	struct task *next = wf_runq_length(&p->runq) ? wf_runq_take_next(&p->runq) : NULL;

	if (next)
		wf_queue(p, next);
	if (yielded)
		wf_queue(p, yielded);
	return !(wf_hog_is_owed(p, p->now) && wf_pass_to_thread(m, node, &node->preempted)) &&
	       !(wf_threads_turn(p) && wf_pass_to_thread(m, node, &node->returning));
}

static bool found_timers_or_replies(struct proc *p)
{
	take_timers_and_replies(p);
	return wf_runq_has_work(&p->runq);
}

static bool found_shared(struct proc *p)
{
	take_mail(p);
	if (!PEEK(p->node->overflow.length))
		p->search.takes_overflow = false;
	else if (p->search.takes_overflow || !wf_others_at_work(p))
		take_shared(p, &p->node->overflow);
	return wf_runq_has_work(&p->runq);
}

/* With nothing to steal and no hog to run, the P's next step is to sleep in its epoll set anyway.
 */
static bool found_polled(struct proc *p)
{
	if (PEEK(p->poller.descriptors) &&
	    (PEEK(p->node->preempted.length) || wf_others_at_work(p)))
		take_polled(p);
	else
		p->polled_at = p->now;
	return wf_runq_has_work(&p->runq);
}

/* Returns once the P's queue may have tasks, or m has lost the P. */
static void find_work(struct machine *m)
{
	struct proc *p = m->proc;
	struct node *node = p->node;
	int64_t nap_ns;

	if (found_timers_or_replies(p) || found_shared(p) ||
	    wf_pass_to_thread(m, node, &node->returning) || found_polled(p) ||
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

void wf_stack_release(struct proc *p, struct stack *stack)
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
			wf_stack_release(m->proc, m->dead_stack);
		m->dead_stack = NULL;
		if (unlikely(PEEK(m->retiring))) {
			wf_hand_off(wf_disown(m));
			return;
		}
	}
}
