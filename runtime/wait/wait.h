/*
 * The one way to wait.
 *
 * A waiter is a task or a plain thread that is about to stop. Several parties may want to end its
 * wait: the objects it is queued on, its deadline, and a cancel. Each tries to *claim* it, exactly
 * one succeeds, and that one alone does its work on the waiter's behalf and then wakes it. So a
 * call either takes effect or fails, never both.
 *
 *	waiter                                  waker
 *	m = wf_enter();                         m = wf_enter();
 *	wf_wait_refusal(m)? then fail
 *	lock the object; cannot proceed         lock the object
 *	waiter = wf_wait_begin(m, terms);       wf_wait_claim(waiter), hand over the value
 *	queue it; unlock                        unlock
 *	wf_wait_park(&m, waiter, terms);        wf_wait_wake(m, waiter, result);
 *	wf_leave(m);                            wf_leave(m);
 *
 * m is NULL on a plain thread. Between wf_enter() and wf_leave() nothing may take a libc lock or
 * call the user's code.
 */
#pragma once

#include "runtime/sched/gate.h"

struct wait_terms {
	const char *reason; /* a literal, for dumps and traces: "chan receive" */
	const void *object; /* what is waited on, likewise */
	int64_t deadline;
	bool cancellable; /* also subject to the group's deadline */
};

/* Why a cancellable call must fail before it tries anything: -ECANCELED, -ETIMEDOUT or 0. */
int wf_wait_refusal(const struct machine *m);

/* Makes the caller claimable. It must go on to wf_wait_park() or wf_wait_abandon(). */
struct waiter *wf_wait_begin(struct machine *m, struct wait_terms terms);

/* Returns the waker's result, -ETIMEDOUT or -ECANCELED. The task may come back on another M. */
int wf_wait_park(struct machine **m, struct waiter *waiter, struct wait_terms terms);

/* Ends the caller's own wait without parking. False if it was claimed first, and so must park. */
bool wf_wait_abandon(struct machine *m, struct waiter *waiter);

bool wf_wait_claim(struct waiter *waiter);

/* Wakes a claimed waiter, which runs next on the caller's P. Hold no lock. */
void wf_wait_wake(struct machine *m, struct waiter *waiter, int result);

/* Adds a claimed task to a list, for the scheduler or wf_ready_list(), in place of waking it. */
void wf_wait_collect(struct task_list *ready, struct waiter *waiter, int result);
