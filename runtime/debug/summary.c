#include "runtime/debug/summary.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>
#include <weft/debug.h>

#include "base/clock.h"
#include "runtime/debug/output.h"

static struct {
	int64_t began_at;
	weft_stats stats;
	weft_histogram delays;
} last;

void wf_summary_reset(void)
{
	memset(&last, 0, sizeof last);
	last.began_at = wf_now();
}

static void put_delays(struct output *out)
{
	weft_histogram all, recent = {0};
	weft_histogram_bucket bucket;

	if (weft_stats_delays(&all))
		return;
	for (unsigned cursor = 0; weft_histogram_next(&all, &cursor, &bucket);)
		weft_histogram_record_many(&recent, bucket.high,
					   bucket.count - last.delays.buckets[cursor - 1]);
	last.delays = all;
	if (!weft_histogram_count(&recent))
		return;
	wf_put(out, "; delay p50 ");
	wf_put_duration(out, weft_histogram_percentile(&recent, 50));
	wf_put(out, ", p99 ");
	wf_put_duration(out, weft_histogram_percentile(&recent, 99));
}

void wf_summary_print(void)
{
	struct output out = {.fd = STDERR_FILENO};
	weft_stats now = {.size = sizeof now};
	const weft_stats *then = &last.stats;

	if (weft_stats_read(&now))
		return;
	wf_put(&out, "weft: ");
	wf_put_duration(&out, wf_now() - last.began_at);
	wf_put(&out,
	       ": tasks %" PRIu64 ", runnable %" PRIu64 ", busy Ps %" PRIu64 "/%" PRIu64
	       ", threads %" PRIu64,
	       now.tasks,
	       now.queued_local + now.queued_shared + now.preempted_threads + now.returning_threads,
	       now.procs - now.idle_procs, now.procs, now.threads);
	wf_put(&out,
	       "; started %" PRIu64 ", switches %" PRIu64 ", steals %" PRIu64
	       ", preemptions %" PRIu64 ", hand-offs %" PRIu64,
	       now.tasks_started - then->tasks_started, now.switches - then->switches,
	       now.local_steals + now.remote_steals - then->local_steals - then->remote_steals,
	       now.preemptions - then->preemptions, now.hand_offs - then->hand_offs);
	put_delays(&out);
	wf_put(&out, "\n");
	wf_flush(&out);
	last.stats = now;
}
