/*
 * The runtime's phase, and visits by plain threads.
 *
 * A task keeps the runtime alive by existing. A plain thread does so by *visiting*: it counts
 * itself in and then checks the phase, while a stop changes the phase and then awaits the count.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum phase {
	PHASE_RUNNING,
	PHASE_DRAINING, /* every task is cancelled */
	PHASE_CHANGING, /* starting, or past the last task */
	PHASE_FORKED,   /* this is a child process, and the runtime's threads are not in it */
	PHASE_OFF,
};

/* Returns the phase that it found, and changed only if that was from. */
enum phase wf_phase_change(enum phase from, enum phase to);

/* False, with nothing to end, if the runtime is past the latest phase given. */
bool wf_visit_begin(enum phase latest);
/* For a caller that knows of a task that cannot end yet. */
void wf_visit_extend(void);
void wf_visit_end(void);

/* Tells a stop that is in progress that the last task may have ended. */
void wf_note_lull(void);

/* Goes from DRAINING to CHANGING once there is no task and no visitor. */
void wf_await_the_end(void);

/* Never too few. The caller is a task or a visitor. */
uint64_t wf_live_tasks(void);
