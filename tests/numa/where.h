/* Asking the kernel where things are, and work to ask it about. */
#pragma once

#include "tests/support/support.h"

#include <sched.h>

#define MOST_NODES 1024
/* Short, so that a little spinning is preempted. */
#define SHORT_SLICE WEFT_MILLISECOND

int running_node(void);
void check_at_home(int node);
int node_of_page(const void *address);
cpu_set_t mask_of(pid_t thread);

/* Stores the nodes that have Ps and returns how many there are. */
int nodes_with_procs(int nodes[MOST_NODES]);
/* Skips the test unless the usable CPUs lie on several nodes. */
void need_several_nodes(void);

void start_on(weft_group *group, int node, weft_placement placement, weft_fn *fn, void *arg);
/* Awaits a group, checks that no member failed, and frees it. */
void finish(weft_group *group);

/*
 * Runs several tasks for each P, which go through every way of leaving a thread or a P and call
 * check, with the node that they were started on, after each and all through their spinning.
 */
void shuffle_tasks(weft_placement placement, void (*check)(int node));

/* Keeps the runtime busy until it has this many Ps. */
void await_procs(int procs);

/*
 * A step of a busy wait that keeps the P, if there is no sysmon. It halts the emulated CPU, so that
 * the one being waited for gets a real one.
 */
void give_host_a_turn(void);
