/*
 * Recording a trace.
 *
 * Events go into a few rings of fixed size, which the reporter empties. A writer claims a slot by
 * moving the tail, fills it, and then sets its number. It never waits: with the ring full, the
 * event is counted and dropped. Each event makes sense alone, so a loss only leaves a gap.
 */
#pragma once

#include "runtime/sched/proc.h"

struct wake {
	uint64_t task;
	int64_t at;
	uint64_t waker;     /* a task, or 0 */
	const char *source; /* if it was no task */
	const char *verb;
};

struct event {
	bool is_run;
	int proc; /* -1 for a wake by no task */
	union {
		struct run run;
		struct wake wake;
	};
};

/* False if out of memory. */
bool wf_trace_start(void);
void wf_trace_stop(void);

/* One thread at a time. Returns how many events were dropped since the last call. */
uint64_t wf_trace_drain(void (*take)(const struct event *event));

/* The caller, whose M is m or NULL, has readied g. */
void wf_trace_ready(const struct machine *m, const struct task *g, int64_t now);
/* g takes the place of m->task. */
void wf_trace_run(struct machine *m, struct task *g, int64_t ready_at, int64_t now);
/* m's task, which has kept its thread, gets p. */
void wf_trace_resume(struct proc *p, struct machine *m, int64_t ready_at, int64_t now);
