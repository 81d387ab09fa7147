/*
 * A still copy of the process, in which to read the tasks' stacks.
 *
 * The program may be wedged with any lock held, and its tasks may be running. So the process is
 * forked with a bare system call, which takes no lock, and the child does the reading and writing.
 * There nothing moves, a damaged stack can harm nobody, and the memory that names need is freed.
 *
 * The child has every parked task's registers, and those of each thread that waits for a P. The
 * other threads that have tasks are made to *pose* first. One that is computing gets the preemption
 * signal, and waits in the handler until the fork is over. One that is blocked is left alone, as a
 * signal would cut its call short: /proc gives its stack pointer and program counter.
 */
#pragma once

#include <stdbool.h>
#include <ucontext.h>

#include "runtime/debug/output.h"

struct snapshot {
	int fd;
	/* Returns 0 or -errno. It runs on a large stack, with every signal blocked. */
	int (*print)(const struct snapshot *snapshot, struct output *out);
	const void *arg;
	const ucontext_t *interrupted; /* if the caller is a signal handler */
	bool is_still;                 /* every task is parked, and will stay so */

	/* For print. If the fork was refused it runs in the live process, and this says why. */
	int refusal;
	int64_t taken_at;
	uint32_t sitting; /* which poses are its own */
};

/* Any thread, also in a signal handler. Returns print's result, -ESRCH or -ENOMEM. */
int wf_snapshot(struct snapshot *snapshot);
