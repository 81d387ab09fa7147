/* The runtime's nodes, and its view of the machine. */
#pragma once

#include "runtime/sched/proc.h"

/* Makes the nodes, with no Ps yet. Returns 0 or -ENOMEM. */
int wf_nodes_make(void);
void wf_nodes_free(void);

/* Only the keeper may use the answer, or call the next two. */
const struct topology *wf_topology(void);
bool wf_topology_is_stale(void);
/* Takes a new topology, and leaves the old one in its place. */
void wf_topology_swap(struct topology *topology);

/* The rest are for a task or a visitor. NULL if the kernel has no such node with CPUs. */
struct node *wf_node_by_id(int id);
/* NULL if there is no such node at all. */
struct node *wf_node_nearest(int id);
/* The node that a plain thread is running on. */
struct node *wf_node_here(void);

/* Confines the calling thread to the node with that index, unless pinning is off. */
void wf_confine_to_node(int index);
