/*
 * Noticing that an object is too busy to be shared.
 *
 * Tasks that do next to nothing between calls on one object run slower on two Ps than on one, as
 * its cache line crosses over at every call. So the object counts its calls, and its *bounces* from
 * one P to another. When both come fast, the task on the later P *retreats* to the overflow queue
 * for the earlier to pick up. Tasks that do real work between calls never bring that about.
 */
#pragma once

#include "runtime/sched/proc.h"

/* Under the object's lock. All zeroes is a start. */
struct crowd {
	uint16_t last_proc;
	uint16_t bounces;
	uint32_t calls;
	int64_t sampled_at;
};

SLOW_PATH struct proc *wf_crowd_bounce(struct crowd *crowd, const struct proc *p);

/* Counts a call. Returns the P that the caller should retreat to, or NULL. */
HOT_INLINE struct proc *wf_crowd_note(struct crowd *crowd, const struct machine *m)
{
	crowd->calls++;
	if (likely(!m || crowd->last_proc == (uint16_t)m->proc->index))
		return NULL;
	return wf_crowd_bounce(crowd, m->proc);
}

/* Returns the M that the task is then on. Hold no lock. */
SLOW_PATH struct machine *wf_retreat(struct machine *m, struct proc *to);
