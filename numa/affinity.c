#include "numa/topology.h"

#include <sched.h>
#include <weft/base.h>

bool wf_affinity_get(pid_t thread, struct cpu_mask *mask)
{
	int saved = errno;
	bool known = !sched_getaffinity(thread, sizeof *mask, (cpu_set_t *)mask);

	errno = saved;
	return known;
}

void wf_affinity_set(pid_t thread, const struct cpu_mask *mask)
{
	int saved = errno;

	sched_setaffinity(thread, sizeof *mask, (const cpu_set_t *)mask);
	errno = saved;
}
