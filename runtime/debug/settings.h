/* WEFT_DEBUG and WEFT_TRACE. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct debug_settings {
	int64_t period_ns;         /* or 0 */
	char trace_path[PATH_MAX]; /* or "" */
};

/* Reports a bad value, and returns false. */
bool wf_debug_settings_read(struct debug_settings *settings);
