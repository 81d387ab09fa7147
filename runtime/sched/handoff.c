#include "runtime/sched/handoff.h"

#include "base/clock.h"
#include "runtime/sched/gather.h"
#include "runtime/sched/ready.h"
#include "runtime/sched/recall.h"
#include "runtime/sched/spare.h"
#include "runtime/sysmon/sysmon.h"

enum {
	/* Ending a turn costs three thread switches, and this keeps them to a tenth of the time. */
	SHORTEST_TURN_NS = 200000,
	/* Work that was merely queued is in less of a hurry than work that I/O or a timer woke. */
	SHORTEST_ORDINARY_TURN_NS = 1000000,
	LONGEST_WITHOUT_CHORES_NS = 500000,
};

/* The longest that a hog waits for other work. Half of it is then safe, a third of the time. */
static int64_t hog_patience(void)
{
	return wf_rt.config.slice_ns * 2 / 5;
}

static int64_t hog_wait(const struct proc *p, int64_t queued_at, int64_t now)
{
	return now - GREATER(p->turn_ended_at, queued_at);
}

bool wf_hog_is_owed(const struct proc *p, int64_t now)
{
	const struct thread_queue *hogs = &p->node->preempted;

	if (!PEEK(hogs->length))
		return false;

	int64_t queued_at = PEEK(hogs->since);

	return hog_wait(p, queued_at, now) >= hog_patience();
}

void wf_end_turn(struct proc *p, int64_t now)
{
	if (p->in_turn)
		p->turn_ended_at = now;
	p->in_turn = false;
}

static void grant_turn(struct machine *m, struct proc *p)
{
	int64_t now = wf_now();
	int64_t waited = hog_wait(p, m->queued_at, now);
	int64_t safe_until = now + CLAMP(waited / 2, SHORTEST_TURN_NS, hog_patience() / 2);

	p->in_turn = true;
	POKE(p->turn_began_at, now);
	POKE(p->safe_from_urgent, safe_until);
	POKE(p->safe_from_ordinary,
	     now + CLAMP(waited, SHORTEST_ORDINARY_TURN_NS, wf_rt.config.slice_ns));
	POKE(p->turn_tick, PEEK(p->tick) + 1);
	if (!PEEK(p->node->has_hogs))
		POKE(p->node->has_hogs, true);
	wf_call_chores(p);
	wf_grant(m, p);
	wf_sysmon_look_by(wf_needs_watching(p) || wf_proc_has_tasks(p) ||
					  PEEK(p->node->returning.length)
				  ? safe_until
				  : now + wf_rt.config.slice_ns);
}

static void grant_to_task(struct machine *m, struct proc *p, bool is_hog)
{
	wf_search_end(p);
	if (is_hog) {
		grant_turn(m, p);
		return;
	}
	/* After this task one from the queues runs, and then the next thread has its chance. */
	p->granted_tick = PEEK(p->tick) + 1;
	POKE(p->chores_at, p->granted_tick + 1);
	wf_grant(m, p);
}

/* Each grant puts the chores off, so a P that goes from thread to thread would never do them. */
static void grant_to_queued(struct machine *m, struct proc *p, bool is_hog)
{
	if (!is_hog && p->now - p->gathered_at >= LONGEST_WITHOUT_CHORES_NS)
		wf_gather(p);
	grant_to_task(m, p, is_hog);
}

void wf_seek_proc(struct machine *m, enum seek why)
{
	const struct task *g = m->task;

	m->strict = g->placement == WEFT_NODE_STRICT;
	m->queued_at = wf_now();
	if (why == SEEK_PREEMPTED)
		POKE(m->slice_used, 0);

	struct node *node = wf_node_lock(wf_rt.nodes[g->node]);
	struct proc *p = wf_idle_take(node, m->proc);

	if (!p)
		wf_threads_put(why == SEEK_RETURNING ? &node->returning : &node->preempted, m,
			       why == SEEK_INTERRUPTED);
	wf_spin_unlock(&node->lock);
	if (p) {
		wf_idle_taken(p);
		grant_to_task(m, p, why != SEEK_RETURNING);
	} else if (why == SEEK_RETURNING) {
		wf_call_node(node);
	} else {
		atomic_thread_fence(memory_order_seq_cst);
		wf_wake_other_node(node);
	}
}

void wf_await_proc(struct machine *m)
{
	struct registers registers;

	wf_registers_save(&registers);

	struct standstill here = {registers.sp, &registers, sizeof registers, m->interrupted};

	if (m->interrupted) {
		here.sp = wf_signal_sp(m->interrupted) - RED_ZONE;
		here.registers = wf_signal_registers(m->interrupted, &here.registers_size);
	}
	/* Publishes the task's memory; pairs with the load in stands_still(). */
	atomic_store_explicit(&m->standstill, &here, memory_order_release);
	while (!wf_machine_sleep(m, WEFT_FOREVER))
		;
	POKE(m->standstill, NULL);
	wf_settle(m->proc, m->task);
}

void wf_step_aside(struct machine *m, enum seek why)
{
	struct proc *p = wf_disown(m);

	wf_observe_parting(p, why == SEEK_RETURNING ? "gave way" : "preempted");
	p->granted_tick = PEEK(p->tick);
	wf_seek_proc(m, why);
	wf_hand_off(p);
	wf_await_proc(m);
}

void wf_locked_arrive(struct machine *m)
{
	if (atomic_fetch_add(&m->arrivals, 1) % 2)
		wf_seek_proc(m, SEEK_RETURNING);
}

bool wf_pass_to_thread(struct machine *m, struct node *node, struct thread_queue *queue)
{
	struct machine *heir = wf_threads_take(node, queue, node != m->proc->node);

	if (heir)
		grant_to_queued(heir, wf_disown(m), queue == &node->preempted);
	return heir != NULL;
}

struct successor {
	struct thread_queue *queue; /* whose first thread gets the P */
	struct summons scheduler;   /* or else a thread with no task */
	bool starved;               /* tasks are left waiting for want of one */
};

static struct successor choose_successor(struct proc *p, bool hogs_first)
{
	struct node *node = p->node;
	struct thread_queue *hogs = node->preempted.machines.first ? &node->preempted : NULL;
	struct thread_queue *waiting = node->returning.machines.first ? &node->returning : hogs;

	if (hogs && hogs_first)
		return (struct successor){.queue = hogs};
	if (wf_threads_turn(p))
		return (struct successor){.queue = waiting};
	if (wf_proc_has_tasks(p) || (!waiting && !p->watcher && wf_needs_watching(p))) {
		struct summons scheduler = wf_idle_find_thread(p);

		if (scheduler.m)
			return (struct successor){.scheduler = scheduler};
		return (struct successor){.queue = waiting, .starved = wf_proc_has_tasks(p)};
	}
	return (struct successor){.queue = waiting};
}

/* The grant counts as a run, which must not use up the turn that the queued tasks are owed. */
static void pass_to_scheduler(struct summons scheduler, struct proc *p)
{
	if (p->granted_tick == PEEK(p->tick))
		p->granted_tick++;
	wf_summon(scheduler, p);
}

static void hand_off(struct proc *p, bool hogs_first)
{
	struct node *node = p->node;
	struct task_list flushed = {0};
	struct summons stale_watcher = {0};
	struct machine *heir = NULL;

	wf_observe_parting(p, NULL);
	p->now = wf_now();
	wf_end_turn(p, p->now);
	wf_poller_flush(&p->poller, wf_self() ? &p->poller : NULL, &flushed);
	wf_queue_woken(p, &flushed);
	wf_search_end(p);
	wf_spin_lock(&node->lock);
	if (PEEK(wf_rt.world_stopping)) {
		wf_proc_move(p, PROC_RUNNING, PROC_STOPPED);
		wf_spin_unlock(&node->lock);
		return;
	}

	struct successor next = choose_successor(p, hogs_first || wf_hog_is_owed(p, p->now));

	if (next.queue)
		heir = wf_threads_pop(next.queue, false);
	else if (!next.scheduler.m)
		stale_watcher = wf_idle_put(p);
	wf_spin_unlock(&node->lock);
	if (heir)
		grant_to_queued(heir, p, next.queue == &node->preempted);
	else if (next.scheduler.m)
		pass_to_scheduler(next.scheduler, p);
	else
		wf_idle_settle(stale_watcher, p);
	if (unlikely(next.starved))
		wf_starve(node);
	wf_spare_restock();
}

void wf_hand_off(struct proc *p)
{
	hand_off(p, false);
}

void wf_hand_off_to_hogs(struct proc *p)
{
	hand_off(p, true);
}
