/* The threads that run tasks: starting and ending them. Only the keeper calls these. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Starts one more spare M. Returns 0 or -errno. */
int wf_crew_add(void);

/* Ends the spares that have not been needed since a time. */
void wf_crew_retire(int64_t unused_since);

/* Joins the threads that have ended. Returns whether any are still on their way out. */
bool wf_crew_reap(void);

/* Ends every thread and frees every M. The Ps are stopped, and no task is left. */
void wf_crew_dismiss(void);
