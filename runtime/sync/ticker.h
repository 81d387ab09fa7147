/*
 * A ticker is only a time and a period, under a port's lock. It has no timer of its own: a select
 * that waits on it shortens its own deadline to the next tick. Taking ticks moves that time on by
 * whole periods, which is why lateness never adds up. The port's queue is there so that a stop or
 * a reset can reach the waiters.
 */
#pragma once

#include <weft/sync.h>

#include "runtime/sync/port.h"

struct weft_ticker {
	struct port port;
	/* Under the lock. */
	int64_t period_ns;
	int64_t next_tick;
};

/* Takes the ticks that are due and returns their number, or else -EPIPE or NOT_READY. */
int wf_ticker_take(weft_ticker *ticker);
