/* The whole machine, before it is cut down to what the process may use. */
#pragma once

#include "numa/topology.h"

#define LOCAL_DISTANCE 10

struct hardware_node {
	int id;
	struct cpu_mask cpus; /* may be empty */
};

struct hardware {
	int node_count; /* at least one, and some node has a CPU */
	struct hardware_node *nodes;
	uint8_t *distances; /* node_count by node_count */
	/* Fills in core and cache, given id and node. */
	void (*describe_cpu)(struct topology_cpu *cpu);
};

/* This machine, read once. The first call uses malloc, and returns NULL if that fails. */
const struct hardware *wf_hardware(void);

/* The CPUs that a thread may use, or the best guess if the kernel will not say. Never empty. */
void wf_allowed_cpus(pid_t thread, struct cpu_mask *allowed);

/*
 * The nodes that the calling thread's mappings may be directed to: those that have memory and are
 * in its cpuset. Empty if policies are refused, or if one was set from outside.
 */
void wf_memory_choices(struct node_mask *choices);

/* The number of the choice nearest to hardware->nodes[index], or -1 without two to choose from. */
int wf_nearest_memory(const struct hardware *hardware, int index, const struct node_mask *choices);

/* What wf_topology_load() computes, for any machine. allowed must not be empty. */
int wf_topology_build(struct topology *topology, const struct hardware *hardware,
		      const struct cpu_mask *allowed, const struct node_mask *memory_choices);
