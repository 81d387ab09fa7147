/* Sleeping on a word. Safe in a signal handler; errno is kept. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Set under ThreadSanitizer, which holds a signal back until its thread next calls the C library. A
 * sleep then has to end at a signal, and make such a call.
 */
extern bool wf_signals_are_deferred;
void wf_take_deferred_signals(void);

/* Sleeps while *word is value. May return for no reason. False once the deadline has passed. */
bool wf_futex_wait(_Atomic uint32_t *word, uint32_t value, int64_t deadline);

/* Sleeps for about this long, on no word. A signal may cut it short. */
void wf_nap(int64_t ns);

/* Wakes up to count sleepers. Harmless if the word has since been freed. */
void wf_futex_wake(_Atomic uint32_t *word, int count);
