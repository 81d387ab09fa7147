/* The machine's nodes and CPUs, cut down to what the process may use, and where each P goes. */
#pragma once

#include "numa/mask.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct topology_node {
	int id;        /* the kernel's number */
	int memory_id; /* the nearest node whose memory may be used; -1 if there is no choice */
	int cpu_count; /* usable CPUs, which may be none */
	struct cpu_mask cpus;
};

struct topology_cpu {
	int id;
	int node;  /* index into nodes */
	int core;  /* equal for CPUs that share a core */
	int cache; /* equal for CPUs that share a last-level cache */
};

struct topology {
	/* Every node that has CPUs, usable or not, so that an index outlives a change of mask. */
	int node_count;
	struct topology_node *nodes;
	uint8_t *distances; /* node_count by node_count; 10 is local */
	/*
	 * The usable CPUs, at least one, in the order that Ps take them: P number i belongs on
	 * cpus[i % cpu_count]. Every prefix is spread over the nodes in proportion to their usable
	 * CPUs, and takes whole cores before their siblings.
	 */
	int cpu_count;
	struct topology_cpu *cpus;
	struct cpu_mask allowed;
};

/* Reads the topology as seen under a thread's CPU mask. Uses malloc. Returns 0 or -ENOMEM. */
int wf_topology_load(struct topology *topology, pid_t thread);
void wf_topology_free(struct topology *topology);

/* Reads a thread's CPU mask. False if the kernel will not say. */
bool wf_affinity_get(pid_t thread, struct cpu_mask *mask);
/* Confines a thread (0: the caller). Takes no lock. A refusal is ignored. */
void wf_affinity_set(pid_t thread, const struct cpu_mask *mask);

/* The tightest cgroup CPU quota, rounded up to whole CPUs, or 0 if there is none. Takes no lock. */
int wf_cpu_quota(void);

/*
 * Maps zeroed private memory, committed as it is touched, that prefers a node (-1: any). Takes no
 * lock and prints nothing; a refused policy is ignored. Returns NULL on failure. Free with
 * munmap().
 */
void *wf_map_on_node(size_t size, int memory_id);
