/* What a task keeps on the heap: its name and its task-local values. */
#pragma once

#include "runtime/task/task.h"

/* Runs the destructors and frees it all. Called by the ending task, outside the runtime. */
void wf_locals_release(struct task *g);
