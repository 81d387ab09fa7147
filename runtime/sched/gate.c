#include "runtime/sched/gate.h"

#include "base/barrier.h"
#include "runtime/sched/handoff.h"

void wf_gate_misuse(const struct machine *m)
{
	if (PEEK(m->where) == IN_SYSCALL)
		wf_fatal("a weft call was made between weft_syscall_enter() and "
			 "weft_syscall_exit(), or by the task that has the world stopped");
	wf_fatal("a weft call was made from a signal handler");
}

void wf_attend(struct machine *m)
{
	int saved_errno = *m->errno_at;
	bool in_section = PEEK(m->task->sections);
	uint32_t handled = ATTEND_REVOKING | ATTEND_NUDGE | (in_section ? 0 : ATTEND_PREEMPT);
	uint32_t attention = atomic_fetch_and(&m->attention, ~handled);

	if (attention & ATTEND_NO_PROC) {
		if (!(attention & ATTEND_QUEUED))
			wf_seek_proc(m, SEEK_RETURNING);
		wf_await_proc(m);
	} else if (!in_section && PEEK(wf_rt.world_stopping)) {
		wf_step_aside(m, SEEK_RETURNING);
	} else if (attention & handled & ATTEND_PREEMPT &&
		   PEEK(m->preempt_tick) == PEEK(m->proc->tick)) {
		atomic_fetch_add(&wf_rt.preemptions, 1);
		wf_step_aside(m, SEEK_PREEMPTED);
	}
	*m->errno_at = saved_errno;
}

void wf_revoke_begin(struct machine *m)
{
	atomic_fetch_or(&m->attention, ATTEND_REVOKING);
}

/* Without membarrier(), ATTEND_FENCE sends every entry through a read-modify-write of the word. */
void wf_revoke_fence(void)
{
	if (wf_rt.has_membarrier)
		wf_barrier();
}

bool wf_revoke_finish(struct machine *m, struct proc *p, struct revocation terms)
{
	uint32_t attention = atomic_load(&m->attention);

	if ((attention & (ATTEND_REVOKING | ATTEND_NO_PROC)) != ATTEND_REVOKING ||
	    atomic_load_explicit(&m->where, memory_order_acquire) == IN_RUNTIME)
		return false;

	/* If the swap succeeds, m has been outside since that load, and these were stable. */
	const struct task *g = wf_task_of(m);

	if (!g || wf_holder(p) != m || (terms.tick && terms.tick != PEEK(p->tick)) ||
	    (terms.spare_sections && PEEK(g->sections)))
		return false;

	uint32_t revoked = (attention & ATTEND_FENCE) | ATTEND_NO_PROC |
			   (terms.will_queue ? ATTEND_QUEUED : 0);

	if (!atomic_compare_exchange_strong(&m->attention, &attention, revoked))
		return false;
	POKE(p->holder, NULL);
	return true;
}
