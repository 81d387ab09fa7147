/* Turning the caller's settings and the environment into the runtime's. */
#pragma once

#include <weft/runtime.h>

/* Fills in every default but that of procs. Returns 0, or reports the cause and returns -EINVAL. */
int wf_config_load(weft_config *config, const weft_config *given);
