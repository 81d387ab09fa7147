/* Task dumps and statistics. */
#ifndef WEFT_DEBUG_H
#define WEFT_DEBUG_H

#include <weft/base.h>
#include <weft/histogram.h>

WEFT_BEGIN_DECLS

/** Flags for weft_dump(). */
#define WEFT_DUMP_EVERY_TASK 0x1u /* list all the tasks that share a stack, not only eight */

/**
 * Writes every task's name, state, wait, origin and stack to fd, as text. Tasks with the same stack
 * are listed together. Running tasks pause while the process is forked, and the copy does the
 * writing; no blocking call is interrupted, and no lock of the C library is needed.
 *
 * Any thread; a task keeps its thread until all is written. Returns 0, -ESRCH if no runtime is
 * running, -EINVAL for an unknown flag, -ENOMEM, or the error of a write, such as -EBADF or -EPIPE.
 */
WEFT_API int weft_dump(int fd, unsigned flags);

/**
 * What the runtime is doing. The figures are read one by one while it runs, so they need not add
 * up. Write `weft_stats stats = {.size = sizeof stats};`.
 */
typedef struct weft_stats {
	size_t size; /* sizeof(weft_stats), which lets the struct grow */

	/* At present. */
	uint64_t tasks;             /* started, and not ended */
	uint64_t procs;             /* Ps */
	uint64_t idle_procs;        /* those with nothing to run */
	uint64_t threads;           /* those that run tasks, spare ones included */
	uint64_t queued_local;      /* runnable tasks in the Ps' own queues */
	uint64_t queued_shared;     /* runnable tasks in the queues that a node's Ps share */
	uint64_t longest_queue;     /* of any one P */
	uint64_t preempted_threads; /* preempted tasks that wait for a P */
	uint64_t returning_threads; /* tasks back from a blocking call, or locked, that do */

	/* Since the runtime started. */
	uint64_t tasks_started;
	uint64_t switches;      /* times that a P turned to a task, or passed to a thread */
	uint64_t local_steals;  /* from a P of the same NUMA node */
	uint64_t remote_steals; /* from another node */
	uint64_t preemptions;
	uint64_t hand_offs; /* Ps that left a thread in a blocking call */
} weft_stats;

/**
 * Fills *stats, but for its size. Any thread; never parks. Returns 0, -ESRCH if no runtime is
 * running, or -EINVAL if stats is NULL or its size is wrong.
 */
WEFT_API int weft_stats_read(weft_stats *stats);

/**
 * Fills *delays with the nanoseconds that runnable tasks have waited for a P since the runtime
 * started. A busy thread times only some waits, and counts each for those that it skipped. Any
 * thread; never parks. Returns 0, -ESRCH if no runtime is running, or -EINVAL for NULL.
 */
WEFT_API int weft_stats_delays(weft_histogram *delays);

/**
 * Fills *batches with the number of socket requests in each batch given to io_uring. A request that
 * had no company is a plain system call, and is not counted. Otherwise as weft_stats_delays().
 */
WEFT_API int weft_stats_batches(weft_histogram *batches);

/** The Content-Type of the text from weft_stats_prometheus(). */
#define WEFT_PROMETHEUS_TYPE "text/plain; version=0.0.4; charset=utf-8"

/**
 * Returns all the statistics in Prometheus's text format, as a string to free(). Any thread; never
 * parks. Returns NULL and sets errno to ESRCH if no runtime is running, or to ENOMEM.
 */
WEFT_API char *weft_stats_prometheus(void);

WEFT_END_DECLS

#endif
