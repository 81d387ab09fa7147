/* Living with threads: blocking calls, thread locks and preemption. */
#ifndef WEFT_THREAD_H
#define WEFT_THREAD_H

#include <weft/base.h>

WEFT_BEGIN_DECLS

/**
 * Announces that what follows may block this thread. Make no weft call until weft_syscall_exit().
 * This is a hint: a task that blocks unannounced loses its P too, only later. Does nothing on a
 * plain thread. Never parks.
 */
WEFT_API void weft_syscall_enter(void);

/** Ends the announced call, waiting for a P if it was lost. Keeps errno and the thread. */
WEFT_API void weft_syscall_exit(void);

/** Calls fn between weft_syscall_enter() and weft_syscall_exit(), and returns its result. */
WEFT_API int weft_call_blocking(weft_fn *fn, void *arg);

/**
 * Gives the task its present thread to itself until the matching weft_thread_unlock(), for
 * libraries that keep state in the thread. Locks nest. If the task ends while locked, the thread
 * ends too. Does nothing on a plain thread. Never parks.
 */
WEFT_API void weft_thread_lock(void);

/** Ends the innermost thread lock. Aborts if the task has none. Never parks. */
WEFT_API void weft_thread_unlock(void);

/**
 * Begins a section in which the task is not preempted, and which a stop of the world waits for.
 * Sections nest. A task that blocks or parks in one still gives up its P. Does nothing on a plain
 * thread. Never parks.
 */
WEFT_API void weft_preempt_disable(void);

/** Ends the innermost section. Aborts if the task has none. Keeps the thread. */
WEFT_API void weft_preempt_enable(void);

WEFT_END_DECLS

#endif
