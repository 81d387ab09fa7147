#include "runtime/life/crew.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/life/keeper.h"
#include "runtime/sched/idle.h"
#include "runtime/sched/schedule.h"
#include "runtime/sched/spare.h"
#include "runtime/sysmon/preempt.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the C++ ABI's name
extern struct exceptions *__cxa_get_globals(void) __attribute__((weak, visibility("default")));

static struct machine *unused;
static _Atomic int leaving;

static void machine_main(void *arg)
{
	struct machine *m = arg;
	sigset_t all;

	m->errno_at = &errno;
	m->exceptions = __cxa_get_globals ? __cxa_get_globals() : NULL;
	m->call_registers = &wf_call_registers;
	wf_this_machine = m;
	pthread_sigmask(SIG_SETMASK, &wf_rt.signal_mask, NULL);
	for (bool is_new = true; wf_spare_wait(m, is_new ? wf_rt.nodes[0] : m->proc->node, is_new);
	     is_new = false) {
		wf_schedule(m);
		if (atomic_load(&m->retiring))
			break;
	}
	/* Thread-local destructors run next, as on a plain thread. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, NULL);
	wf_this_machine = NULL;
	atomic_fetch_add(&leaving, 1);
	atomic_fetch_sub(&wf_rt.threads, 1);
	wf_keeper_rouse();
}

static struct machine *take_unused(void)
{
	struct machine *m = unused;

	if (m) {
		unused = m->next_unused;
		return m;
	}
	m = aligned_alloc(alignof(struct machine), sizeof *m);
	if (!m)
		return NULL;
	memset(m, 0, sizeof *m);
	m->next = PEEK(wf_rt.machines);
	atomic_store(&wf_rt.machines, m);
	return m;
}

static void put_unused(struct machine *m)
{
	m->has_thread = false;
	m->next_unused = unused;
	unused = m;
}

int wf_crew_add(void)
{
	struct machine *m = take_unused();

	if (!m)
		return -ENOMEM;
	POKE(m->attention, ATTEND_NO_PROC | (wf_rt.has_membarrier ? 0 : ATTEND_FENCE));
	POKE(m->pin_id, 0);
	POKE(m->retiring, false);
	m->has_thread = true;
	wf_spare_expect(1);
	atomic_fetch_add(&wf_rt.threads, 1);

	int error = wf_thread_start(&m->thread, "weft", -1, machine_main, m);

	if (error) {
		atomic_fetch_sub(&wf_rt.threads, 1);
		wf_spare_expect(-1);
		put_unused(m);
	}
	return error;
}

static void tell_to_end(struct machine *m)
{
	atomic_store(&m->retiring, true);
	wf_machine_nudge(m);
}

void wf_crew_retire(int64_t unused_since)
{
	int surplus = PEEK(wf_rt.threads) - PEEK(wf_rt.live_procs) - SPARES_KEPT;

	for (struct machine *m; surplus > 0 && (m = wf_spare_take_stale(unused_since)); surplus--)
		tell_to_end(m);
}

bool wf_crew_reap(void)
{
	for (struct machine *m = PEEK(wf_rt.machines); m && PEEK(leaving); m = m->next) {
		if (!m->has_thread || !PEEK(m->retiring) || !wf_thread_try_join(&m->thread))
			continue;
		wf_lock(&wf_rt.world_lock);
		wf_preempt_forget(m);
		wf_unlock(&wf_rt.world_lock);
		put_unused(m);
		atomic_fetch_sub(&leaving, 1);
	}
	return PEEK(leaving);
}

void wf_crew_dismiss(void)
{
	for (struct machine *m = PEEK(wf_rt.machines); m; m = m->next)
		tell_to_end(m);
	for (int i = 0; i < wf_proc_count(); i++)
		wf_idle_dismiss(wf_rt.procs[i]);
	for (struct machine *m = PEEK(wf_rt.machines); m; m = m->next) {
		if (m->has_thread)
			wf_thread_join(&m->thread);
		wf_preempt_forget(m);
	}
	for (struct machine *m = atomic_exchange(&wf_rt.machines, NULL), *next; m; m = next) {
		next = m->next;
		free(m);
	}
	unused = NULL;
	POKE(leaving, 0);
	wf_spare_reset();
}
