/*
 * Passing Ps between threads.
 *
 * A task that is preempted, blocked or locked keeps its thread, so it is the thread that queues,
 * on its node, and a P that goes to it. Under the node's lock a thread queues only if no P is idle,
 * and a P goes idle only if no thread is queued.
 *
 * A preempted task is a *hog* until it next parks, and runs in *turns*. Other work ends a turn
 * early, but the longer the hog has waited the longer its turn is safe, which gives hogs a share
 * of the P however much else there is to do.
 */
#pragma once

#include "runtime/sched/proc.h"

enum seek {
	SEEK_RETURNING,
	SEEK_PREEMPTED,
	SEEK_INTERRUPTED, /* a hog with some of its slice left, which goes before the others */
};

/* Gives m, which has a task and no P, an idle P or a place in a queue. Any thread. */
void wf_seek_proc(struct machine *m, enum seek why);

/* Sleeps until the caller, which has sought a P, has one. */
void wf_await_proc(struct machine *m);

/* Lets others have the caller's P, and waits for one. */
void wf_step_aside(struct machine *m, enum seek why);

/* Notes that m's locked task has parked, or was readied. */
void wf_locked_arrive(struct machine *m);

/* Finds a thread for a running P that has no holder, or makes it idle or stopped. Any thread. */
void wf_hand_off(struct proc *p);
/* The same, but hogs go first: the last holder may be blocked on a lock that one of them has. */
void wf_hand_off_to_hogs(struct proc *p);

/* Gives the scheduler's P to the first thread in one of a node's queues. False if there is none. */
bool wf_pass_to_thread(struct machine *m, struct node *node, struct thread_queue *queue);

/* Closes the turn of the hog that has just let go of p, if one has. */
void wf_end_turn(struct proc *p, int64_t now);
bool wf_hog_is_owed(const struct proc *p, int64_t now);

/* Whether a returning thread may have p. They take turns with the tasks in the queues. */
static inline bool wf_threads_turn(const struct proc *p)
{
	return PEEK(p->node->returning.length) && p->granted_tick != PEEK(p->tick);
}
