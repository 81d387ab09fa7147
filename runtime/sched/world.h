/*
 * Stopping every P. Tasks that are in their own code lose their Ps and run on until a signal or
 * their next call, so no blocking call is disturbed.
 */
#pragma once

/* Takes the world lock, and returns once every live P is stopped. The caller holds no P. */
void wf_procs_stop(void);

/* Hands off every live P, and releases the world lock. */
void wf_procs_start(void);
