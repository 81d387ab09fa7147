/*
 * Idle Ps, and waking them.
 *
 * The M that finds no work for a P stays on as its *watcher*: it sleeps on its futex until the P's
 * next timer, or in the P's epoll set if that has descriptors. Whoever wants the P running gives it
 * to the watcher. An M that is back from a blocking call only borrows it, and leaves the watcher
 * asleep; a watcher that wakes to find its P gone joins the spare Ms.
 *
 * Readying a task wakes a P only if none is *searching*, so there is no herd. No wake-up is lost,
 * because each side writes before it reads, with a full fence between:
 *
 *	readier                         searcher
 *	queue the task                  searching--, and idle++ if it found nothing
 *	searching == 0? then wake       work in any queue? then wake
 *
 * A searcher that saw tasks which their own P was about to run *naps*: it is idle, but will look
 * again shortly, so readiers need not pay to wake it.
 */
#pragma once

#include "runtime/sched/shared.h"

/* Sets a P of the node searching, unless one is. It prefers one near a cache. */
void wf_wake_searcher(struct node *node, int cache_id);
void wf_wake_other_node(const struct node *node);

/* Whether some Ps are idle, and none of them will look for work unasked. */
HOT_INLINE bool wf_all_asleep(uint64_t idlers)
{
	return idlers - 1 < SEARCHING_ONE - 1;
}

/* Follows the queuing of a task on p. */
HOT_INLINE void wf_call_for_help(const struct proc *p)
{
	wf_solo_fence(&p->runq);

	uint64_t idlers = PEEK(p->node->idlers);

	if (unlikely(wf_all_asleep(idlers)))
		wf_wake_searcher(p->node, PEEK(p->cache_id));
	else if (unlikely(wf_rt.node_count > 1 && !idlers))
		wf_wake_other_node(p->node);
}

/* Follows the queuing of a task or a thread on the node itself. */
void wf_call_node(struct node *node);

/* False if enough Ps are searching already. */
bool wf_search_begin(struct proc *p);
/* Called as p turns to a task or a thread: wakes another P for whatever it leaves waiting. */
void wf_search_end(struct proc *p);

/* Makes m's P idle, and watches it. Returns when m has it back, or has lost it. */
void wf_idle(struct machine *m, int64_t nap_ns);

/*
 * The rest is for a P between holders. The first three hold the node's lock, and what they return
 * is carried out after it is released.
 */
struct summons {
	struct machine *m; /* or NULL, for nothing */
	bool polls;        /* it is asleep in the P's epoll set */
};

/* Finds a thread for p: its watcher or a spare. Follow with wf_summon(). */
struct summons wf_idle_find_thread(struct proc *p);
/* Makes p idle. Follow with wf_idle_settle(). */
struct summons wf_idle_put(struct proc *p);
/* Takes an idle P, the preferred one if it can, or returns NULL. Follow with wf_idle_taken(). */
struct proc *wf_idle_take(struct node *node, struct proc *preferred);

void wf_summon(struct summons summons, struct proc *p);
void wf_idle_settle(struct summons stale_watcher, struct proc *p);
void wf_idle_taken(struct proc *p);

/* Whether p has timers or sockets, which some thread must watch while it is idle. */
static inline bool wf_needs_watching(const struct proc *p)
{
	return PEEK(p->timers.next) != WEFT_FOREVER || PEEK(p->poller.descriptors);
}

/* Makes the watcher of a P, if it has one, look again at whether it should let go. */
void wf_idle_dismiss(struct proc *p);

/* Gives spare threads to the Ps that went idle for want of one. */
void wf_idle_staff(void);

/* Wakes sysmon and the keeper if they are counting on nothing happening. */
void wf_rouse_dozers(void);

/* Whether every P is idle. */
bool wf_all_idle(void);
