/* What the caller of weft_measure() shares with its workers. */
#pragma once

#include <weft/chan.h>

#include "runtime/measure/cpu.h"
#include "runtime/measure/pace.h"
#include "runtime/measure/tally.h"

struct run {
	struct pace pace; /* set before start is closed */
	weft_measure_options options;
	weft_chan *opening; /* holds an int for each open under way */
	weft_chan *reports; /* from each worker, the result of its open and later a 0 */
	weft_chan *start;   /* carries nothing; closed to start the clock */
	atomic_uint next_worker;
	/* By whoever first sees the warm-up over: the caller may be queued behind every worker. */
	struct cpu_mark at_begin;
	struct totals totals; /* last, away from what every operation reads */
};

/* The body of a worker, given the run. It ends only by a failed open or a cancel. */
int wf_measure_worker(void *arg);
