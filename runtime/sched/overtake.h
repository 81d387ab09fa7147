/*
 * Letting woken tasks pass a backlog.
 *
 * A queue is first in, first out, which is fair while runs are short. But behind fifty tasks that
 * each compute through a slice, a task woken by I/O or a timer would wait half a second. So while a
 * P is *sluggish* such tasks go first. Each time they do, the first task that they passed is
 * promised the next place, and so the backlog moves however many are woken.
 */
#pragma once

#include "runtime/sched/proc.h"

/* As wf_queue_list(), for tasks that have been woken. */
void wf_queue_promptly(struct proc *p, struct task_list *tasks);

/* Brings forward those that were queued before p turned out to be sluggish. */
void wf_overtake_late(struct proc *p);
