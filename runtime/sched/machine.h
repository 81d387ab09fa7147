/* M, a thread that runs tasks. Its memory is an M for as long as the runtime runs. */
#pragma once

#include "numa/topology.h"
#include "runtime/arch/arch.h"
#include "runtime/life/thread.h"
#include "runtime/task/task.h"

/* Whose code the thread is in. Its P can be taken anywhere but in the runtime. */
enum whereabouts {
	IN_RUNTIME,
	IN_TASK,
	IN_SYSCALL,
};

/* Bits of machine.attention. The thread looks at them each time it enters the runtime. */
enum {
	ATTEND_NO_PROC = 0x01,
	ATTEND_QUEUED = 0x02,   /* someone else has asked for a P on its behalf */
	ATTEND_REVOKING = 0x04, /* its P is being taken */
	ATTEND_PREEMPT = 0x08,  /* the task should give way */
	ATTEND_SLEEPING = 0x10, /* it is, or is about to be, asleep on this word */
	ATTEND_NUDGE = 0x20,    /* it should wake although it has no P */
	ATTEND_FENCE = 0x40,    /* always set where the kernel refuses membarrier() */
};

/* What the C++ runtime keeps for each thread, and weft carries with each task. */
struct exceptions {
	void *caught;
	unsigned uncaught;
};

/* Where a task that stands still on its own thread has its stack pointer and registers. */
struct standstill {
	const void *sp;
	const void *registers;
	size_t registers_size;
	const ucontext_t *interrupted; /* if a signal stopped it */
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): laid out by who writes what
struct machine {
	/* Written by the thread. */
	alignas(CACHE_LINE) _Atomic uint8_t where;
	/* Changed by anyone, with read-modify-writes. */
	_Atomic uint32_t attention;
	/* Its P, or with ATTEND_NO_PROC its last one. Written by whoever grants it one. */
	struct proc *proc;

	/* Written by the thread. */
	struct task *task;
	int *errno_at;
	struct sampler sampler;
	struct exceptions *exceptions; /* NULL in a program without C++ */
	_Atomic uint32_t calls;        /* announced calls so far */
	_Atomic(const void *) call_site;
	int64_t released_at; /* when it gave up its P for this call, or 0 */
	_Atomic(void *) scheduler_sp;
	struct task *chosen;      /* taken from a queue, for the scheduler to run */
	struct task *yielded;     /* just left, for the scheduler to queue after the chores */
	struct stack *dead_stack; /* just left, for the scheduler to free */
	const ucontext_t *interrupted;
	_Atomic(const struct standstill *) standstill;
	struct registers *call_registers;
	_Atomic bool widened;
	struct cpu_mask mask_before_widening;

	/* Under the lock of the queue that it is in. */
	struct list_link link;
	int64_t queued_at;
	bool strict;

	/* Whoever grants it a P. */
	_Atomic uint32_t pin_id;
	struct absence absence;
	/* Counts its locked task's parking and readying; the second to come asks for a P. */
	_Atomic uint32_t arrivals;
	_Atomic bool retiring;

	/* Written under the world lock. */
	_Atomic uint64_t preempt_tick; /* the run that ATTEND_PREEMPT is meant for */
	_Atomic int64_t slice_used;    /* of a slice that it is to go on with, or 0 */
	bool has_timer;
	int timer;

	struct pose pose;

	/* The keeper. */
	struct thread thread;
	struct machine *next; /* in wf_rt.machines */
	struct machine *next_unused;
	bool has_thread; /* that has yet to be joined */
};

/* The task of another thread's M. It may have changed by the time it is used. */
static inline struct task *wf_task_of(const struct machine *m)
{
	return __atomic_load_n(&m->task, __ATOMIC_RELAXED);
}

/* Sleeps until m has a P, which returns true, or until a nudge or the deadline. */
bool wf_machine_sleep(struct machine *m, int64_t deadline);
void wf_machine_nudge(struct machine *m);

/* Gives a running P that has no holder to an M that has no P, and wakes it. */
void wf_grant(struct machine *m, struct proc *p);

/* Parts the caller from its P, which it must then pass on. */
struct proc *wf_disown(struct machine *m);
