/*
 * What sysmon does about a P that is *stuck*, having begun no run since the last look.
 *
 * It serves the P's timers and sockets, sending the tasks that they wake to the node's inbox. If
 * the holder is blocked, it takes the P, with no signal. If the holder has computed through a slice
 * and something else wants the P, it orders the signal. And when woken tasks are waiting for a
 * hog's P, it takes that at once: the hog runs on without a P until the signal reaches it, and is
 * usually given the P back first.
 */
#include "runtime/sysmon/look.h"

#include "base/clock.h"
#include "runtime/sched/gate.h"
#include "runtime/sched/handoff.h"
#include "runtime/sched/ready.h"
#include "runtime/sysmon/preempt.h"
#include "runtime/task/blocking.h"

enum {
	/* Looks can come in quick succession, so "since the last look" means at least this. */
	STUCK_NS = 15000,
	/* A blocked thread that nobody waits for loses its P in the end, so that sysmon can doze.
	 */
	UNWANTED_NS = 10000000,
	/* The time given to the node's other Ps, or to one just freed, to take woken tasks. */
	GRACE_NS = 200000,
	/* After a queue has waited on a run this long, woken tasks overtake it for a while. */
	LONG_RUN_NS = 2000000,
	SLUGGISH_NS = 50000000,
};

/* Who is waiting for a P. */
enum demand {
	DEMAND_NONE,
	DEMAND_HOGS,
	DEMAND_ORDINARY,
	DEMAND_URGENT,
};

static void look_again_by(struct look *look, int64_t when)
{
	look->again_by = LESSER(look->again_by, when);
}

static bool has_free_procs(const struct node *node)
{
	return PEEK(node->idlers) && !PEEK(wf_rt.short_of_threads);
}

static bool has_urgent_work(const struct node *node)
{
	return !has_free_procs(node) && (wf_node_has_mail(node) || PEEK(node->returning.length));
}

static enum demand demand_for(const struct proc *p)
{
	if (has_free_procs(p->node))
		return DEMAND_NONE;
	if (has_urgent_work(p->node))
		return DEMAND_URGENT;
	if (wf_proc_has_tasks(p))
		return DEMAND_ORDINARY;
	return PEEK(p->node->preempted.length) ? DEMAND_HOGS : DEMAND_NONE;
}

static bool in_turn(const struct proc *p)
{
	return p->seen.holder && PEEK(p->turn_tick) == p->seen.tick;
}

static bool is_hog(const struct proc *p)
{
	return in_turn(p) || p->seen.ran_ns >= wf_rt.config.slice_ns;
}

static void read_cpu_clock(struct observation *seen, int64_t now, bool same_run)
{
	if (seen->cpu_ns && now - seen->cpu_at < STUCK_NS)
		return;

	int64_t cpu_ns = wf_cpu_time(seen->holder);
	int64_t used = cpu_ns - seen->cpu_ns;
	bool comparable = seen->cpu_ns && cpu_ns;

	seen->stalled = comparable && used < (now - seen->cpu_at) / 2;
	if (same_run)
		seen->ran_ns += comparable ? used : now - seen->since;
	seen->cpu_ns = cpu_ns;
	seen->cpu_at = now;
}

static void observe(struct proc *p, struct look *look)
{
	struct observation *seen = &p->seen;
	struct machine *m = wf_holder(p);
	uint64_t tick = PEEK(p->tick);
	bool same_run = tick == seen->tick && m == seen->holder;

	look->saw_activity |= m || tick != seen->tick;
	if (m != seen->holder)
		*seen = (struct observation){.holder = m, .call_since = look->now};
	seen->tick = tick;
	seen->stalled = false;
	if (!m)
		return;
	wf_call_chores(p);
	if (!same_run) {
		seen->since = look->now;
		seen->signal_at = 0;
		seen->ran_ns =
			in_turn(p) ? PEEK(m->slice_used) + look->now - PEEK(p->turn_began_at) : 0;
	}
	if (seen->calls != PEEK(m->calls)) {
		seen->calls = PEEK(m->calls);
		seen->call_since = look->now;
	}
	seen->stuck = look->now - seen->since >= STUCK_NS || in_turn(p);
	if (seen->stuck || demand_for(p))
		read_cpu_clock(seen, look->now, same_run);
	else
		seen->cpu_ns = 0;
	if (seen->ran_ns >= LONG_RUN_NS && wf_runq_length(&p->runq))
		POKE(p->sluggish_until, look->now + SLUGGISH_NS);
}

/* A P that is idle for want of a thread may have no watcher. */
static bool needs_serving(const struct proc *p)
{
	return p->seen.stuck || (!p->seen.holder && PEEK(wf_rt.short_of_threads));
}

static void serve(struct proc *p, int64_t now)
{
	struct task_list ready = {0};

	wf_poller_flush(&p->poller, NULL, &ready);
	wf_expire_timers(p, now, &ready);
	if (PEEK(p->poller.descriptors))
		wf_poller_collect(&p->poller, &ready);
	wf_send_home(&ready);
}

/* There is no use in waking for tasks that could not run yet. */
static void keep_serving(const struct proc *p, struct look *look)
{
	int64_t safe_until = PEEK(p->safe_from_urgent);

	if (!wf_needs_watching(p))
		return;
	if (in_turn(p) && look->now < safe_until && !has_free_procs(p->node)) {
		look_again_by(look, safe_until);
	} else if (!has_urgent_work(p->node)) {
		look_again_by(look, PEEK(p->timers.next));
		if (PEEK(p->poller.descriptors))
			look->watched[look->watched_count++] =
				(struct pollfd){.fd = p->poller.epoll_fd, .events = POLLIN};
	}
}

static bool revoke_from_holder(struct proc *p, bool is_running)
{
	struct machine *m = p->seen.holder;

	wf_revoke_begin(m);
	wf_revoke_fence();
	if (!wf_revoke_finish(m, p, (struct revocation){p->seen.tick, is_running, is_running}))
		return false;
	p->seen.stuck = false;
	return true;
}

static bool is_blocked(const struct proc *p, uint8_t where, int64_t now)
{
	const struct observation *seen = &p->seen;

	if (where == IN_SYSCALL)
		return now - seen->call_since >= STUCK_NS;
	return where == IN_TASK && seen->stalled &&
	       (demand_for(p) || now - seen->since >= UNWANTED_NS) && wf_is_asleep(seen->holder);
}

static bool free_if_blocked(struct proc *p, struct look *look)
{
	struct machine *m = p->seen.holder;
	uint8_t where = PEEK(m->where);
	const void *site = PEEK(m->call_site);

	if (!is_blocked(p, where, look->now) || !revoke_from_holder(p, false)) {
		look->suspicious |= where == IN_SYSCALL && demand_for(p);
		return false;
	}
	wf_observe_blocked(p, m, where == IN_SYSCALL);
	if (where == IN_SYSCALL) {
		wf_note_blocking_site(site);
		wf_hand_off(p);
	} else {
		wf_hand_off_to_hogs(p);
	}
	wf_signal_when_running(m);
	atomic_fetch_add(&wf_rt.hand_offs, 1);
	look->freed_a_proc = true;
	return true;
}

/* Has the holder give way at its next weft call, if nothing else reaches it first. */
static void ask_to_give_way(const struct proc *p)
{
	POKE(p->seen.holder->preempt_tick, p->seen.tick);
	atomic_fetch_or(&p->seen.holder->attention, ATTEND_PREEMPT);
}

static bool interrupt(struct proc *p, struct look *look)
{
	struct machine *m = p->seen.holder;
	bool has_slice_left = p->seen.ran_ns < wf_rt.config.slice_ns;

	ask_to_give_way(p);
	if (!revoke_from_holder(p, true))
		return false;
	wf_observe_parting(p, "preempted");
	POKE(m->slice_used, p->seen.ran_ns);
	p->granted_tick = 0;
	wf_seek_proc(m, has_slice_left ? SEEK_INTERRUPTED : SEEK_PREEMPTED);
	wf_hand_off(p);
	wf_signal_when_running(m);
	atomic_fetch_add(&wf_rt.preemptions, 1);
	look_again_by(look, look->now + GRACE_NS + GRACE_NS / 4);
	return true;
}

/* The signal may be blocked, or may keep landing inside the runtime. */
static void end_slice(struct proc *p, struct look *look)
{
	struct observation *seen = &p->seen;

	if (!seen->signal_at) {
		seen->signal_at = seen->ran_ns;
		ask_to_give_way(p);
		wf_signal_when_running(seen->holder);
	} else if (seen->ran_ns - seen->signal_at >= wf_rt.config.slice_ns) {
		interrupt(p, look);
	}
}

static int64_t urgent_since(const struct node *node)
{
	if (PEEK(node->inbox.length))
		return PEEK(node->inbox.since);
	return PEEK(node->pinned.length) ? PEEK(node->pinned.since) : PEEK(node->returning.since);
}

/* When a hog must give way to what is waiting. */
static int64_t end_of_turn(const struct proc *p, enum demand demand, bool all_stuck)
{
	const struct node *node = p->node;
	int64_t ordinary = in_turn(p) ? PEEK(p->safe_from_ordinary) : WEFT_FOREVER;

	if (demand != DEMAND_URGENT)
		return demand == DEMAND_ORDINARY ? ordinary : WEFT_FOREVER;

	int64_t safe_until = in_turn(p) ? PEEK(p->safe_from_urgent) : 0;
	int64_t since = urgent_since(node);
	int64_t others_had_time = all_stuck ? 0 : GREATER(since, node->interrupted_at) + GRACE_NS;

	return GREATER(safe_until, others_had_time);
}

/* Returns whether it took the P. */
static bool judge(struct proc *p, struct look *look, bool all_stuck)
{
	if (free_if_blocked(p, look))
		return true;
	if (!is_hog(p))
		return false;
	wf_observe_hog(p);

	enum demand demand = demand_for(p);
	int64_t turn_ends = end_of_turn(p, demand, all_stuck);

	if (turn_ends > look->now) {
		look_again_by(look, turn_ends);
	} else if (interrupt(p, look)) {
		p->node->interrupted_at = look->now;
		return true;
	} else {
		look->only_hogs = false; /* so as to try again soon */
	}

	int64_t slice_left = wf_rt.config.slice_ns - p->seen.ran_ns;

	if (demand && slice_left <= 0)
		end_slice(p, look);
	else if (demand)
		look_again_by(look, look->now + slice_left + GRACE_NS);
	return false;
}

static void look_at_node(struct node *node, struct look *look)
{
	bool all_stuck = true, has_hogs = false;

	FOR_EACH_PROC(p, node) {
		observe(p, look);
		all_stuck &= p->seen.stuck;
		has_hogs |= is_hog(p);
		look->only_hogs &= is_hog(p);
	}
	/* Whoever sends work after this sees it, or is seen below; pairs with wf_call_node(). */
	if (has_hogs || PEEK(node->has_hogs))
		POKE(node->has_hogs, has_hogs);
	atomic_thread_fence(memory_order_seq_cst);
	FOR_EACH_PROC(p, node)
		if (needs_serving(p))
			serve(p, look->now);
	FOR_EACH_PROC(p, node)
		if (p->seen.holder && judge(p, look, all_stuck))
			all_stuck = look->only_hogs = false;
	FOR_EACH_PROC(p, node)
		if (needs_serving(p))
			keep_serving(p, look);
}

void wf_look(struct look *look)
{
	look->now = wf_now();
	look->again_by = WEFT_FOREVER;
	look->only_hogs = true;
	for (int i = 0; i < wf_rt.node_count; i++)
		look_at_node(wf_rt.nodes[i], look);
}
