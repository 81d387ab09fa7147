/* The thread that writes for WEFT_DEBUG and WEFT_TRACE. It exists only if one of them is set. */
#pragma once

#include <stdint.h>

#define REPORTER_NAME "weft-reporter"

/* period_ns is that of the summary, or 0. Returns 0 or -errno. */
int wf_reporter_start(int64_t period_ns);
void wf_reporter_stop(void);

/* Any thread; takes no lock. */
void wf_reporter_rouse(void);

/* The process is about to end: waits a while for the trace to be written. Also in a handler. */
void wf_reporter_finish(void);
