#include "runtime/sched/pin.h"

#include <unistd.h>

/* Once the thread has ended, its number may be another process's. */
bool wf_starter_mask(struct cpu_mask *mask)
{
	return !tgkill(getpid(), wf_rt.starter, 0) && wf_affinity_get(wf_rt.starter, mask);
}

/* The mask may have been cut from outside since the Ps were placed. */
void wf_confine(pid_t thread, const struct cpu_mask *cpus)
{
	struct cpu_mask allowed, both;

	if (!wf_starter_mask(&allowed))
		allowed = *cpus;
	for (size_t i = 0; i < COUNT_OF(both.bits); i++)
		both.bits[i] = cpus->bits[i] & allowed.bits[i];
	wf_affinity_set(thread, MASK_COUNT(&both) ? &both : &allowed);
}

void wf_pin(struct machine *m, const struct proc *p)
{
	/* A thread that is making a child is pinned at a later grant. */
	if (atomic_load(&m->widened))
		return;
	wf_confine(PEEK(m->thread.id), &p->mask);
	POKE(m->pin_id, p->pin_id);
}

void wf_affinity_widen(void)
{
	struct machine *m = wf_self();
	struct cpu_mask allowed;

	if (!m || !PEEK(m->pin_id) || !wf_starter_mask(&allowed))
		return;
	atomic_store(&m->widened, true);
	if (!wf_affinity_get(0, &m->mask_before_widening))
		m->mask_before_widening = allowed;
	wf_affinity_set(0, &allowed);
}

void wf_affinity_restore(void)
{
	struct machine *m = wf_self();

	if (!m || !PEEK(m->widened))
		return;
	wf_confine(0, &m->mask_before_widening);
	atomic_store(&m->widened, false);
}
