/* Stopping the world, for garbage collectors and snapshots. */
#ifndef WEFT_WORLD_H
#define WEFT_WORLD_H

#include <weft/base.h>

WEFT_BEGIN_DECLS

/** What a stopped task holds. Every pointer that it can reach is in one of the two ranges. */
typedef struct weft_task_roots {
	uint64_t id;
	const char *name;       /* or NULL */
	const void *stack_low;  /* the live part of its stack; empty before it starts */
	const void *stack_high; /* one past the end */
	const void *registers;  /* its saved registers; before it starts, its argument */
	size_t registers_size;  /* in bytes */
} weft_task_roots;

/**
 * Returns once no task but the caller runs, outside announced blocking calls. Plain threads go on.
 * Any thread; a task keeps its thread. Returns 0, or -ESRCH if no runtime is running.
 *
 * Until weft_world_start() the caller may make no weft call but weft_world_each_task() and
 * weft_now(), and may take no lock that a task could hold: that rules out malloc and stdio.
 * A task in an unannounced blocking call is stopped by a signal, so that call can fail with EINTR.
 */
WEFT_API int weft_world_stop(void);

/**
 * Calls visit for every task, the caller included, until it returns nonzero. Returns that value,
 * or 0. Aborts unless the caller has stopped the world.
 */
WEFT_API int weft_world_each_task(int (*visit)(const weft_task_roots *task, void *arg), void *arg);

/** Lets the tasks run again. Aborts unless the caller has stopped the world. */
WEFT_API void weft_world_start(void);

WEFT_END_DECLS

#endif
