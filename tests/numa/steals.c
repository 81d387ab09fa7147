/*
 * How much of the stealing crosses nodes, when tasks are free to go anywhere. A thief that knew
 * nothing of nodes would stay on its own about a third of the time in the guest.
 */
#include "tests/numa/where.h"

#include <stdatomic.h>
#include <stdio.h>

#define BACKLOG_PER_PROC 16
#define ENOUGH_STEALS 1000
#define TASK_NS (20 * WEFT_MICROSECOND)

TestSuite(steals, .init = need_several_nodes);

struct steals {
	uint64_t local;
	uint64_t remote;
};

static struct steals steals_since(struct steals before)
{
	struct steals now;

	weft_steal_counts(&now.local, &now.remote);
	return (struct steals){now.local - before.local, now.remote - before.remote};
}

static bool is_enough(struct steals steals)
{
	return steals.local + steals.remote >= ENOUGH_STEALS;
}

/* What the first node to see enough steals saw; the others then stop, which unbalances them. */
static struct steals result;
static atomic_bool counted;
static atomic_int unready;

/* Repeats a step, and counts steals from when every node has made its first. */
static int repeat_and_count(void *step)
{
	void (*take_step)(void) = *(void (**)(void))step;

	take_step();
	atomic_fetch_sub(&unready, 1);
	while (atomic_load(&unready))
		take_step();

	struct steals before = steals_since((struct steals){0}), seen = {0};

	while (!atomic_load(&counted) && !is_enough(seen = steals_since(before)))
		take_step();
	if (!atomic_exchange(&counted, true))
		result = seen;
	return 0;
}

static weft_group *everyone;

static void count_steals(const char *load, void (*step)(void))
{
	int nodes[MOST_NODES], count = nodes_with_procs(nodes);

	everyone = weft_group_new(0);
	atomic_store(&unready, count);
	for (int i = 0; i < count; i++)
		start_on(everyone, nodes[i], WEFT_NODE_STRICT, repeat_and_count, &step);
	finish(everyone);
	dprintf(2, "steals under %s: %lu local, %lu remote\n", load, result.local, result.remote);
}

static struct supply {
	atomic_int queued;
	atomic_int target;
} supplies[MOST_NODES];

/*
 * An emulated CPU stops for as long as the host pleases. Waiting for the producer keeps the load
 * balanced all the same: no node runs out of work of its own.
 */
static int consume(void *arg)
{
	struct supply *supply = arg;

	atomic_fetch_sub(&supply->queued, 1);
	spin_for(TASK_NS);
	while (!atomic_load(&counted) && atomic_load(&supply->queued) < supply->target / 2)
		give_host_a_turn();
	return 0;
}

/* Keeps its P, so the node's other Ps live by stealing. */
static void produce(void)
{
	struct supply *supply = &supplies[weft_node_current()];

	supply->target = BACKLOG_PER_PROC * weft_node_procs(weft_node_current());
	while (!atomic_load(&counted) && atomic_load(&supply->queued) < supply->target) {
		atomic_fetch_add(&supply->queued, 1);
		CHECK_EQ(weft_group_go(everyone, consume, supply), 0);
	}
	give_host_a_turn();
}

TASK_TEST(steals, nine_in_ten_are_local_under_balanced_load, .flags = WEFT_NO_SYSMON)
{
	count_steals("a steady supply", produce);
	CHECK_OP(result.local, >=, 9 * result.remote);
}

static int compute(void *unused)
{
	(void)unused;
	spin_for(TASK_NS);
	return 0;
}

static void fork_and_join(void)
{
	weft_group *group = weft_group_new(0);

	for (int i = 8 * weft_node_procs(weft_node_current()); i--;)
		CHECK_EQ(weft_group_go(group, compute, NULL), 0);
	finish(group);
}

/* At each join a node is out of work, and rightly helps the others if that lasts. */
TASK_TEST(steals, most_are_local_when_each_node_forks_and_joins)
{
	count_steals("fork and join", fork_and_join);
	CHECK_OP(result.local, >, result.remote);
}
