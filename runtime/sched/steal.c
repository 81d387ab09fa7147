/*
 * Moving a task costs cache misses on both sides, which is more than many tasks take to run. So a
 * thief first watches its victim, and steals only if the victim is *slow* (its tasks run for
 * microseconds each, or one is running on) or has been *behind* (never emptying its queue) for as
 * long as the thief's patience. Patience grows after a steal that brought little work, and is
 * forgotten after one that brought plenty. Other nodes get a fixed, longer time to catch up, and
 * are robbed only by a thief that has searched its own node in vain and then napped.
 */
#include "runtime/sched/steal.h"

#include "base/clock.h"
#include "runtime/sched/handoff.h"
#include "runtime/sched/ready.h"

enum {
	/* About what it costs to sleep and be woken. */
	SPIN_NS = 10000,
	/* Each look pulls the victim's cache lines away from it. */
	BETWEEN_LOOKS_NS = 2000,
	SLOW_RUN_NS = 2000,
	LONGEST_SAMPLE_NS = 50000,
	LEAST_PATIENCE_NS = 4000,
	MOST_PATIENCE_NS = 1000000,
	WORTHWHILE_NS = 20000,
	REMOTE_PATIENCE_NS = 500000,
	SHORTEST_NAP_NS = 25000,
	LONGEST_NAP_NS = 100000,
	NAPS_AFTER_A_SIGHTING = 4,
};

struct raid {
	struct machine *m;
	struct proc *thief;
	int64_t now;
	bool saw_work;
};

bool wf_others_at_work(const struct proc *p)
{
	int resting = !p->search.active;

	for (int i = 0; i < wf_rt.node_count; i++) {
		uint64_t idlers = PEEK(wf_rt.nodes[i]->idlers);

		resting += IDLERS(idlers, IDLE_ONE) + IDLERS(idlers, SEARCHING_ONE);
	}
	return resting < PEEK(wf_rt.live_procs);
}

/* A busy node is always behind, so without the nap it would lose to a thief's first look. */
static int64_t remote_patience(const struct raid *raid)
{
	return raid->thief->search.nap_ns ? REMOTE_PATIENCE_NS : WEFT_FOREVER;
}

static bool is_slow(struct proc *victim, int64_t now, int64_t patience)
{
	struct sighting *seen = &victim->sighting;
	int64_t elapsed = now - PEEK(seen->tick_at);

	if (elapsed < LESSER(patience, LONGEST_SAMPLE_NS))
		return false;

	uint64_t tick = PEEK(victim->tick);
	uint64_t runs = tick - PEEK(seen->tick);

	POKE(seen->tick, tick);
	POKE(seen->tick_at, now);
	return runs <= (uint64_t)elapsed / SLOW_RUN_NS;
}

static bool is_behind(struct proc *victim, int64_t now, int64_t patience)
{
	struct sighting *seen = &victim->sighting;
	uint32_t caught_up = PEEK(victim->runq.caught_up);
	int64_t since = PEEK(seen->behind_since);

	if (since && caught_up == PEEK(seen->caught_up))
		return now - since >= patience;
	POKE(seen->caught_up, caught_up);
	POKE(seen->behind_since, now);
	return false;
}

/* Queues what may leave its node, and sends the rest back. */
static bool keep(struct raid *raid, struct node *from, struct task_list *loot)
{
	struct proc *p = raid->thief;
	struct task_list kept = {0}, strict = {0};

	for (struct task *g; from != p->node && (g = wf_task_list_pop(loot));) {
		wf_settle(p, g);
		wf_task_list_push(g->placement == WEFT_NODE_STRICT ? &strict : &kept, g);
	}
	wf_task_list_join(&kept, loot);
	wf_send_home(&strict);
	if (!kept.first)
		return false;
	if (from == p->node)
		BUMP(p->counters.local_steals, 1);
	else
		BUMP(p->counters.remote_steals, 1);
	wf_queue_list(p, &kept);
	return true;
}

static void take_from(struct proc *victim, struct task_list *loot)
{
	wf_thief_arrive(&victim->runq);
	wf_runq_take_half(&victim->runq, loot);

	struct task *next = loot->first ? NULL : wf_runq_take_next(&victim->runq);

	wf_thief_depart(&victim->runq);
	if (next)
		wf_task_list_push(loot, next);
	POKE(victim->robbed, true);
}

static bool rob_proc(struct raid *raid, struct proc *victim)
{
	bool near = victim->node == raid->thief->node;
	int64_t patience = near ? raid->thief->search.patience_ns : remote_patience(raid);
	struct task_list loot = {0};

	if (wf_runq_has_work(&victim->runq)) {
		raid->saw_work = true;
		if (!is_behind(victim, raid->now, patience) &&
		    !(near && is_slow(victim, raid->now, patience)))
			return false;
		take_from(victim, &loot);
	} else if (wf_is_solo(&victim->runq)) {
		raid->saw_work = true;
		if (is_slow(victim, raid->now, patience))
			wf_solo_break(&victim->runq);
	}
	if (!wf_runq_has_work(&victim->runq) && PEEK(victim->sighting.behind_since))
		POKE(victim->sighting.behind_since, 0);
	return keep(raid, victim->node, &loot);
}

/* Thieves start at different victims, and try those that share their cache first. */
static bool rob_procs(struct raid *raid, const struct node *node)
{
	const struct proc *p = raid->thief;
	int count = atomic_load(&node->proc_count), cache_id = PEEK(p->cache_id);

	for (int pass = 0; pass < (cache_id < 0 ? 1 : 2); pass++) {
		for (int i = 1; i <= count; i++) {
			struct proc *victim = node->procs[(p->rank + i) % count];

			if (victim != p && (PEEK(victim->cache_id) != cache_id) == pass &&
			    rob_proc(raid, victim))
				return true;
		}
	}
	return false;
}

static bool rob_queue(struct raid *raid, struct node *node, struct shared_queue *queue,
		      int64_t patience)
{
	struct task_list loot = {0};

	if (!PEEK(queue->length))
		return false;
	raid->saw_work = true;
	if (raid->now - PEEK(queue->since) >= patience)
		wf_shared_take(node, queue, wf_shared_part(node, queue), &loot);
	return keep(raid, node, &loot);
}

static bool rob_threads(struct raid *raid, struct node *node, struct thread_queue *queue)
{
	if (!PEEK(queue->roaming))
		return false;
	raid->saw_work = true;
	return raid->now - PEEK(queue->since) >= remote_patience(raid) &&
	       wf_pass_to_thread(raid->m, node, queue);
}

static bool rob_other_node(struct raid *raid, struct node *node)
{
	return !PEEK(node->idlers) &&
	       (rob_queue(raid, node, &node->inbox, remote_patience(raid)) ||
		rob_queue(raid, node, &node->overflow, remote_patience(raid)) ||
		rob_procs(raid, node) || rob_threads(raid, node, &node->returning) ||
		rob_threads(raid, node, &node->preempted));
}

static bool look_around(struct raid *raid)
{
	struct proc *p = raid->thief;
	struct node *node = p->node;

	if (rob_queue(raid, node, &node->overflow, p->search.patience_ns) || rob_procs(raid, node))
		return true;
	for (int i = 1; i < wf_rt.node_count; i++)
		if (rob_other_node(raid, node->by_distance[i]))
			return true;
	return false;
}

static void judge_last_steal(struct proc *p)
{
	struct search *search = &p->search;

	if (search->stole_at)
		search->patience_ns =
			p->now - search->stole_at < WORTHWHILE_NS ? 2 * search->patience_ns : 0;
	search->patience_ns = CLAMP(search->patience_ns, LEAST_PATIENCE_NS, MOST_PATIENCE_NS);
	search->stole_at = 0;
}

void wf_stand_back(struct proc *p)
{
	p->search.patience_ns = MOST_PATIENCE_NS;
	p->search.stole_at = 0;
	p->search.takes_overflow = false;
}

static bool has_own_business(const struct proc *p, int64_t now)
{
	return wf_node_has_callers(p->node) || PEEK(p->timers.next) <= now ||
	       PEEK(wf_rt.world_stopping);
}

/* Waits before the next look. False if the P has something better to do. */
static bool pause_raid(struct raid *raid)
{
	for (int64_t until = raid->now + BETWEEN_LOOKS_NS; raid->now < until;
	     raid->now = wf_now()) {
		if (has_own_business(raid->thief, raid->now))
			return false;
		wf_cpu_relax();
	}
	return true;
}

static int64_t next_nap(struct search *search, bool saw_work)
{
	if (saw_work)
		search->naps_left = NAPS_AFTER_A_SIGHTING;
	if (!search->naps_left)
		return 0;
	search->naps_left--;
	return CLAMP(2 * search->nap_ns, SHORTEST_NAP_NS, LONGEST_NAP_NS);
}

bool wf_steal(struct machine *m, int64_t *nap_ns)
{
	struct proc *p = m->proc;
	struct raid raid = {m, p, p->now, false};
	/* A nap has given the victims time enough to show what they are doing. */
	int64_t give_up_at = p->now + (p->search.nap_ns ? 0 : SPIN_NS);

	*nap_ns = 0;
	judge_last_steal(p);
	wf_solo_end(&p->runq);
	if (!p->search.active && !(wf_others_at_work(p) && wf_search_begin(p)))
		return false;
	while (!look_around(&raid)) {
		if (raid.now >= give_up_at || !wf_others_at_work(p)) {
			p->now = raid.now;
			*nap_ns = next_nap(&p->search, raid.saw_work);
			return false;
		}
		if (!pause_raid(&raid))
			return true;
	}
	if (wf_holder(p) == m) {
		p->search.stole_at = raid.now;
		p->search.naps_left = 0;
		p->search.takes_overflow = true;
	}
	return true;
}
