/* A run's figures, and a worker's share of them that is yet to be added. */
#pragma once

#include <weft/measure.h>
#include <weft/sync.h>

#define TALLY_SAMPLES 64

struct totals {
	weft_mutex lock;
	/* Under the lock. */
	int64_t last_success;
	weft_measurement figures;
};

/* Only its worker. */
struct tally {
	int64_t last_success;
	uint64_t succeeded, failed, unfinished, queued, late, warmup_operations;
	uint64_t bytes_read, bytes_written;
	int error; /* the one kind of all that failed */
	unsigned sample_count;
	int64_t samples[TALLY_SAMPLES];
};

/* Moves a tally into the totals. May park. */
void wf_tally_flush(struct tally *tally, struct totals *totals);
