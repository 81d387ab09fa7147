/*
 * Groups, which are also what a cancel acts on.
 *
 * Most members never wait, so a group only counts them. One that does wait lists itself first, so
 * that a cancel can find it. The count reaches zero only under the lock, which lets whoever sees
 * zero there free the group.
 *
 * Most members are started by the task that made the group, which counts them in a word of its own
 * with no atomic instruction.
 */
#pragma once

#include <weft/group.h>

#include "runtime/sched/proc.h"

/* What members read at every call. The rest of a group is private to group.c. */
struct scope {
	_Atomic bool cancelled;
	unsigned limit;
	int64_t deadline;
};

HOT_INLINE const struct scope *wf_scope(const weft_group *group)
{
	return (const struct scope *)(const void *)group;
}

/* Shields aside. */
HOT_INLINE bool wf_task_cancelled(const struct task *g)
{
	return PEEK(wf_rt.cancelled) || (g->group && PEEK(wf_scope(g->group)->cancelled));
}

/* The deadline that a task's group puts on its cancellable calls. */
HOT_INLINE int64_t wf_task_deadline(const struct task *g)
{
	return g->flags & TASK_HAS_DEADLINE && !g->shields ? wf_scope(g->group)->deadline
							   : WEFT_FOREVER;
}

/* Counts a new task in, and makes it RUNNABLE; or HELD, which returns false. */
bool wf_group_join(const struct machine *m, struct task *g);

/* Lets a cancel find the calling task. */
void wf_group_list(struct task *g);

/* Does all that the end of a member calls for, but to count it out. */
void wf_group_note_end(struct machine *m, struct task *g, int result);

HOT_INLINE bool wf_group_minds_end(const struct task *g, int result)
{
	return result < 0 || !(g->flags & TASK_UNLISTED) || wf_scope(g->group)->limit;
}

/* Counts members out. The group may be freed as soon as that is done. */
void wf_group_leave(struct machine *m, weft_group *group, uint64_t count);
