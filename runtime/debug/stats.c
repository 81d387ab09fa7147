/* Adding up the Ps' counters. Those of dead Ps stay, so no total ever falls. */
#include <string.h>
#include <weft/debug.h>

#include "base/options.h"
#include "runtime/life/phase.h"
#include "runtime/sched/proc.h"

static void add_proc(weft_stats *stats, const struct proc *p)
{
	/* Another thread can read the ring's two ends at different times. */
	uint32_t in_ring = wf_runq_length(&p->runq);
	uint64_t queued = LESSER(in_ring, RUNQ_SLOTS) + (PEEK(p->runq.next) != NULL);

	stats->idle_procs += PEEK(p->state) == PROC_IDLE;
	stats->queued_local += queued;
	stats->longest_queue = GREATER(stats->longest_queue, queued);
	stats->tasks_started += PEEK(p->counters.started);
	stats->switches += PEEK(p->tick);
	stats->local_steals += PEEK(p->counters.local_steals);
	stats->remote_steals += PEEK(p->counters.remote_steals);
}

static void add_node(weft_stats *stats, const struct node *node)
{
	stats->queued_shared +=
		PEEK(node->overflow.length) + PEEK(node->inbox.length) + PEEK(node->pinned.length);
	stats->preempted_threads += PEEK(node->preempted.length);
	stats->returning_threads += PEEK(node->returning.length);
}

static weft_stats gather(void)
{
	weft_stats stats = {.tasks = wf_live_tasks(),
			    .procs = (uint64_t)PEEK(wf_rt.live_procs),
			    .threads = (uint64_t)PEEK(wf_rt.threads),
			    .tasks_started = PEEK(wf_rt.started_outside),
			    .preemptions = PEEK(wf_rt.preemptions),
			    .hand_offs = PEEK(wf_rt.hand_offs)};

	for (int i = 0; i < wf_proc_count(); i++)
		add_proc(&stats, wf_rt.procs[i]);
	for (int i = 0; i < wf_rt.node_count; i++)
		add_node(&stats, wf_rt.nodes[i]);
	stats.idle_procs = LESSER(stats.idle_procs, stats.procs);
	return stats;
}

int weft_stats_read(weft_stats *stats)
{
	enum {
		FIRST_SIZE = SIZE_THROUGH(weft_stats, hand_offs),
		LARGEST_SIZE = 4096
	};
	size_t size = !stats ? 0 : stats->size ? stats->size : FIRST_SIZE;

	if (size < FIRST_SIZE || size > LARGEST_SIZE)
		return -EINVAL;
	if (!wf_visit_begin(PHASE_DRAINING))
		return -ESRCH;

	weft_stats ours = gather();

	wf_visit_end();
	ours.size = stats->size;
	memset(stats, 0, size);
	memcpy(stats, &ours, LESSER(size, sizeof ours));
	return 0;
}

static int merge(weft_histogram *into, bool delays)
{
	if (!into)
		return -EINVAL;
	if (!wf_visit_begin(PHASE_DRAINING))
		return -ESRCH;
	weft_histogram_reset(into);
	for (int i = 0; i < wf_proc_count(); i++) {
		const struct probe *probe = &wf_rt.procs[i]->probe;

		weft_histogram_merge(into, delays ? &probe->delays : &probe->batches);
	}
	wf_visit_end();
	return 0;
}

int weft_stats_delays(weft_histogram *delays)
{
	return merge(delays, true);
}

int weft_stats_batches(weft_histogram *batches)
{
	return merge(batches, false);
}
