/* How an M sleeps, and how it gains and loses a P. All of it goes through one futex word. */
#include "base/futex.h"
#include "runtime/debug/observe.h"
#include "runtime/sched/pin.h"
#include "runtime/sched/proc.h"

struct runtime wf_rt;
STATIC_TLS struct machine *wf_this_machine __attribute__((used));
STATIC_TLS struct registers wf_call_registers __attribute__((used));

bool wf_machine_sleep(struct machine *m, int64_t deadline)
{
	uint32_t seen = PEEK(m->attention);

	while ((seen & (ATTEND_NO_PROC | ATTEND_NUDGE)) == ATTEND_NO_PROC) {
		if (!atomic_compare_exchange_weak(&m->attention, &seen, seen | ATTEND_SLEEPING))
			continue;
		if (!wf_futex_wait(&m->attention, seen | ATTEND_SLEEPING, deadline))
			break;
		seen = PEEK(m->attention);
	}
	/* Sees the P as its giver left it; pairs with wf_grant(). */
	return !(atomic_fetch_and(&m->attention, ~(ATTEND_SLEEPING | ATTEND_NUDGE)) &
		 ATTEND_NO_PROC);
}

void wf_machine_nudge(struct machine *m)
{
	if (atomic_fetch_or(&m->attention, ATTEND_NUDGE) & ATTEND_SLEEPING)
		wf_futex_wake(&m->attention, 1);
}

void wf_grant(struct machine *m, struct proc *p)
{
	if (unlikely(PEEK(m->pin_id) != p->pin_id))
		wf_pin(m, p);
	wf_observe_grant(p, m);
	m->proc = p;
	BUMP(p->tick, 1);
	/* Shows sysmon a whole M; pairs with the load in wf_holder(). */
	atomic_store_explicit(&p->holder, m, memory_order_release);

	uint32_t before = atomic_fetch_and(&m->attention, ATTEND_FENCE);

	WF_ASSERT(before & ATTEND_NO_PROC);
	if (before & ATTEND_SLEEPING)
		wf_futex_wake(&m->attention, 1);
}

struct proc *wf_disown(struct machine *m)
{
	struct proc *p = m->proc;

	POKE(p->holder, NULL);
	atomic_fetch_or(&m->attention, ATTEND_NO_PROC);
	return p;
}
