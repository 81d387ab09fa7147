/* A fence that one thread pays for on behalf of all, so that their fast paths can do without. */
#pragma once

#include <stdbool.h>

/* False if the kernel refuses. Far quicker while the process has one thread. */
bool wf_barrier_start(void);

/* Every thread of the process passes a full fence before this returns. */
void wf_barrier(void);
