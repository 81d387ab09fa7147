/*
 * NUMA nodes and CPU limits. Nodes and CPUs go by the kernel's numbers, which can be sparse. To
 * start a task on a node, use weft_go_with().
 */
#ifndef WEFT_NUMA_H
#define WEFT_NUMA_H

#include <weft/base.h>

WEFT_BEGIN_DECLS

/** A CPU that the process may use. */
typedef struct weft_cpu {
	int id;
	int node;
	int core;  /* equal for CPUs that share a core */
	int cache; /* equal for CPUs that share a last-level cache */
} weft_cpu;

/**
 * Stores the numbers of up to capacity nodes, in rising order, including nodes without CPUs or
 * without memory. A machine without NUMA has the one node 0. Any thread; never parks.
 * Returns how many nodes there are, which may exceed capacity, or -ENOMEM.
 */
WEFT_API int weft_node_list(int *nodes, size_t capacity);

/**
 * Returns the firmware's relative cost of reaching one node from another, where 10 is local; or
 * -ENODEV if either does not exist. Any thread; never parks.
 */
WEFT_API int weft_node_distance(int from, int to);

/**
 * Returns the number of Ps on a node, which is 0 if no runtime is running, or -ENODEV if the node
 * does not exist. Any thread; never parks.
 */
WEFT_API int weft_node_procs(int node);

/**
 * Returns the node of the task's P, or on a plain thread the node that it is running on. Only for
 * a WEFT_NODE_STRICT task is the answer sure to last. Never parks.
 */
WEFT_API int weft_node_current(void);

/**
 * Returns the node that supplies a node's memory: itself, or the nearest whose memory the process
 * may use. Any thread; never parks. Fails with -ENODEV if the node does not exist, and with
 * -ENOTSUP where the kernel alone places memory: only one node's may be used, policies are
 * refused, or one was set from outside, as by `numactl --membind`.
 */
WEFT_API int weft_node_memory(int node);

/**
 * Maps size bytes of zeroed, page-aligned memory. Whichever thread touches a page first, it comes
 * from weft_node_memory(node), or from another node if that is full. Each call makes a mapping, so
 * use it for tables and arenas. Any thread; never parks. Returns NULL with errno set to ENODEV if
 * the node does not exist, EINVAL if size is 0, or ENOMEM.
 */
WEFT_API void *weft_node_alloc(int node, size_t size);

/**
 * Frees what weft_node_alloc() returned, given the same size. NULL is ignored. Any thread; never
 * parks.
 */
WEFT_API void weft_node_free(void *memory, size_t size);

/**
 * Stores up to capacity of the CPUs that the runtime may use, or without a runtime those of the
 * calling thread, in the order that Ps take them. With more Ps than CPUs the list is used again.
 * Any thread; never parks. Returns how many there are, which may exceed capacity, or -ENOMEM.
 */
WEFT_API int weft_cpu_list(weft_cpu *cpus, size_t capacity);

/**
 * Returns the tightest CPU quota of the process's cgroup and its parents, in CPUs, or 0 if there
 * is none. Each call reads the kernel's files. Any thread; never parks.
 */
WEFT_API double weft_cpu_quota(void);

/**
 * Stores how often, since the runtime started, a P has taken tasks from its own node and from
 * another; 0 if no runtime is running. Either pointer may be NULL. Any thread; never parks.
 */
WEFT_API void weft_steal_counts(uint64_t *local, uint64_t *remote);

WEFT_END_DECLS

#endif
