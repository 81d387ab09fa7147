/*
 * Recalling watchers when threads run short.
 *
 * A watcher sleeps on one P, and no other P can have its thread. A node with an idle P is not
 * robbed either. So a node that has work and finds no thread is *starved*, and recalls the watchers
 * whose Ps are lent out, and one more from another node. They join the spares, which go to starved
 * nodes before they go to Ps that only need watching. sysmon watches those meanwhile.
 */
#pragma once

#include "runtime/sched/proc.h"

/* Follows a failure to find a thread for the node's work. Hold no node's lock. */
void wf_starve(struct node *node);

/* Whether a watcher should not be left asleep on a P of this node that has been lent out. */
bool wf_is_hungry(const struct node *node);

/* Under the lock of the watcher's own node. If true, it must join the spares. */
bool wf_answer_recall(const struct node *own);

/* Gives spares to the starved nodes. False if any that are left must be kept for one. */
bool wf_feed_starved(void);

/* Follows a P's going idle, which shows that its node needs no spare to be kept. Hold no lock. */
void wf_release_kept_spare(struct node *node);
