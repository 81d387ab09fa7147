/*
 * What AddressSanitizer, ThreadSanitizer and Valgrind need to be told. sanitize.c has the reasons.
 *
 * The tool is found when the library is loaded, so one build serves checked and ordinary programs.
 * In an ordinary one each hook is a branch that is never taken.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/compiler.h"

struct machine;
struct stack;

enum checker {
	CHECKER_NONE,
	CHECKER_ADDRESS,
	CHECKER_THREAD,
	CHECKER_VALGRIND,
};

extern __attribute__((visibility("hidden"))) uint8_t wf_checker;

HOT_INLINE bool wf_sanitizing(void)
{
	return unlikely(wf_checker != CHECKER_NONE);
}

/*
 * Stands in for wf_context_switch(), once m->task is the task to run or NULL for the scheduler.
 * from is the stack to leave, or NULL for the scheduler's.
 */
SLOW_PATH struct machine *wf_sanitize_switch(struct stack *from, void *context, struct machine *m);
/* The same, from the stack of a task that has ended. */
SLOW_PATH _Noreturn void wf_sanitize_exit(struct stack *from, void *context, struct machine *m);

/* Bracket the life of a thread that the runtime has started. */
void wf_sanitize_thread_begin(void);
void wf_sanitize_thread_end(void);

/* In a copy of the process, which runs on this stack and reads what other threads were writing. */
void wf_sanitize_clone_begin(const void *stack, size_t size);

/*
 * Begins or ends a stretch whose calls to the C library TSan is not to check, because the runtime
 * has put them in order by means that it cannot see. The task must not park in between.
 */
void wf_sanitize_hide(bool hidden);

/* A memcpy() between the memory of two tasks. */
static inline void wf_sanitize_copy(void *to, const void *from, size_t size)
{
	wf_sanitize_hide(true);
	memcpy(to, from, size);
	wf_sanitize_hide(false);
}

/* The ways in which one task's work comes before another's. Each object has one or two. */
enum order {
	ORDER_OBJECT,  /* a lock, a semaphore, a once, a group; a task's start */
	ORDER_READERS, /* the readers of a read-write lock; the places in a group with a limit */
	ORDER_SENT,    /* a channel, which may have been freed by the time of the acquire */
	ORDER_TAKEN,
	ORDER_CANCEL, /* these three have no object */
	ORDER_END,
	ORDER_IO,
};

SLOW_PATH void wf_sanitize_note_release(const void *object, enum order order);
SLOW_PATH void wf_sanitize_note_acquire(const void *object, enum order order);

/* Comes before the operation that lets another task go on. */
HOT_INLINE void wf_sanitize_release(const void *object, enum order order)
{
	if (wf_sanitizing())
		wf_sanitize_note_release(object, order);
}

/* Comes after the operation that let this task go on. */
HOT_INLINE void wf_sanitize_acquire(const void *object, enum order order)
{
	if (wf_sanitizing())
		wf_sanitize_note_acquire(object, order);
}

/* Acquires if result is 0, and returns result. */
HOT_INLINE int wf_sanitize_acquired(const void *object, enum order order, int result)
{
	if (wf_sanitizing() && !result)
		wf_sanitize_note_acquire(object, order);
	return result;
}
