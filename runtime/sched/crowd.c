#include "runtime/sched/crowd.h"

#include "base/clock.h"
#include "runtime/sched/steal.h"
#include "runtime/sched/switch.h"

enum {
	BOUNCES_PER_SAMPLE = 8,
	CROWDED_BOUNCE_NS = 1000,
	/* Less than a bounce costs, so one P alone would keep up. */
	CROWDED_CALL_NS = 50,
};

struct proc *wf_crowd_bounce(struct crowd *crowd, const struct proc *p)
{
	int last = crowd->last_proc;

	crowd->last_proc = (uint16_t)p->index;
	if (++crowd->bounces < BOUNCES_PER_SAMPLE || last > p->index)
		return NULL;

	int64_t now = wf_now(), elapsed = now - crowd->sampled_at;
	bool crowded = elapsed < (int64_t)crowd->bounces * CROWDED_BOUNCE_NS &&
		       elapsed < (int64_t)crowd->calls * CROWDED_CALL_NS;

	*crowd = (struct crowd){.last_proc = crowd->last_proc, .sampled_at = now};
	return crowded && wf_rt.procs[last]->node == p->node ? wf_rt.procs[last] : NULL;
}

struct machine *wf_retreat(struct machine *m, struct proc *to)
{
	struct task *g = m->task;
	struct proc *p = m->proc;
	struct task_list one = {0};

	if (g->route != p->route || PEEK(g->sections))
		return m;
	wf_stay_runnable(m, g);
	wf_task_list_push(&one, g);
	wf_overflow(p, &one);
	wf_call_chores(to);
	wf_call_for_help(p);
	wf_stand_back(p);
	return wf_switch(m, g->stack, wf_pick(p));
}
