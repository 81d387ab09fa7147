/*
 * Guards below stacks.
 *
 * Since Linux 6.13 a guard is a mark in the page table, and every stack keeps its own. Before that
 * it is a mapping, of which a process has some 65,000. The first stacks then keep theirs, and the
 * rest share *floating* guards, which move to whichever stacks are about to run.
 */
#pragma once

#include <sys/uio.h>

#include "runtime/stack/stack.h"

/* Returns 0 or -ENOMEM. */
int wf_guards_start(void);
void wf_guards_stop(void);

enum guard_kind {
	GUARD_FLOATING,
	GUARD_MARKED,
	GUARD_MAPPED,
};

/* Guards the GUARD_SIZE bytes at an address for good, unless the answer is GUARD_FLOATING. */
enum guard_kind wf_guard_install(char *guard);
/* Makes them all GUARD_MARKED in one system call, or returns false. */
bool wf_guard_mark_all(const struct iovec *ranges, size_t count);
/* madvise() on many ranges at once. Returns the bytes advised, or -1, as before Linux 6.15. */
ssize_t wf_advise_all(const struct iovec *ranges, size_t count, int advice);
/* Notes that guards of kind GUARD_MAPPED were unmapped. */
void wf_guards_unmapped(unsigned count);

/* Gives a floating stack its guard, which stays while its sp is NULL. False if out of mappings. */
bool wf_guard_claim(struct stack *stack);
/* Takes the guard from a floating stack that is free. */
void wf_guard_release(struct stack *stack);
