#include "runtime/debug/observe.h"

struct observing wf_observing;

void wf_stamp(struct machine *m, struct task *g)
{
	(void)g;
	if (m)
		m->sampler.countdown = INT32_MAX;
}
void wf_run_stamped(struct machine *m, struct task *g)
{
	(void)m, (void)g;
}
void wf_trace_switch(struct machine *m)
{
	(void)m;
}
void wf_trace_parting(struct proc *p, const char *why)
{
	(void)p, (void)why;
}
int wf_observe_start(void)
{
	return 0;
}
void wf_observe_stop(void)
{
}
void wf_observe_lull(void)
{
}
void wf_observe_awaiter(pid_t thread)
{
	(void)thread;
}
void wf_observe_signal(const ucontext_t *interrupted)
{
	(void)interrupted;
}
void wf_observe_hog(const struct proc *p)
{
	(void)p;
}
void wf_observe_blocked(struct proc *p, const struct machine *m, bool announced)
{
	(void)p, (void)m, (void)announced;
}
void wf_observe_grant(struct proc *p, struct machine *m)
{
	(void)p, (void)m;
}
