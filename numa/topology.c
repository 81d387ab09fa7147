/* Cuts the machine down to the usable CPUs, and puts those in the order that Ps take them. */
#include "numa/hardware.h"

#include <errno.h>
#include <stdlib.h>

/* A usable CPU, while the order is worked out. */
struct candidate {
	struct topology_cpu cpu;
	int sibling_rank; /* how many usable CPUs of its core come before it */
};

/* A node's run of the sorted candidates. */
struct share {
	int first;
	int taken;
};

int wf_nearest_memory(const struct hardware *hardware, int index, const struct node_mask *choices)
{
	const uint8_t *distance = &hardware->distances[index * hardware->node_count];
	int best = -1;

	if (MASK_COUNT(choices) < 2)
		return -1;
	/* Starting at the node itself lets it win a tie. */
	for (int step = 0; step < hardware->node_count; step++) {
		int i = (index + step) % hardware->node_count;

		if (MASK_HAS(choices, hardware->nodes[i].id) &&
		    (best < 0 || distance[i] < distance[best]))
			best = i;
	}
	return best < 0 ? -1 : hardware->nodes[best].id;
}

/* Keeps the nodes that have CPUs. origins receives the index that each had in the hardware. */
static void keep_nodes(struct topology *topology, const struct hardware *hardware,
		       const struct node_mask *memory_choices, int *origins)
{
	uint8_t *distance = topology->distances;
	int count = 0;

	for (int i = 0; i < hardware->node_count; i++) {
		if (!MASK_COUNT(&hardware->nodes[i].cpus))
			continue;
		topology->nodes[count].id = hardware->nodes[i].id;
		topology->nodes[count].memory_id = wf_nearest_memory(hardware, i, memory_choices);
		origins[count++] = i;
	}
	for (int from = 0; from < count; from++)
		for (int to = 0; to < count; to++)
			*distance++ = hardware->distances[origins[from] * hardware->node_count +
							  origins[to]];
	topology->node_count = count;
}

/* A CPU that came online after the hardware was read counts as the first node's. */
static int node_of(int cpu, const struct hardware *hardware, const int *origins, int count)
{
	for (int i = 0; i < count; i++)
		if (MASK_HAS(&hardware->nodes[origins[i]].cpus, cpu))
			return i;
	return 0;
}

static void find_candidates(struct topology *topology, const struct hardware *hardware,
			    const int *origins, struct candidate *candidates)
{
	for (int id = 0, count = 0; count < topology->cpu_count; id++) {
		if (!MASK_HAS(&topology->allowed, id))
			continue;

		struct topology_cpu *cpu = &candidates[count++].cpu;

		cpu->id = id;
		cpu->node = node_of(id, hardware, origins, topology->node_count);
		hardware->describe_cpu(cpu);
		MASK_ADD(&topology->nodes[cpu->node].cpus, id);
		topology->nodes[cpu->node].cpu_count++;
	}
}

static int by_core(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return a->cpu.core != b->cpu.core ? a->cpu.core - b->cpu.core : a->cpu.id - b->cpu.id;
}

/* Within a node: one CPU of every core, a cache at a time, and only then their siblings. */
static int by_preference(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	if (a->cpu.node != b->cpu.node)
		return a->cpu.node - b->cpu.node;
	if (a->sibling_rank != b->sibling_rank)
		return a->sibling_rank - b->sibling_rank;
	return a->cpu.cache != b->cpu.cache ? a->cpu.cache - b->cpu.cache : a->cpu.id - b->cpu.id;
}

static void sort_candidates(struct candidate *candidates, int count)
{
	qsort(candidates, count, sizeof *candidates, by_core);
	for (int i = 1; i < count; i++)
		if (candidates[i].cpu.core == candidates[i - 1].cpu.core)
			candidates[i].sibling_rank = candidates[i - 1].sibling_rank + 1;
	qsort(candidates, count, sizeof *candidates, by_preference);
}

/*
 * The node that gets the last of procs Ps: of those still below their exact share, the one with the
 * most CPUs for each P. This is Balinski and Young's quota method, which keeps every node within
 * one P of its share and never takes a P away as the count grows.
 */
static int next_node(const struct topology *topology, const struct share *shares, int procs)
{
	int best = 0, best_cpus = 0;

	for (int i = 0; i < topology->node_count; i++) {
		int cpus = topology->nodes[i].cpu_count, taken = shares[i].taken;

		if (taken * topology->cpu_count < procs * cpus &&
		    cpus * (shares[best].taken + 1) > best_cpus * (taken + 1)) {
			best = i;
			best_cpus = cpus;
		}
	}
	return best;
}

static void deal_cpus(struct topology *topology, const struct candidate *candidates,
		      struct share *shares)
{
	for (int i = 1; i < topology->node_count; i++)
		shares[i].first = shares[i - 1].first + topology->nodes[i - 1].cpu_count;
	for (int i = 0; i < topology->cpu_count; i++) {
		struct share *share = &shares[next_node(topology, shares, i + 1)];

		topology->cpus[i] = candidates[share->first + share->taken++].cpu;
	}
}

int wf_topology_build(struct topology *topology, const struct hardware *hardware,
		      const struct cpu_mask *allowed, const struct node_mask *memory_choices)
{
	size_t nodes = hardware->node_count, cpus = MASK_COUNT(allowed);
	struct candidate *candidates = calloc(cpus, sizeof *candidates);
	struct share *shares = calloc(nodes, sizeof *shares);
	int *origins = calloc(nodes, sizeof *origins);
	int error = 0;

	*topology = (struct topology){
		.nodes = calloc(nodes, sizeof *topology->nodes),
		.distances = calloc(nodes, nodes),
		.cpu_count = (int)cpus,
		.cpus = calloc(cpus, sizeof *topology->cpus),
		.allowed = *allowed,
	};
	if (candidates && shares && origins && topology->nodes && topology->distances &&
	    topology->cpus) {
		keep_nodes(topology, hardware, memory_choices, origins);
		find_candidates(topology, hardware, origins, candidates);
		sort_candidates(candidates, topology->cpu_count);
		deal_cpus(topology, candidates, shares);
	} else {
		wf_topology_free(topology);
		error = -ENOMEM;
	}
	free(candidates);
	free(shares);
	free(origins);
	return error;
}

int wf_topology_load(struct topology *topology, pid_t thread)
{
	const struct hardware *hardware = wf_hardware();
	struct node_mask memory_choices;
	struct cpu_mask allowed;

	if (!hardware) {
		*topology = (struct topology){0};
		return -ENOMEM;
	}
	wf_allowed_cpus(thread, &allowed);
	wf_memory_choices(&memory_choices);
	return wf_topology_build(topology, hardware, &allowed, &memory_choices);
}

void wf_topology_free(struct topology *topology)
{
	free(topology->nodes);
	free(topology->distances);
	free(topology->cpus);
	*topology = (struct topology){0};
}
