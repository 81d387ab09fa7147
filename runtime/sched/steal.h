/* Taking work from other Ps, when that pays. */
#pragma once

#include "runtime/sched/proc.h"

/*
 * Searches for a while. True if the scheduler should look at its own queues again, or has given
 * its P to a thread. Otherwise *nap_ns is how soon to search again, or 0 to sleep until woken.
 */
bool wf_steal(struct machine *m, int64_t *nap_ns);

/* Has p leave alone, for a while, the work that other Ps have in hand. */
void wf_stand_back(struct proc *p);

/* Whether any P but the caller's is at work. */
bool wf_others_at_work(const struct proc *p);
