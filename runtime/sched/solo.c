#include "base/barrier.h"
#include "runtime/sched/proc.h"

/* wf_rt.solos is never too few: it is raised first and lowered last. */
void wf_solo_begin(struct runq *queue)
{
	uint32_t unvisited = 0;

	if (!wf_rt.has_membarrier || PEEK(queue->access))
		return;
	atomic_fetch_add(&wf_rt.solos, 1);
	if (!atomic_compare_exchange_strong(&queue->access, &unvisited, ACCESS_SOLO))
		atomic_fetch_sub(&wf_rt.solos, 1);
	wf_fence_after_atomic();
}

void wf_solo_end(struct runq *queue)
{
	if (PEEK(queue->access) & ACCESS_SOLO &&
	    atomic_fetch_and(&queue->access, ~(uint32_t)ACCESS_SOLO) & ACCESS_SOLO)
		atomic_fetch_sub(&wf_rt.solos, 1);
}

void wf_thief_arrive(struct runq *queue)
{
	if (!(atomic_fetch_add(&queue->access, ACCESS_THIEF) & ACCESS_SOLO))
		return;
	wf_barrier();
	/* Sees the holder's last take; pairs with the store in wf_solo_take(). */
	for (unsigned attempts = 0; atomic_load_explicit(&queue->taking, memory_order_acquire);)
		wf_backoff(&attempts);
	wf_solo_end(queue);
}

void wf_thief_depart(struct runq *queue)
{
	atomic_fetch_sub(&queue->access, ACCESS_THIEF);
}

void wf_solo_break(struct runq *queue)
{
	if (!(atomic_load(&queue->access) & ACCESS_SOLO))
		return;
	wf_thief_arrive(queue);
	wf_thief_depart(queue);
}

void wf_solos_break(void)
{
	for (int i = 0; atomic_load(&wf_rt.solos) && i < wf_proc_count(); i++)
		wf_solo_break(&wf_rt.procs[i]->runq);
}
