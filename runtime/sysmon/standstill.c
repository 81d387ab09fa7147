/*
 * The public stop of the world. Stopping the Ps leaves some tasks running on without one, and those
 * are then signalled into the gate, where they publish their registers and sleep.
 */
#include <weft/thread.h>
#include <weft/world.h>

#include "base/clock.h"
#include "base/futex.h"
#include "runtime/life/phase.h"
#include "runtime/sched/gate.h"
#include "runtime/sched/world.h"
#include "runtime/sysmon/preempt.h"
#include "runtime/task/blocking.h"

enum {
	/* A task in a section may be waiting for one that is stopped, so they all get to run again.
	 */
	FIRST_PATIENCE_NS = 200000,
	MOST_PATIENCE_NS = 100000000,
	RESIGNAL_EVERY = 16,
};

struct visitor {
	int (*visit)(const weft_task_roots *task, void *arg);
	void *arg;
};

/* Out of line, so that no compiler keeps the address across a change of thread. */
static __attribute__((noinline)) bool *has_stopped_world(void)
{
	static STATIC_TLS bool has;

	__asm__ volatile("" ::: "memory");
	return &has;
}

static bool stands_still(const struct machine *m)
{
	/* These see the task's memory; they pair with wf_await_proc() and leave_for_call(). */
	return atomic_load_explicit(&m->standstill, memory_order_acquire) ||
	       atomic_load_explicit(&m->where, memory_order_acquire) == IN_SYSCALL;
}

static bool in_section(const struct task *g)
{
	return PEEK(g->sections) && PEEK(g->state) == TASK_RUNNING;
}

/* False if its task is in a section that has not ended in time, or cannot end. */
static bool halt(const struct machine *m, int64_t give_up_at)
{
	const struct task *g = wf_task_of(m);

	for (unsigned attempts = 0; g && !stands_still(m); wf_backoff(&attempts)) {
		if (in_section(g) && wf_now() >= give_up_at)
			return false;
		if (attempts % RESIGNAL_EVERY == 0 && !in_section(g) && PEEK(m->where) == IN_TASK)
			wf_signal_now(m);
	}
	return !g || !in_section(g) || m == wf_self() || !PEEK(m->standstill);
}

static bool halt_all(int64_t give_up_at)
{
	for (const struct machine *m = atomic_load(&wf_rt.machines); m; m = m->next)
		if (!halt(m, give_up_at))
			return false;
	return true;
}

int weft_world_stop(void)
{
	if (*has_stopped_world())
		wf_fatal("weft_world_stop: the caller has already stopped the world");
	if (!wf_visit_begin(PHASE_DRAINING))
		return -ESRCH;
	wf_long_call_begin();
	for (int64_t patience = FIRST_PATIENCE_NS;;
	     patience = LESSER(2 * patience, MOST_PATIENCE_NS)) {
		wf_procs_stop();
		if (halt_all(wf_now() + patience))
			break;
		wf_procs_start();
		wf_nap(FIRST_PATIENCE_NS);
	}
	*has_stopped_world() = true;
	return 0;
}

void weft_world_start(void)
{
	if (!*has_stopped_world())
		wf_fatal("weft_world_start: the caller has not stopped the world");
	*has_stopped_world() = false;
	wf_procs_start();
	weft_syscall_exit();
	wf_visit_end();
}

static int report(const struct visitor *visitor, const struct task *g, struct standstill at)
{
	const void *low = g->stack ? wf_stack_clamp(g->stack, at.sp) : at.sp;

	return visitor->visit(
		&(weft_task_roots){g->id, g->name, low, g->stack, at.registers, at.registers_size},
		visitor->arg);
}

static int report_on_thread(const struct visitor *visitor, const struct machine *m)
{
	const struct standstill *at = atomic_load(&m->standstill);
	const struct registers *registers = m->call_registers;

	return report(visitor, m->task,
		      at ? *at
			 : (struct standstill){registers->sp, registers, sizeof *registers, 0});
}

static int report_unless_on_thread(struct task *g, void *visitor)
{
	if (!g->stack)
		return report(visitor, g, (struct standstill){NULL, &g->arg, sizeof g->arg, NULL});

	const void *sp = PEEK(g->stack->sp);

	return sp ? report(visitor, g, (struct standstill){sp, sp, CONTEXT_SIZE, NULL}) : 0;
}

int weft_world_each_task(int (*visit)(const weft_task_roots *task, void *arg), void *arg)
{
	struct visitor visitor = {visit, arg};
	int result = 0;

	if (!*has_stopped_world())
		wf_fatal("weft_world_each_task: the caller has not stopped the world");
	wf_call_registers_save();
	for (const struct machine *m = atomic_load(&wf_rt.machines); m && !result; m = m->next)
		if (wf_task_of(m))
			result = report_on_thread(&visitor, m);
	return result ? result : wf_task_each(report_unless_on_thread, &visitor);
}
