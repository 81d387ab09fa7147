#include "runtime/life/phase.h"

#include "base/futex.h"
#include "runtime/sched/proc.h"

static _Atomic enum phase phase = PHASE_OFF;
static _Atomic uint32_t visitors;
static _Atomic uint32_t lulls;

enum phase wf_phase_change(enum phase from, enum phase to)
{
	atomic_compare_exchange_strong(&phase, &from, to);
	return from;
}

void wf_visit_extend(void)
{
	atomic_fetch_add(&visitors, 1);
}

void wf_visit_end(void)
{
	atomic_fetch_sub(&visitors, 1);
}

/* The first check keeps those who will be refused from holding up a stop. */
bool wf_visit_begin(enum phase latest)
{
	if (atomic_load(&phase) > latest)
		return false;
	wf_visit_extend();
	if (atomic_load(&phase) <= latest)
		return true;
	wf_visit_end();
	return false;
}

void wf_note_lull(void)
{
	atomic_fetch_add(&lulls, 1);
	wf_futex_wake(&lulls, 1);
}

/* Ends are read first, so each one that is counted has its start counted too. */
uint64_t wf_live_tasks(void)
{
	uint64_t live = 0;

	for (int i = 0; i < wf_proc_count(); i++)
		live -= atomic_load(&wf_rt.procs[i]->counters.ended);
	for (int i = 0; i < wf_proc_count(); i++)
		live += atomic_load(&wf_rt.procs[i]->counters.started);
	return live + atomic_load(&wf_rt.started_outside);
}

static void await_tasks(void)
{
	for (uint32_t seen = atomic_load(&lulls); wf_live_tasks(); seen = atomic_load(&lulls))
		wf_futex_wait(&lulls, seen, WEFT_FOREVER);
}

/* A visitor from before the stop may still start a task, which must find the runtime open. */
void wf_await_the_end(void)
{
	do {
		atomic_store(&phase, PHASE_DRAINING);
		await_tasks();
		atomic_store(&phase, PHASE_CHANGING);
		for (unsigned attempts = 0; atomic_load(&visitors);)
			wf_backoff(&attempts);
	} while (wf_live_tasks());
}
