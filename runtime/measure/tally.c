/*
 * A histogram for each worker would take 29 KiB a connection and miss the cache at every operation.
 * So a worker keeps a few samples on its stack and adds them to the one histogram under a lock,
 * which it takes once in 64 operations.
 */
#include "runtime/measure/tally.h"

#include <string.h>

#include "base/compiler.h"

static void count_errors(weft_measurement *figures, int result, uint64_t count)
{
	unsigned kind = 0;

	figures->failed += count;
	while (kind < figures->error_kinds && figures->errors[kind].result != result)
		kind++;
	if (kind == WEFT_MEASURE_MAX_ERRORS)
		return;
	figures->error_kinds = GREATER(figures->error_kinds, kind + 1);
	figures->errors[kind].result = result;
	figures->errors[kind].count += count;
}

void wf_tally_flush(struct tally *tally, struct totals *totals)
{
	weft_measurement *figures = &totals->figures;

	weft_mutex_lock(&totals->lock);
	totals->last_success = GREATER(totals->last_success, tally->last_success);
	figures->succeeded += tally->succeeded;
	figures->unfinished += tally->unfinished;
	figures->queued += tally->queued;
	figures->late += tally->late;
	figures->warmup_operations += tally->warmup_operations;
	figures->bytes_read += tally->bytes_read;
	figures->bytes_written += tally->bytes_written;
	if (tally->failed)
		count_errors(figures, tally->error, tally->failed);
	for (unsigned i = 0; i < tally->sample_count; i++)
		weft_histogram_record(&figures->latency, tally->samples[i]);
	weft_mutex_unlock(&totals->lock);
	memset(tally, 0, offsetof(struct tally, samples));
}
