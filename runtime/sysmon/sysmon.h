/* The thread that watches the running Ps. It holds no P and takes no libc lock. */
#pragma once

#include <stdint.h>

#include "numa/mask.h"

/* Returns 0 or -errno. */
int wf_sysmon_start(void);
void wf_sysmon_stop(void);
void wf_sysmon_confine(const struct cpu_mask *cpus);
/* Releases the rest, once no other thread of the runtime is left. */
void wf_sysmon_free(void);

/* These do nothing without sysmon. Any thread. */
void wf_sysmon_rouse(void);
/* Rouses it unless it will look by then anyway. */
void wf_sysmon_look_by(int64_t when);
