/* When operations begin. */
#pragma once

#include <weft/measure.h>

#include "base/compiler.h"

struct pace {
	/* Fixed before the workers start. */
	int64_t begin;   /* the end of the warm-up */
	int64_t end;     /* nothing falls due from here on */
	int64_t give_up; /* nothing begins from here on */
	int64_t tickets; /* operations after the warm-up, or INT64_MAX */
	double interval; /* nanoseconds between operations, or 0 in a closed loop */
	unsigned batch;
	/* Any worker. It orders nothing. */
	_Atomic int64_t next_ticket;
};

/* Operations that one worker begins together. */
struct batch {
	int64_t first_ticket;
	unsigned count;
};

void wf_pace_init(struct pace *pace, const weft_measure_options *options, int64_t now);

/* Takes the operations that a free worker does next. None means that the run is over. */
struct batch wf_pace_claim(struct pace *pace, int64_t now);

/* In an open loop: when a ticket falls due, and the first that is not yet due at a time. */
int64_t wf_pace_due(const struct pace *pace, int64_t ticket);
int64_t wf_pace_first_after(const struct pace *pace, int64_t time);

static inline int64_t wf_time_add(int64_t time, int64_t ns)
{
	return ns > WEFT_FOREVER - time ? WEFT_FOREVER : time + ns;
}
