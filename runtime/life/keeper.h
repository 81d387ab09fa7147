/*
 * The keeper: the thread that does whatever may take a libc lock. It builds the runtime and takes
 * it down, starts and ends the other threads, changes the number of Ps and gives memory back. A
 * preempted task may keep it waiting, so nothing that holds a P ever waits for it.
 */
#pragma once

/* Returns once the runtime is built, with 0; or once it is taken down again, with -errno. */
int wf_keeper_start(void);

/* Takes the runtime down. No task is left. */
void wf_keeper_stop(void);

/* Any thread; takes no lock. */
void wf_keeper_rouse(void);
