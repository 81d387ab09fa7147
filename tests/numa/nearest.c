/* Which node helps which, with every P either held by the test or asleep. */
#include "tests/numa/where.h"

#include <stdatomic.h>
#include <unistd.h>

/* Far longer than a search, or than the delay before another node may steal. */
#define SETTLING_US 20000

TestSuite(nearest, .init = need_several_nodes);

/* Tasks that each keep one P until they are let go. */
static struct holders {
	atomic_int holding;
	atomic_int wanted; /* lowering it lets the latest comers go */
} holders[MOST_NODES];

static int hold(void *arg)
{
	struct holders *ours = arg;
	int rank = atomic_fetch_add(&ours->holding, 1);

	while (rank < atomic_load(&ours->wanted))
		give_host_a_turn();
	return 0;
}

static void occupy(weft_group *group, int node)
{
	holders[node] = (struct holders){.wanted = weft_node_procs(node)};
	for (int i = 0; i < weft_node_procs(node); i++)
		start_on(group, node, WEFT_NODE_STRICT, hold, &holders[node]);
	while (atomic_load(&holders[node].holding) < weft_node_procs(node))
		give_host_a_turn();
}

static void release_all(weft_group *group)
{
	for (int node = 0; node < MOST_NODES; node++)
		atomic_store(&holders[node].wanted, 0);
	finish(group);
}

static bool is_nearest(int node, int chosen)
{
	int nodes[MOST_NODES], count = nodes_with_procs(nodes);

	CHECK(chosen != node);
	for (int i = 0; i < count; i++)
		if (nodes[i] != node &&
		    weft_node_distance(node, nodes[i]) < weft_node_distance(node, chosen))
			return false;
	return true;
}

struct errand {
	int ran_on;
	_Atomic int64_t ran_at;
};

static int run_errand(void *arg)
{
	struct errand *errand = arg;

	errand->ran_on = running_node();
	errand->ran_at = weft_now();
	return 0;
}

/* The test's own thread directs these, so it takes no P. */
static int start_runtime(int nodes[MOST_NODES])
{
	CHECK_EQ(weft_start(&(weft_config){.size = sizeof(weft_config), .flags = WEFT_NO_SYSMON}),
		 0);
	return nodes_with_procs(nodes);
}

/* Fills a node, gives it one task more, and returns the node that ran that. */
static int helper_of(int node)
{
	weft_group *group = weft_group_new(0);
	struct errand errand = {0};

	occupy(group, node);
	usleep(SETTLING_US);

	int64_t queued_at = weft_now();

	start_on(group, node, WEFT_NODE_PREFER, run_errand, &errand);
	while (!errand.ran_at)
		give_host_a_turn();
	CHECK_OP(errand.ran_at - queued_at, >=, 250 * WEFT_MICROSECOND);
	release_all(group);
	return errand.ran_on;
}

/* A far P that is still searching may come first, and an emulated one can search for long. */
Test(nearest, full_node_is_helped_by_the_nearest_and_only_after_a_delay)
{
	int nodes[MOST_NODES], count = start_runtime(nodes), trials = 5 * count, near = 0;

	for (int i = 0; i < trials; i++)
		near += is_nearest(nodes[i % count], helper_of(nodes[i % count]));
	CHECK_OP(4 * near, >=, 3 * trials);
	CHECK_EQ(weft_stop(), 0);
}

static _Atomic int first_robbed;

static int note_origin(void *node)
{
	atomic_compare_exchange_strong(&first_robbed, &(int){-1}, *(int *)node);
	return 0;
}

Test(nearest, idle_node_robs_the_nearest_first)
{
	int nodes[MOST_NODES], count = start_runtime(nodes);

	for (int thief = 0; thief < count; thief++) {
		weft_group *group = weft_group_new(0);

		first_robbed = -1;
		for (int i = 0; i < count; i++)
			occupy(group, nodes[i]);
		for (int i = 0; i < count; i++)
			if (i != thief)
				start_on(group, nodes[i], WEFT_NODE_PREFER, note_origin, &nodes[i]);
		/* Past the delay, so that every node is fair game. */
		usleep(SETTLING_US);
		atomic_fetch_sub(&holders[nodes[thief]].wanted, 1);
		while (first_robbed < 0)
			give_host_a_turn();
		CHECK(is_nearest(nodes[thief], first_robbed));
		release_all(group);
	}
	CHECK_EQ(weft_stop(), 0);
}
