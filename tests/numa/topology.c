/* Placement on made-up machines. */
#include "numa/hardware.h"
#include "tests/support/support.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#define MOST_NODES 32
#define MOST_CPUS 1024
#define CORES_PER_CACHE 4

static struct hardware_node nodes[MOST_NODES];
static uint8_t distances[MOST_NODES * MOST_NODES];
static int core_of[MOST_CPUS];
static struct cpu_mask allowed;
static struct node_mask memory;
static struct topology topology;

static void describe_cpu(struct topology_cpu *cpu)
{
	cpu->core = core_of[cpu->id];
	cpu->cache = cpu->node * MOST_CPUS + cpu->core / CORES_PER_CACHE;
}

static struct hardware hardware = {
	.nodes = nodes, .distances = distances, .describe_cpu = describe_cpu};

static int distance_between(int a, int b)
{
	return LOCAL_DISTANCE + 2 * abs(a - b);
}

/* Nodes in a row, all allowed and with memory. Siblings are numbered far apart, as on x86. */
static void make_machine(int count, const int *ids, const int *cores, int threads)
{
	int cpu = 0;

	memset(nodes, 0, sizeof nodes);
	allowed = (struct cpu_mask){0};
	memory = (struct node_mask){0};
	hardware.node_count = count;
	for (int thread = 0; thread < threads; thread++)
		for (int node = 0, core = 0; node < count; node++)
			for (int i = 0; i < cores[node]; i++, cpu++) {
				core_of[cpu] = core++;
				MASK_ADD(&nodes[node].cpus, cpu);
				MASK_ADD(&allowed, cpu);
			}
	for (int node = 0; node < count; node++) {
		nodes[node].id = ids[node];
		MASK_ADD(&memory, ids[node]);
		for (int to = 0; to < count; to++)
			distances[node * count + to] =
				(uint8_t)distance_between(ids[node], ids[to]);
	}
}

static const struct cpu_mask *cpus_of(int id)
{
	int i = 0;

	while (nodes[i].id != id)
		CHECK(++i < hardware.node_count);
	return &nodes[i].cpus;
}

static void check_nodes(void)
{
	int count = topology.node_count, cpus = 0;

	for (int i = 0; i < count; i++) {
		const struct topology_node *node = &topology.nodes[i];
		const struct cpu_mask *all = cpus_of(node->id);

		CHECK(MASK_COUNT(all));
		for (size_t word = 0; word < MAX_CPUS / MASK_WORD_BITS; word++)
			CHECK(node->cpus.bits[word] == (all->bits[word] & allowed.bits[word]));
		CHECK_EQ(node->cpu_count, MASK_COUNT(&node->cpus));
		cpus += node->cpu_count;
		for (int to = 0; to < count; to++)
			CHECK_EQ(topology.distances[i * count + to],
				 distance_between(node->id, topology.nodes[to].id));
	}
	CHECK_EQ(cpus, MASK_COUNT(&allowed));
}

/* Each allowed CPU once; every prefix within one P of each node's share; cores before siblings. */
static void check_order(void)
{
	int taken[MOST_NODES] = {0}, last_rank[MOST_NODES] = {0}, on_core[MOST_CPUS] = {0};
	int total = topology.cpu_count;
	struct cpu_mask seen = {0};

	CHECK_EQ(total, MASK_COUNT(&allowed));
	for (int procs = 1; procs <= total; procs++) {
		const struct topology_cpu *cpu = &topology.cpus[procs - 1];

		CHECK(MASK_HAS(&topology.nodes[cpu->node].cpus, cpu->id) &&
		      !MASK_HAS(&seen, cpu->id));
		MASK_ADD(&seen, cpu->id);
		CHECK_OP(on_core[cpu->core], >=, last_rank[cpu->node]);
		last_rank[cpu->node] = on_core[cpu->core]++;
		taken[cpu->node]++;
		for (int i = 0; i < topology.node_count; i++)
			CHECK_OP(abs(taken[i] * total - procs * topology.nodes[i].cpu_count), <,
				 total);
	}
}

static void place(void)
{
	wf_topology_free(&topology);
	CHECK_EQ(wf_topology_build(&topology, &hardware, &allowed, &memory), 0);
	check_nodes();
	check_order();
}

Test(topology, random_machines_of_up_to_1024_cpus_are_shared_in_proportion)
{
	uint64_t random = test_seed();

	for (int round = rounds(300); round--;) {
		int count = 1 + (int)(next_random(&random) % MOST_NODES);
		int threads = 1 << next_random(&random) % 3, most = MOST_CPUS / threads / count;
		int ids[MOST_NODES], cores[MOST_NODES];

		for (int i = 0, id = -1; i < count; i++) {
			ids[i] = id += 1 + (int)(next_random(&random) % 3);
			cores[i] = i ? (int)(next_random(&random) % (most + 1)) : most;
		}
		make_machine(count, ids, cores, threads);
		for (size_t word = 0; round % 2 && word < MOST_CPUS / MASK_WORD_BITS; word++)
			allowed.bits[word] &= next_random(&random) | 1;
		place();
	}
}

Test(topology, machine_of_1024_cpus_fills_cores_a_cache_at_a_time)
{
	make_machine(4, (int[]){4, 5, 6, 7}, (int[]){128, 128, 128, 128}, 2);
	place();
	CHECK_EQ(topology.cpu_count, 1024);
	for (int i = 0; i < 1024; i++) {
		CHECK_EQ(topology.nodes[topology.cpus[i].node].id, 4 + i % 4);
		CHECK_EQ(topology.cpus[i].id, i / 512 * 512 + i % 4 * 128 + i % 512 / 4);
	}
}

Test(topology, node_without_cpus_gets_no_proc_but_lends_its_memory)
{
	make_machine(4, (int[]){0, 1, 3, 4}, (int[]){2, 4, 2, 0}, 1);
	memory = (struct node_mask){{1 << 0 | 1 << 1 | 1 << 4}};
	place();
	CHECK_EQ(topology.node_count, 3);
	CHECK_EQ(topology.nodes[0].memory_id, 0);
	CHECK_EQ(topology.nodes[1].memory_id, 1);
	CHECK_EQ(topology.nodes[2].id, 3);
	CHECK_EQ(topology.nodes[2].memory_id, 4);
}

Test(topology, memory_is_left_to_the_kernel_without_a_choice)
{
	make_machine(2, (int[]){0, 1}, (int[]){2, 2}, 1);
	for (unsigned long choices = 0; choices < 3; choices++) {
		memory = (struct node_mask){{choices}};
		place();
		CHECK(topology.nodes[0].memory_id == -1 && topology.nodes[1].memory_id == -1);
	}
}

Test(topology, narrower_mask_keeps_the_index_of_every_node)
{
	make_machine(3, (int[]){0, 1, 3}, (int[]){2, 4, 2}, 1);
	allowed = (struct cpu_mask){{1 << 7}};
	place();
	CHECK_EQ(topology.node_count, 3);
	CHECK_EQ(topology.cpus[0].node, 2);
}

Test(topology, this_machine_agrees_with_the_kernel)
{
	CHECK_EQ(wf_topology_load(&topology, 0), 0);
	CHECK(wf_affinity_get(0, &allowed));
	CHECK_EQ(topology.cpu_count, MASK_COUNT(&allowed));
	for (int i = 0; i < topology.cpu_count; i++) {
		struct cpu_mask one = {0};
		unsigned cpu, node;

		MASK_ADD(&one, topology.cpus[i].id);
		wf_affinity_set(0, &one);
		CHECK(!getcpu(&cpu, &node));
		CHECK_EQ(cpu, topology.cpus[i].id);
		CHECK_EQ(node, topology.nodes[topology.cpus[i].node].id);
	}
}
