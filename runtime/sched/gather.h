/*
 * Bringing work to a P's own queue from its timers, its sockets and its node. The caller holds the
 * P, and owes a wf_search_end().
 */
#pragma once

#include "runtime/sched/proc.h"

/* For a busy P: takes a fair part of each, and sets the next time to do so. */
void wf_gather(struct proc *p);

/* For a P with an empty queue. Each returns whether it has tasks now. */
bool wf_found_timers_or_replies(struct proc *p);
bool wf_found_shared(struct proc *p);
bool wf_found_polled(struct proc *p);
