/*
 * Timing the wait for a P.
 *
 * A thread stamps one in about 2^n of the tasks that it readies, and adjusts n so that stamps stay
 * rare. The choice knows nothing of how long the task will wait, and each sample counts 2^n times,
 * so busy and quiet times weigh what they should. A stamp is the time, with n in its low bits.
 */
#include "base/clock.h"
#include "base/hash.h"
#include "runtime/debug/observe.h"
#include "runtime/debug/trace.h"

enum {
	LOG_PERIOD_MASK = 15,
	MOST_LOG_PERIOD = 12,
	/* A sample costs two clock reads, which this keeps below 0.1% of the time. */
	SHORTEST_GAP_NS = 100000,
	LONGEST_GAP_NS = 4 * SHORTEST_GAP_NS,
};

/* The countdown is irregular, or it could keep landing on the same task of a cycle. */
static void plan_next_sample(struct sampler *sampler, int64_t now)
{
	int64_t gap = now - sampler->sampled_at;
	uint64_t random = wf_hash((uint64_t)now) >> 32;

	if (gap < SHORTEST_GAP_NS && sampler->log_period < MOST_LOG_PERIOD)
		sampler->log_period++;
	for (; gap > LONGEST_GAP_NS && sampler->log_period; gap /= 2)
		sampler->log_period--;
	sampler->sampled_at = now;
	sampler->countdown = (int32_t)(random % ((2U << sampler->log_period) - 1));
}

void wf_stamp(struct machine *m, struct task *g)
{
	int64_t now = wf_now();

	g->stamp = (now & ~LOG_PERIOD_MASK) | (m ? m->sampler.log_period : 0);
	if (wf_observing.traces)
		wf_trace_ready(m, g, g->stamp);
	if (m && wf_observing.traces)
		m->sampler.countdown = 0;
	else if (m)
		plan_next_sample(&m->sampler, now);
}

/* Returns when the task was readied. */
static int64_t take_sample(struct proc *p, struct task *g, int64_t now)
{
	int64_t ready_at = g->stamp & ~LOG_PERIOD_MASK;

	weft_histogram_record_many(&p->probe.delays, now - ready_at,
				   UINT64_C(1) << (g->stamp & LOG_PERIOD_MASK));
	g->stamp = 0;
	return ready_at;
}

void wf_run_stamped(struct machine *m, struct task *g)
{
	int64_t now = wf_now();
	int64_t ready_at = take_sample(m->proc, g, now);

	if (wf_observing.traces)
		wf_trace_run(m, g, ready_at, now);
}

void wf_observe_grant(struct proc *p, struct machine *m)
{
	struct task *g = wf_task_of(m);

	if (!g)
		return;

	int64_t now = wf_now(), ready_at = 0;

	/* Of the tasks that keep their threads, only a locked one is readied. */
	if (g->stamp)
		ready_at = take_sample(p, g, now);
	else if (PEEK(g->state) == TASK_RUNNING)
		weft_histogram_record(&p->probe.delays, now - m->queued_at);
	if (wf_observing.traces)
		wf_trace_resume(p, m, ready_at, now);
}
