/*
 * The runtime's calls to runtime/debug. None takes a lock or changes errno.
 *
 * A switch and a readying each pay for one branch. Each thread counts down the tasks that it
 * readies, and stamps the one at zero with the time; a stamp is what sends the start of a run down
 * the slow path. A trace simply stamps every task.
 */
#pragma once

#include "runtime/sched/proc.h"

/* Set before the Ps are made. */
extern struct observing {
	bool traces;  /* $WEFT_TRACE */
	bool notices; /* $WEFT_DEBUG */
} wf_observing;

SLOW_PATH void wf_stamp(struct machine *m, struct task *g);
SLOW_PATH void wf_run_stamped(struct machine *m, struct task *g);
SLOW_PATH void wf_trace_switch(struct machine *m);
SLOW_PATH void wf_trace_parting(struct proc *p, const char *why);

/* The keeper. The first returns 0, or reports and returns -errno. */
int wf_observe_start(void);
/* No M is left, and the Ps have yet to be freed. Also after a failed start. */
void wf_observe_stop(void);
/* No task has begun a run for a whole round. Aborts on a deadlock; true if one may yet show. */
bool wf_observe_lull(void);

/* Names the plain thread that does nothing but wait for tasks, or with 0 says that none does. */
void wf_observe_awaiter(pid_t thread);

/* From the handler of the preemption signal. It waits there while a dump is being taken. */
void wf_observe_signal(const ucontext_t *interrupted);

/* sysmon: p's holder has computed through a slice. */
void wf_observe_hog(const struct proc *p);
/* sysmon: it has taken p from m, which is blocked. */
void wf_observe_blocked(struct proc *p, struct machine *m, bool announced);

/* p is about to be granted to m. */
void wf_observe_grant(struct proc *p, struct machine *m);

/* g has become runnable, and has yet to be queued. m is the caller's, or NULL. */
HOT_INLINE void wf_observe_ready(struct machine *m, struct task *g)
{
	if (unlikely(!m || --m->sampler.countdown < 0))
		wf_stamp(m, g);
}

/* g is about to take the place of m->task. */
HOT_INLINE void wf_observe_run(struct machine *m, struct task *g)
{
	if (unlikely(g->stamp))
		wf_run_stamped(m, g);
}

/* The scheduler is about to take the place of m->task. */
HOT_INLINE void wf_observe_pause(struct machine *m)
{
	if (unlikely(wf_observing.traces))
		wf_trace_switch(m);
}

/* p's task, if it has one, goes on without it. why is a literal, or NULL if it has parked. */
HOT_INLINE void wf_observe_parting(struct proc *p, const char *why)
{
	if (unlikely(wf_observing.traces))
		wf_trace_parting(p, why);
}

/* So many socket requests are about to share the ring of the caller's P. */
static inline void wf_observe_batch(struct poller *own, int requests)
{
	weft_histogram_record(&CONTAINER_OF(own, struct proc, poller)->probe.batches, requests);
}
