/* Walking a stack that is not the caller's, with the unwinder that C++ exceptions use. */
#pragma once

#include <stdbool.h>

#include "runtime/debug/frame.h"

enum {
	MOST_FRAMES = 64,
};

struct calls {
	int count;
	bool whole;   /* the walk reached the start of the task */
	bool guessed; /* with the help of wf_unwind_guessing() */
	uintptr_t pcs[MOST_FRAMES];
};

/* Gets the unwinder's first use over: in a static program that calls malloc(). */
void wf_unwind_prepare(void);

/* Innermost first. A wrong frame can fault; see wf_try(). */
void wf_unwind(struct frame from, struct calls *calls);

/* The same for a frame whose frame pointer is unknown, in a stack that ends at top. */
void wf_unwind_guessing(struct frame from, const void *top, struct calls *calls);

/* In a snapshot: from now on a fault, an abort or SIGALRM only ends the wf_try() that it is in. */
void wf_catch_faults(void);

/* Returns whether fn returned. */
bool wf_try(void (*fn)(void *arg), void *arg);
