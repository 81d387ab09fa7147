/* The scheduler: what an M does, on its own stack, when no task is simply next. */
#pragma once

#include "runtime/sched/proc.h"

/* Runs tasks for as long as m has a P. */
void wf_schedule(struct machine *m);
