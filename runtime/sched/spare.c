#include "runtime/sched/spare.h"

#include "base/clock.h"
#include "runtime/life/keeper.h"
#include "runtime/sched/idle.h"
#include "runtime/sched/recall.h"

enum {
	/* Running out means a burst of blocking calls, and more are likely to follow. */
	SPARES_IN_A_BURST = 8,
};

static struct {
	struct spinlock lock;
	_Atomic int count; /* written under the lock */
	_Atomic int coming;
} spares;

static struct machine *take_at(struct node *node, struct list_link *link)
{
	wf_list_remove(&node->spares, link);
	BUMP(spares.count, -1);
	return CONTAINER_OF(link, struct machine, link);
}

struct machine *wf_spare_take(struct node *node)
{
	struct machine *m = NULL;

	wf_spin_lock(&spares.lock);
	for (int i = 0; !m && i < wf_rt.node_count; i++) {
		struct node *near = node->by_distance[i];

		if (near->spares.first)
			m = take_at(near, near->spares.first);
	}
	if (!m)
		POKE(wf_rt.short_of_threads, true);
	wf_spin_unlock(&spares.lock);
	return m;
}

int wf_spare_shortfall(void)
{
	int wanted = PEEK(wf_rt.short_of_threads) ? SPARES_IN_A_BURST : SPARES_KEPT;
	int missing = wanted - atomic_load(&spares.coming) - PEEK(spares.count);
	int room = wf_rt.config.max_threads - PEEK(wf_rt.threads);

	return LESSER(missing, room);
}

void wf_spare_restock(void)
{
	if (unlikely(wf_spare_shortfall() > 0))
		wf_keeper_rouse();
}

void wf_spare_expect(int count)
{
	atomic_fetch_add(&spares.coming, count);
}

bool wf_spare_wait(struct machine *m, struct node *node, bool is_new)
{
	m->queued_at = wf_now();
	wf_spin_lock(&spares.lock);
	wf_list_prepend(&node->spares, &m->link);
	BUMP(spares.count, 1);
	if (is_new)
		wf_spare_expect(-1);

	bool awaited = PEEK(wf_rt.short_of_threads);

	if (awaited)
		POKE(wf_rt.short_of_threads, false);
	wf_spin_unlock(&spares.lock);
	if (awaited || wf_is_hungry(node))
		wf_idle_staff();
	while (!atomic_load(&m->retiring))
		if (wf_machine_sleep(m, WEFT_FOREVER))
			return true;
	return false;
}

bool wf_spare_surplus(void)
{
	return PEEK(spares.count) > SPARES_KEPT &&
	       PEEK(wf_rt.threads) > PEEK(wf_rt.live_procs) + SPARES_KEPT;
}

struct machine *wf_spare_take_stale(int64_t before)
{
	struct machine *m = NULL;

	wf_spin_lock(&spares.lock);
	for (int i = 0; !m && i < wf_rt.node_count && wf_spare_surplus(); i++) {
		struct list_link *oldest = wf_rt.nodes[i]->spares.last;

		if (oldest && CONTAINER_OF(oldest, struct machine, link)->queued_at < before)
			m = take_at(wf_rt.nodes[i], oldest);
	}
	wf_spin_unlock(&spares.lock);
	return m;
}

void wf_spare_reset(void)
{
	POKE(spares.count, 0);
	POKE(spares.coming, 0);
}
