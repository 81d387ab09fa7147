/* Telling a stack overflow from the program's other faults. */
#pragma once

/* Returns 0 or -errno. */
int wf_overflow_start(void);
void wf_overflow_stop(void);
