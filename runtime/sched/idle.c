#include "runtime/sched/idle.h"

#include "base/clock.h"
#include "runtime/life/keeper.h"
#include "runtime/life/phase.h"
#include "runtime/sched/ready.h"
#include "runtime/sched/recall.h"
#include "runtime/sched/spare.h"
#include "runtime/sysmon/sysmon.h"

enum {
	/* Further off than this, the kernel's usual slack is too small a part to matter. */
	PUNCTUAL_WITHIN_NS = 20000000,
};

static struct proc *idle_at(struct list_link *link)
{
	return link ? CONTAINER_OF(link, struct proc, idle_link) : NULL;
}

static uint64_t idler_count(const struct proc *p)
{
	return IDLE_ONE + (p->nap_until == WEFT_FOREVER ? 0 : NAPPING_ONE);
}

static void take(struct proc *p, bool to_search)
{
	wf_list_remove(&p->node->idle, &p->idle_link);
	wf_proc_move(p, PROC_IDLE, PROC_RUNNING);
	p->search.active = to_search;
	atomic_fetch_add(&p->node->idlers, (to_search ? SEARCHING_ONE : 0) - idler_count(p));
}

/* After a change to idlers, pairs with the dozers' setting of their bits and wf_all_idle(). */
void wf_rouse_dozers(void)
{
	if (likely(!atomic_load(&wf_rt.dozing)))
		return;

	uint8_t dozing = atomic_exchange(&wf_rt.dozing, 0);

	if (dozing & DOZING_SYSMON)
		wf_sysmon_rouse();
	if (dozing & DOZING_KEEPER)
		wf_keeper_rouse();
}

bool wf_all_idle(void)
{
	int idle = 0;

	for (int i = 0; i < wf_rt.node_count; i++)
		idle += IDLERS(atomic_load(&wf_rt.nodes[i]->idlers), IDLE_ONE);
	return idle == PEEK(wf_rt.live_procs);
}

struct summons wf_idle_find_thread(struct proc *p)
{
	if (!p->watcher)
		return (struct summons){.m = wf_spare_take(p->node)};
	p->watcher_chosen = true;
	return (struct summons){p->watcher, p->watch_polls};
}

void wf_summon(struct summons summons, struct proc *p)
{
	wf_grant(summons.m, p);
	if (summons.polls && summons.m != wf_self())
		wf_poller_wake(&p->poller);
	wf_spare_restock();
	wf_rouse_dozers();
}

/* The latest to go idle has the warmest cache, and one with a watcher needs no spare. */
static struct proc *best_to_wake(const struct node *node, int cache_id)
{
	struct proc *best = NULL;
	int best_score = -1;

	for (struct proc *p = idle_at(node->idle.first); p && best_score < 3;
	     p = idle_at(p->idle_link.next)) {
		int score = (p->watcher ? 2 : 0) + (cache_id < 0 || PEEK(p->cache_id) == cache_id);

		if (score > best_score) {
			best = p;
			best_score = score;
		}
	}
	return best;
}

/* Releases the node's lock. p is idle, or NULL. Returns whether a thread was found for it. */
static bool set_searching(struct node *node, struct proc *p)
{
	struct summons summons = p ? wf_idle_find_thread(p) : (struct summons){0};

	if (summons.m)
		take(p, true);
	wf_spin_unlock(&node->lock);
	if (summons.m)
		wf_summon(summons, p);
	else if (p)
		wf_spare_restock();
	return summons.m != NULL;
}

static void wake_searcher(struct node *node, int cache_id, bool may_take_spare)
{
	wf_spin_lock(&node->lock);

	bool has_searcher = IDLERS(atomic_load(&node->idlers), SEARCHING_ONE);
	struct proc *p = has_searcher ? NULL : best_to_wake(node, cache_id);

	if (p && !p->watcher && !may_take_spare)
		p = NULL;
	if (!set_searching(node, p) && p)
		wf_starve(node);
}

void wf_wake_searcher(struct node *node, int cache_id)
{
	wake_searcher(node, cache_id, true);
}

void wf_wake_other_node(const struct node *node)
{
	for (int i = 1; i < wf_rt.node_count; i++) {
		struct node *other = node->by_distance[i];
		uint64_t idlers = atomic_load(&other->idlers);

		/* The last spare is of more use to the node that has the work. */
		if (wf_all_asleep(idlers))
			wake_searcher(other, -1, !PEEK(wf_rt.short_of_threads));
		if (idlers)
			return;
	}
}

void wf_call_node(struct node *node)
{
	atomic_thread_fence(memory_order_seq_cst);

	uint64_t idlers = PEEK(node->idlers);

	if (IDLERS(idlers, SEARCHING_ONE))
		return;
	if (idlers) {
		wf_wake_searcher(node, -1);
		return;
	}
	wf_wake_other_node(node);
	if (PEEK(node->has_hogs))
		wf_sysmon_look_by(0);
}

/* Whether a searcher of the given node could find something on another, or on its own. */
static bool has_loot(const struct node *node, const struct node *searcher)
{
	if (node != searcher && PEEK(node->idlers))
		return false;
	if (PEEK(node->overflow.length) || PEEK(node->inbox.length) ||
	    PEEK(node->returning.roaming) || PEEK(node->preempted.roaming))
		return true;
	FOR_EACH_PROC(p, node)
		if (wf_is_solo(&p->runq) || wf_runq_has_work(&p->runq))
			return true;
	return false;
}

/* The searcher's side of the handshake. Follows a read-modify-write of idlers. */
static void wake_for_leftovers(const struct proc *p)
{
	struct node *node = p->node;

	wf_fence_after_atomic();
	if (wf_node_has_callers(node)) {
		wf_call_node(node);
		return;
	}

	uint64_t idlers = PEEK(node->idlers);

	if (idlers ? !wf_all_asleep(idlers) : wf_rt.node_count == 1)
		return;
	for (int i = 0; i < wf_rt.node_count; i++) {
		if (has_loot(node->by_distance[i], node)) {
			wf_call_for_help(p);
			return;
		}
	}
}

bool wf_search_begin(struct proc *p)
{
	if (p->search.active)
		return true;

	uint64_t idlers = PEEK(p->node->idlers);

	if (2 * IDLERS(idlers, SEARCHING_ONE) >=
	    PEEK(p->node->proc_count) - IDLERS(idlers, IDLE_ONE))
		return false;
	p->search.active = true;
	atomic_fetch_add(&p->node->idlers, SEARCHING_ONE);
	return true;
}

void wf_search_end(struct proc *p)
{
	p->search.nap_ns = 0;
	if (p->search.active) {
		p->search.active = false;
		atomic_fetch_sub(&p->node->idlers, SEARCHING_ONE);
		wake_for_leftovers(p);
	} else if (wf_runq_has_work(&p->runq)) {
		wf_call_for_help(p);
	}
}

static int64_t wake_time(const struct proc *p)
{
	int64_t next_timer = PEEK(p->timers.next);

	return LESSER(next_timer, p->nap_until);
}

static struct summons put(struct proc *p, int64_t nap_until)
{
	uint64_t was_searching = p->search.active ? SEARCHING_ONE : 0;

	p->search.active = false;
	p->nap_until = nap_until;
	wf_solo_end(&p->runq);
	wf_proc_move(p, PROC_RUNNING, PROC_IDLE);
	wf_list_prepend(&p->node->idle, &p->idle_link);
	atomic_fetch_add(&p->node->idlers, idler_count(p) - was_searching);
	if (p->watcher &&
	    (wake_time(p) < p->watch_deadline || (PEEK(p->poller.descriptors) && !p->watch_polls)))
		return (struct summons){p->watcher, p->watch_polls};
	return (struct summons){0};
}

struct summons wf_idle_put(struct proc *p)
{
	return put(p, WEFT_FOREVER);
}

static void nudge(struct summons watcher, struct proc *p)
{
	if (watcher.m)
		wf_machine_nudge(watcher.m);
	if (watcher.m && watcher.polls)
		wf_poller_wake(&p->poller);
}

void wf_idle_settle(struct summons stale_watcher, struct proc *p)
{
	nudge(stale_watcher, p);
	wf_release_kept_spare(p->node);
	wake_for_leftovers(p);
	if (unlikely(PEEK(wf_rt.cancelled)))
		wf_note_lull();
}

struct proc *wf_idle_take(struct node *node, struct proc *preferred)
{
	struct proc *p = idle_at(node->idle.first);

	if (preferred && preferred->node == node && PEEK(preferred->state) == PROC_IDLE)
		p = preferred;
	if (p)
		take(p, false);
	return p;
}

void wf_idle_taken(struct proc *p)
{
	if (unlikely(wf_is_hungry(p->node)))
		wf_idle_dismiss(p);
	/* Readiers may have been counting on its nap. */
	if (p->nap_until != WEFT_FOREVER)
		wake_for_leftovers(p);
	wf_rouse_dozers();
}

void wf_idle_dismiss(struct proc *p)
{
	wf_spin_lock(&p->node->lock);

	struct summons watcher = {p->watcher, p->watch_polls};

	wf_spin_unlock(&p->node->lock);
	nudge(watcher, p);
}

/* Called with the node's lock, which it releases while it sleeps. */
static void keep_watch(struct machine *m, struct proc *p, int64_t now, struct task_list *ready)
{
	int64_t deadline = p->watch_deadline;
	bool polls = p->watch_polls;
	/* The user's own sleeps on this thread keep their slack, without which many cost double. */
	bool punctual = deadline - now < PUNCTUAL_WITHIN_NS;

	wf_spin_unlock(&p->node->lock);
	if (punctual)
		wf_be_punctual(true);
	if (!polls)
		wf_machine_sleep(m, deadline);
	else if ((PEEK(m->attention) & (ATTEND_NO_PROC | ATTEND_NUDGE)) == ATTEND_NO_PROC)
		wf_poller_sleep(&p->poller, deadline, ready);
	if (punctual)
		wf_be_punctual(false);
	if (PEEK(m->attention) & ATTEND_NUDGE)
		atomic_fetch_and(&m->attention, ~ATTEND_NUDGE);
	wf_spin_lock(&p->node->lock);
}

static void plan_watch(struct proc *p)
{
	p->watch_deadline = wake_time(p);
	if (!p->watch_polls && PEEK(p->poller.descriptors)) {
		p->watch_polls = true;
		wf_poller_expect_wake(&p->poller, true);
	}
}

/* Under the node's lock. Sleeps while p is idle with nothing due. True if m is recalled. */
static bool sleep_on(struct machine *m, struct proc *p, int64_t *now, struct task_list *ready)
{
	while (PEEK(p->state) == PROC_IDLE && !ready->first && *now < PEEK(p->timers.next)) {
		bool nap_is_over = *now >= p->nap_until;

		/* Not during a nap, or two nodes could pass a thread to and fro with no sleep. */
		if ((nap_is_over || p->nap_until == WEFT_FOREVER) && wf_answer_recall(p->node))
			return true;
		if (nap_is_over)
			break;
		plan_watch(p);
		keep_watch(m, p, *now, ready);
		*now = wf_now();
	}
	return false;
}

static void watch(struct machine *m, struct proc *p, int64_t now)
{
	struct task_list ready = {0};

	wf_spin_lock(&p->node->lock);

	bool recalled = sleep_on(m, p, &now, &ready);
	bool chosen = p->watcher_chosen, resumes = PEEK(p->state) == PROC_IDLE && !recalled;

	if (p->watch_polls)
		wf_poller_expect_wake(&p->poller, false);
	p->watcher = NULL;
	p->watcher_chosen = p->watch_polls = false;
	if (resumes) {
		take(p, p->nap_until != WEFT_FOREVER);
	} else if (recalled) {
		/* Ends its nap, on which readiers would count. */
		take(p, false);
		put(p, WEFT_FOREVER);
	}
	wf_spin_unlock(&p->node->lock);
	/* So whichever thread next joins the spares, this one or another, staffs the Ps anew. */
	if (recalled)
		atomic_store(&wf_rt.short_of_threads, true);
	if (resumes)
		wf_summon((struct summons){.m = m}, p);
	while (chosen && !wf_machine_sleep(m, WEFT_FOREVER))
		;
	if (chosen || resumes) {
		p->polled_at = p->now = now;
		wf_queue_polled(p, &ready);
	} else {
		wf_ready_list(NULL, &ready);
	}
}

void wf_idle(struct machine *m, int64_t nap_ns)
{
	struct proc *p = m->proc;
	int64_t now = p->now;
	int64_t nap_until = nap_ns ? now + nap_ns : WEFT_FOREVER;

	wf_spin_lock(&p->node->lock);
	if (PEEK(wf_rt.world_stopping) || wf_node_has_callers(p->node)) {
		wf_spin_unlock(&p->node->lock);
		return;
	}
	p->search.nap_ns = nap_ns;

	struct summons stale_watcher = put(wf_disown(m), nap_until);
	bool watches = !p->watcher;

	if (watches) {
		p->watcher = m;
		p->watch_deadline = 0; /* it has yet to plan, and needs no nudge */
	}
	wf_spin_unlock(&p->node->lock);
	wf_idle_settle(stale_watcher, p);
	if (watches)
		watch(m, p, now);
}

static struct proc *first_neglected(const struct node *node)
{
	struct proc *p = idle_at(node->idle.first);

	while (p && (p->watcher || !(wf_needs_watching(p) || wf_runq_has_work(&p->runq))))
		p = idle_at(p->idle_link.next);
	return p;
}

static void staff_node(struct node *node)
{
	const struct proc *any = wf_node_proc(node, 0);

	do
		wf_spin_lock(&node->lock);
	while (set_searching(node, first_neglected(node)));
	atomic_thread_fence(memory_order_seq_cst);
	if (any)
		wake_for_leftovers(any);
}

void wf_idle_staff(void)
{
	if (wf_feed_starved())
		for (int i = 0; i < wf_rt.node_count; i++)
			staff_node(wf_rt.nodes[i]);
	else
		atomic_store(&wf_rt.short_of_threads, true);
	/* sysmon serves the Ps that are still left unwatched. */
	wf_rouse_dozers();
	wf_spare_restock();
}
