/* What a snapshot shows of one task. */
#pragma once

#include "runtime/debug/snapshot.h"
#include "runtime/debug/unwind.h"
#include "runtime/sched/proc.h"

/* What tasks must share to be listed together. */
struct likeness {
	const char *state;
	const char *reason; /* NULL unless it is waiting */
	weft_fn *fn;
	const void *origin;
	bool is_elusive;
	struct calls calls;
};

/* What is its own. */
struct particulars {
	const struct task *task;
	uint64_t id;
	const void *object;
	int64_t since; /* or 0 */
	pid_t thread;  /* or 0 */
};

void wf_portray(const struct snapshot *snapshot, const struct task *g, struct likeness *likeness,
		struct particulars *particulars);

/* Such as: task 7 "flusher" */
void wf_put_task(struct output *out, uint64_t id, const char *name);
/* A line for each call, and one for where the task was started. */
void wf_put_stack(struct output *out, const struct likeness *likeness);
