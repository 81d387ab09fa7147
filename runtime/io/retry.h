/* Waiting for a change that the kernel does not announce. */
#pragma once

#include <weft/task.h>

#include "base/clock.h"
#include "base/compiler.h"

#define FIRST_RETRY_PAUSE_NS (100 * WEFT_MICROSECOND)
#define LAST_RETRY_PAUSE_NS (20 * WEFT_MILLISECOND)

/* Sleeps a little longer each time; *pause_ns starts at 0. Returns 0, -ETIMEDOUT or -ECANCELED. */
static inline int wf_retry_pause(int64_t *pause_ns, int64_t deadline)
{
	if (wf_expired(deadline))
		return -ETIMEDOUT;
	*pause_ns = CLAMP(2 * *pause_ns, FIRST_RETRY_PAUSE_NS, LAST_RETRY_PAUSE_NS);

	int64_t next = weft_after(*pause_ns);

	return weft_sleep_until(LESSER(next, deadline));
}
