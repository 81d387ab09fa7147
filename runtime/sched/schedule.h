/* The scheduler: what an M does, on its own stack, when no task is simply next. */
#pragma once

#include "runtime/sched/proc.h"

/* Runs tasks for as long as m has a P. */
void wf_schedule(struct machine *m);

/* Queues on the caller's P whatever has become ready elsewhere, and sets the next time to do so. */
void wf_gather(struct proc *p);

/* Frees a stack that no thread is on. */
void wf_stack_release(struct proc *p, struct stack *stack);
