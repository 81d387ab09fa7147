/*
 * The measuring loop. A worker opens, reports, awaits the start, runs operations for as long as the
 * pace has any, reports again, and closes only once it is cancelled. Thus nobody's opening or
 * closing disturbs what another is measuring.
 *
 * The clock is read once for each operation: one's end is the next one's beginning.
 */
#include "runtime/measure/worker.h"

#include <weft/task.h>

/* A first connection may have to outlast two lost SYNs. */
#define LEAST_OPEN_TIMEOUT_NS (5 * WEFT_SECOND)
/* A slow worker flushes this often, which keeps the progress live. */
#define FLUSH_INTERVAL_NS (200 * WEFT_MILLISECOND)
#define LATE_NS WEFT_MILLISECOND

struct worker {
	struct run *run;
	int64_t now;
	int64_t flush_at;
	bool cancelled;
	weft_operation operation;
	struct tally tally;
};

static void flush(struct worker *worker)
{
	wf_tally_flush(&worker->tally, &worker->run->totals);
	worker->now = weft_now();
	worker->flush_at = worker->now + FLUSH_INTERVAL_NS;
}

static void record(struct worker *worker, int result, int64_t due)
{
	struct tally *tally = &worker->tally;
	int64_t finished = worker->now;

	if (likely(result >= 0)) {
		tally->succeeded++;
		tally->last_success = finished;
	} else if (worker->cancelled) {
		tally->unfinished++;
	} else {
		if (tally->failed && tally->error != result)
			flush(worker);
		tally->error = result;
		tally->failed++;
	}
	if (likely(result >= 0) || worker->cancelled || result == -ETIMEDOUT)
		tally->samples[tally->sample_count++] = finished - due;
	tally->bytes_read += worker->operation.bytes_read;
	tally->bytes_written += worker->operation.bytes_written;
	if (tally->sample_count == TALLY_SAMPLES || worker->now >= worker->flush_at)
		flush(worker);
}

/*
 * Where the number of operations is set, those that fell due in the warm-up belong to it. Otherwise
 * only those that ended in it do, so that the count is of what was done in the elapsed time.
 */
static bool in_warmup(const struct pace *pace, int64_t due, int64_t finished)
{
	return (pace->tickets == INT64_MAX ? finished : due) < pace->begin;
}

static void run_batch(struct worker *worker, struct batch batch, bool slept)
{
	const weft_measure_options *options = &worker->run->options;
	const struct pace *pace = &worker->run->pace;
	weft_operation *operation = &worker->operation;
	int64_t begun = worker->now;

	operation->deadline = wf_time_add(begun, options->timeout);
	for (unsigned i = 0; i < batch.count; i++) {
		int64_t due =
			pace->interval > 0 ? wf_pace_due(pace, batch.first_ticket + i) : begun;

		operation->batch = batch.count - i;
		operation->bytes_read = operation->bytes_written = 0;

		int result = worker->cancelled ? -ECANCELED : options->run(operation);

		worker->now = weft_now();
		if (result < 0 || operation->batch == 1)
			worker->cancelled = weft_cancelled();
		if (unlikely(!PEEK(worker->run->at_begin.taken)) && worker->now >= pace->begin)
			wf_cpu_mark(&worker->run->at_begin, options->server_pid);
		if (in_warmup(pace, due, worker->now)) {
			worker->tally.warmup_operations++;
			continue;
		}
		if (begun - due > LATE_NS)
			++*(slept ? &worker->tally.late : &worker->tally.queued);
		record(worker, result, due);
	}
}

static void run_operations(struct worker *worker)
{
	struct pace *pace = &worker->run->pace;
	struct batch batch;

	worker->now = weft_now();
	while (!worker->cancelled && (batch = wf_pace_claim(pace, worker->now)).count) {
		int64_t due = pace->interval > 0 ? wf_pace_due(pace, batch.first_ticket) : 0;
		bool early = due > worker->now;

		if (early) {
			if (due >= worker->flush_at)
				flush(worker);
			if (weft_sleep_until(due))
				break;
			worker->now = weft_now();
		}
		run_batch(worker, batch, early);
	}
	flush(worker);
}

static int open_worker(struct run *run, weft_operation *operation)
{
	int token = 0;

	if (!run->options.open)
		return 0;

	int result = weft_chan_send(run->opening, &token, WEFT_FOREVER);

	if (result)
		return result;
	operation->deadline = weft_after(GREATER(run->options.timeout, LEAST_OPEN_TIMEOUT_NS));
	result = run->options.open(operation);
	/* A failure keeps its place, so that those in the queue do not repeat it. */
	if (result < 0)
		return result;
	weft_chan_recv(run->opening, &token, 0);
	return 0;
}

int wf_measure_worker(void *arg)
{
	struct run *run = arg;
	struct worker worker = {.run = run, .operation = {.arg = run->options.arg, .batch = 1}};
	int unused;

	worker.operation.worker =
		atomic_fetch_add_explicit(&run->next_worker, 1, memory_order_relaxed);

	int result = open_worker(run, &worker.operation);

	weft_chan_send(run->reports, &result, WEFT_FOREVER);
	if (result)
		return result;
	if (weft_chan_recv(run->start, &unused, WEFT_FOREVER) == -EPIPE) {
		run_operations(&worker);
		weft_chan_send(run->reports, &result, WEFT_FOREVER);
		weft_sleep_until(WEFT_FOREVER);
	}
	if (run->options.close) {
		weft_shield_begin();
		worker.operation.deadline = weft_after(run->options.timeout);
		run->options.close(&worker.operation);
		weft_shield_end();
	}
	return 0;
}
