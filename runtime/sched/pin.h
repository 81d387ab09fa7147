/* Confining threads to the CPUs of their Ps. */
#pragma once

#include "runtime/sched/proc.h"

/* Reads the CPU mask of the thread that started the runtime. False if that cannot be had. */
bool wf_starter_mask(struct cpu_mask *mask);

/* Confines m to p's CPUs. Any thread; takes no lock. */
void wf_pin(struct machine *m, const struct proc *p);

/* Confines a thread (0: the caller) to those of the CPUs that the process may still use. */
void wf_confine(pid_t thread, const struct cpu_mask *cpus);

/* Bracket the making of a thread or process by a task, which must not inherit the task's pinning.
 */
void wf_affinity_widen(void);
void wf_affinity_restore(void);
