#include "runtime/sched/gather.h"

#include "base/clock.h"
#include "runtime/sched/handoff.h"
#include "runtime/sched/overtake.h"
#include "runtime/sched/ready.h"
#include "runtime/sched/steal.h"

enum {
	/* Runs between chores. sysmon also calls for them, so long runs cannot delay them. */
	CHORES_EVERY = 64,
	/* How often a busy P polls: with room for more tasks; without; and while it is swamped. */
	POLL_EVERY_NS = 100000,
	POLL_AT_LEAST_EVERY_NS = 1000000,
	POLL_SWAMPED_NS = 10000000,
	/* It is swamped until the last poll's tasks have had time for so many runs each. */
	RUNS_PER_EVENT = 8,
	OVERFLOW_PER_CHORES = CHORES_EVERY / 2,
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

static void take_part(struct proc *p, struct shared_queue *queue, struct task_list *taken)
{
	wf_shared_take(p->node, queue, wf_shared_part(p->node, queue), taken);
}

static void take_mail(struct proc *p)
{
	struct task_list taken = {0};

	if (!wf_node_has_mail(p->node))
		return;
	take_part(p, &p->node->inbox, &taken);
	take_part(p, &p->node->pinned, &taken);
	wf_queue_promptly(p, &taken);
}

/*
 * New tasks are taken newest first, so that a tree of them is walked in depth: fewer exist at once,
 * and those are in the cache. The chores take the oldest, so none waits for ever.
 */
static void take_overflow(struct proc *p)
{
	struct task_list taken = {0};

	if (!wf_shared_take_newest(p->node, &p->node->overflow, &taken))
		take_part(p, &p->node->overflow, &taken);
	wf_queue_list(p, &taken);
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
	wf_rouse_dozers();
	wf_overtake_late(p);
	take_mail(p);
	if (p->now - p->polled_at >= poll_interval(p))
		take_polled(p);
	take_some_overflow(p);
}

bool wf_found_timers_or_replies(struct proc *p)
{
	take_timers_and_replies(p);
	return wf_runq_has_work(&p->runq);
}

bool wf_found_shared(struct proc *p)
{
	take_mail(p);
	if (!PEEK(p->node->overflow.length))
		p->search.takes_overflow = false;
	else if (p->search.takes_overflow || !wf_others_at_work(p))
		take_overflow(p);
	return wf_runq_has_work(&p->runq);
}

/* With nothing to steal and no hog to run, the next step is to sleep in the epoll set anyway. */
bool wf_found_polled(struct proc *p)
{
	if (PEEK(p->poller.descriptors) &&
	    (PEEK(p->node->preempted.length) || wf_others_at_work(p)))
		take_polled(p);
	else
		p->polled_at = p->now;
	return wf_runq_has_work(&p->runq);
}
