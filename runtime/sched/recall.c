#include "runtime/sched/recall.h"

#include "runtime/sched/idle.h"

/* node.hunger */
enum {
	FED,
	STARVED,
	THREAD_ON_ITS_WAY,
	SPARE_KEPT, /* it has no idle P, so the thread waits for its next hand-off */
};

static bool change_hunger(struct node *node, uint8_t from, uint8_t to)
{
	return atomic_load(&node->hunger) == from &&
	       atomic_compare_exchange_strong(&node->hunger, &from, to);
}

/* A watcher that is not asleep yet sees the change, since it looks under its node's lock. */
void wf_starve(struct node *node)
{
	if (!change_hunger(node, FED, STARVED) && !change_hunger(node, SPARE_KEPT, STARVED))
		return;
	for (int i = 0; i < wf_rt.node_count; i++)
		FOR_EACH_PROC(p, node->by_distance[i])
			wf_idle_dismiss(p);
}

bool wf_is_hungry(const struct node *node)
{
	return atomic_load(&node->hunger) != FED;
}

bool wf_answer_recall(const struct node *own)
{
	for (int i = 1; i < wf_rt.node_count; i++)
		if (change_hunger(own->by_distance[i], STARVED, THREAD_ON_ITS_WAY))
			return true;
	return false;
}

/* Those that were answered go first, or the node that the watcher left could take it back. */
bool wf_feed_starved(void)
{
	bool at_limit = PEEK(wf_rt.threads) >= wf_rt.config.max_threads, kept = false;

	for (uint8_t hunger = THREAD_ON_ITS_WAY; hunger != FED; hunger--) {
		for (int i = 0; i < wf_rt.node_count; i++) {
			struct node *node = wf_rt.nodes[i];
			bool keeps = at_limit && hunger == THREAD_ON_ITS_WAY && !PEEK(node->idlers);

			if (!change_hunger(node, hunger, keeps ? SPARE_KEPT : FED))
				continue;
			kept |= keeps;
			wf_wake_searcher(node, -1);
		}
	}
	return !kept;
}

void wf_release_kept_spare(struct node *node)
{
	if (likely(!change_hunger(node, SPARE_KEPT, FED)))
		return;
	atomic_store(&wf_rt.short_of_threads, false);
	wf_idle_staff();
}
