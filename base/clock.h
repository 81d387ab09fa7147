/* Time, in nanoseconds. */
#pragma once

#include <time.h>
#include <weft/base.h>

static inline int64_t wf_timespec_ns(struct timespec time)
{
	return time.tv_sec * WEFT_SECOND + time.tv_nsec;
}

static inline struct timespec wf_timespec(int64_t ns)
{
	return (struct timespec){.tv_sec = ns / WEFT_SECOND, .tv_nsec = ns % WEFT_SECOND};
}

static inline int64_t wf_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return wf_timespec_ns(now);
}

/*
 * The kernel lets a thread's timeouts run late, by 50 us as a rule, to serve several with one
 * interrupt. This turns that off for the caller, or back on.
 */
void wf_be_punctual(bool punctual);

/* Whether a call with this deadline is only a try. The usual deadlines cost no clock read. */
static inline bool wf_expired(int64_t deadline)
{
	return deadline != WEFT_FOREVER && (deadline <= 0 || deadline <= wf_now());
}
