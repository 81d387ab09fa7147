/*
 * Preemption by signal.
 *
 * The handler switches no stacks. It passes through the gate as any weft call would, so the thread
 * gives up its P and sleeps inside the handler until it is granted another. The task keeps its
 * thread, and with it its malloc cache, its locks, its thread-locals and its registers.
 *
 * The signal comes from a timer on the thread's own CPU clock. The kernel sends that on the way
 * back to user code, so it never interrupts a blocking call.
 */
#pragma once

#include "runtime/sched/proc.h"

/* Returns 0 or -errno. */
int wf_preempt_start(void);
void wf_preempt_stop(void);

/* These hold the world lock. */

/* Sends m through the gate at the first kernel tick that finds it running. */
void wf_signal_when_running(struct machine *m);
/* The same at once, which a blocking call may notice. */
void wf_signal_now(const struct machine *m);
void wf_preempt_forget(struct machine *m);

/* The CPU time that m's thread has used, or 0 if it has ended. */
int64_t wf_cpu_time(const struct machine *m);

/* Whether the kernel has m's thread asleep. True also if it will not say. */
bool wf_is_asleep(const struct machine *m);
