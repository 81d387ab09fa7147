/*
 * The gate between the user's code and the runtime.
 *
 * A thread's P can be taken whenever the thread is outside the runtime, so coming in has to find
 * out whether that happened. It is a handshake of two stores and two loads:
 *
 *	thread                          revoker
 *	where = IN_RUNTIME              attention |= REVOKING
 *	                                membarrier()
 *	attention? then slow path       where != IN_RUNTIME? then swap REVOKING for NO_PROC
 *
 * The revoker's membarrier() stands in for the fence that the thread leaves out, so at least one
 * sees the other. If both do, the slow path's clearing of REVOKING races with the revoker's swap,
 * and the word decides. A thread that has lost its P waits here for another, keeping its task.
 */
#pragma once

#include "runtime/sched/proc.h"

SLOW_PATH void wf_attend(struct machine *m);
SLOW_PATH _Noreturn void wf_gate_misuse(const struct machine *m);

HOT_INLINE bool wf_in_task(void)
{
	return wf_self() != NULL;
}

/* Enters the runtime. If this is false, the caller must go on to wf_pass_gate(). */
HOT_INLINE bool wf_try_gate(struct machine *m)
{
	POKE(m->where, IN_RUNTIME);
	atomic_signal_fence(memory_order_seq_cst);
	/* Sees a P that was granted meanwhile; pairs with wf_grant(). */
	return !atomic_load_explicit(&m->attention, memory_order_acquire);
}

HOT_INLINE void wf_pass_gate(struct machine *m)
{
	if (unlikely(!wf_try_gate(m)))
		wf_attend(m);
}

/* Returns the caller's M, which holds a P until wf_leave(), or NULL on a plain thread. */
HOT_INLINE struct machine *wf_enter(void)
{
	struct machine *m = wf_self();

	if (likely(m)) {
		if (unlikely(PEEK(m->where) != IN_TASK))
			wf_gate_misuse(m);
		wf_pass_gate(m);
	}
	return m;
}

HOT_INLINE void wf_leave(struct machine *m)
{
	/* Publishes the P; pairs with the load in wf_revoke_finish(). */
	if (likely(m))
		atomic_store_explicit(&m->where, IN_TASK, memory_order_release);
	atomic_signal_fence(memory_order_seq_cst);
}

/* The revoker's side, under the world lock. One fence serves any number of Ms. */
void wf_revoke_begin(struct machine *m);
void wf_revoke_fence(void);

struct revocation {
	uint64_t tick;       /* only during this run, or 0 for any */
	bool spare_sections; /* not from a task that has disabled preemption */
	bool will_queue;     /* the revoker asks for another P on m's behalf */
};

/* True if the caller now owns p, and must hand it off. */
bool wf_revoke_finish(struct machine *m, struct proc *p, struct revocation terms);
