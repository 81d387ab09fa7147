/* What the leak check of AddressSanitizer needs to be told. */
#pragma once

#include "runtime/task/task.h"

/* Bracket the time for which the runtime's memory is there to be read. */
void wf_leaks_start(void);
void wf_leaks_stop(void);

/* Bracket each switch under ASan. from is the stack of a task that will go on, or else NULL. */
void wf_leaks_switch_begin(const struct stack *from);
void wf_leaks_switch_end(void);

/* For a task that has just left its free list. */
SLOW_PATH void wf_leaks_new_task(const struct task *g);

/* In the child of a fork(). */
void wf_leaks_forked(void);
