/* The public calls that ask about nodes or name one. */
#include "tests/numa/where.h"

#include <stdlib.h>

static int never_runs(void *unused)
{
	(void)unused;
	abort();
}

TASK_TEST(nodes, missing_node_is_refused)
{
	static const int missing[] = {-1, MOST_NODES - 1, MOST_NODES, INT32_MAX};
	int here = weft_node_current();

	CHECK_EQ(weft_node_distance(here, here), 10);
	for (size_t i = 0; i < sizeof missing / sizeof *missing; i++) {
		weft_task_options options = {.placement = WEFT_NODE_PREFER, .node = missing[i]};

		CHECK_EQ(weft_node_distance(here, missing[i]), -ENODEV);
		CHECK_EQ(weft_node_distance(missing[i], here), -ENODEV);
		CHECK_EQ(weft_node_procs(missing[i]), -ENODEV);
		CHECK_EQ(weft_node_memory(missing[i]), -ENODEV);
		CHECK(!weft_node_alloc(missing[i], 1) && errno == ENODEV);
		CHECK_EQ(weft_go_with(&options, never_runs, NULL), -ENODEV);
	}
	CHECK(!weft_node_alloc(here, 0) && errno == EINVAL);
	CHECK(!weft_node_alloc(here, SIZE_MAX) && errno == ENOMEM);
	weft_node_free(NULL, 1);
}

static int count_run(void *runs)
{
	++*(int *)runs;
	return 0;
}

TASK_TEST(nodes, node_without_procs_can_be_preferred_but_not_required, .procs = 1)
{
	int nodes[MOST_NODES], count = weft_node_list(nodes, MOST_NODES), runs = 0;

	for (int i = 0; i < count; i++) {
		weft_task_options strict = {.placement = WEFT_NODE_STRICT, .node = nodes[i]};
		weft_group *group = weft_group_new(0);

		if (!weft_node_procs(nodes[i]))
			CHECK_EQ(weft_go_with(&strict, never_runs, NULL), -ENODEV);
		start_on(group, nodes[i], WEFT_NODE_PREFER, count_run, &runs);
		finish(group);
	}
	CHECK_EQ(runs, count);
}

Test(nodes, calls_work_without_a_runtime_and_respect_the_capacity)
{
	cpu_set_t mask = mask_of(0);
	weft_cpu cpus[2] = {[1].id = -1};
	int nodes[2] = {-1, -1};
	uint64_t local = 1, remote = 1;

	CHECK_EQ(weft_node_list(nodes, 1), weft_node_list(NULL, 0));
	CHECK(nodes[0] >= 0 && nodes[1] == -1);
	CHECK_EQ(weft_cpu_list(cpus, 1), CPU_COUNT(&mask));
	CHECK(CPU_ISSET(cpus[0].id, &mask) && cpus[1].id == -1);
	CHECK_EQ(weft_node_procs(weft_node_current()), 0);
	weft_steal_counts(&local, &remote);
	weft_steal_counts(NULL, NULL);
	CHECK(!local && !remote);
}
