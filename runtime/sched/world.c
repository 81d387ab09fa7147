#include "runtime/sched/world.h"

#include "runtime/sched/gate.h"
#include "runtime/sched/handoff.h"
#include "runtime/sched/idle.h"
#include "runtime/sysmon/preempt.h"
#include "runtime/sysmon/sysmon.h"

static void stop_idle(struct node *node)
{
	wf_spin_lock(&node->lock);
	for (struct proc *p; (p = wf_idle_take(node, NULL));)
		wf_proc_move(p, PROC_RUNNING, PROC_STOPPED);
	wf_spin_unlock(&node->lock);
}

/* Returns whether any P still runs. The observation is free to use, under the world lock. */
static bool ask_holders(void)
{
	bool any = false;

	for (int i = 0; i < wf_proc_count(); i++) {
		struct proc *p = wf_rt.procs[i];
		uint8_t state = atomic_load_explicit(&p->state, memory_order_acquire);

		p->seen = (struct observation){0};
		if (state == PROC_STOPPED || state == PROC_DEAD)
			continue;
		any = true;
		wf_call_chores(p);
		p->seen.holder = wf_holder(p);
		if (p->seen.holder)
			wf_revoke_begin(p->seen.holder);
	}
	return any;
}

static void revoke_all(void)
{
	wf_revoke_fence();
	for (int i = 0; i < wf_proc_count(); i++) {
		struct proc *p = wf_rt.procs[i];
		struct machine *m = p->seen.holder;

		if (m && wf_revoke_finish(m, p, (struct revocation){0})) {
			/* It may hold a libc lock, and only sysmon frees a P that blocks on it. */
			if (!(wf_rt.config.flags & WEFT_NO_SYSMON))
				wf_signal_when_running(m);
			wf_hand_off(p);
		}
	}
}

void wf_procs_stop(void)
{
	wf_lock(&wf_rt.world_lock);
	atomic_store(&wf_rt.world_stopping, true);
	for (int i = 0; i < wf_rt.node_count; i++)
		stop_idle(wf_rt.nodes[i]);
	for (unsigned attempts = 0; ask_holders(); wf_backoff(&attempts))
		revoke_all();
}

void wf_procs_start(void)
{
	atomic_store(&wf_rt.world_stopping, false);
	for (int i = 0; i < wf_rt.node_count; i++) {
		FOR_EACH_PROC(p, wf_rt.nodes[i]) {
			wf_proc_move(p, PROC_STOPPED, PROC_RUNNING);
			wf_hand_off(p);
		}
	}
	wf_unlock(&wf_rt.world_lock);
	wf_sysmon_rouse();
}
