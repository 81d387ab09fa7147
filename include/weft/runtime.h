/* Starting, configuring and stopping the runtime. */
#ifndef WEFT_RUNTIME_H
#define WEFT_RUNTIME_H

#include <weft/base.h>

WEFT_BEGIN_DECLS

/** How socket requests reach the kernel. */
typedef enum weft_netpoll {
	WEFT_NETPOLL_AUTO,  /* $WEFT_NETPOLL if set; else io_uring, or epoll where it is refused */
	WEFT_NETPOLL_URING, /* io_uring, or fail to start */
	WEFT_NETPOLL_EPOLL, /* plain system calls */
} weft_netpoll;

/** Where the thread that holds a P may run. No choice widens the process's own CPU mask. */
typedef enum weft_pinning {
	WEFT_PIN_AUTO, /* $WEFT_PIN (node, cpu or none) if set; else WEFT_PIN_NODE */
	WEFT_PIN_NODE, /* on any CPU of the P's NUMA node */
	WEFT_PIN_CPU,  /* on one CPU */
	WEFT_PIN_NONE, /* anywhere */
} weft_pinning;

/** Flags for weft_config. */
#define WEFT_NO_SYSMON 0x1u         /* no preemption, and only announced calls give up their P */
#define WEFT_NO_DEADLOCK_CHECK 0x2u /* keep waiting when no task can ever run again */

/** The most Ps that a runtime can have. */
#define WEFT_MAX_PROCS 4096

/**
 * Settings for a runtime. A zero field means the default, and a field that is set wins over the
 * environment. Write `weft_config config = {.size = sizeof config, .procs = 4};`.
 */
typedef struct weft_config {
	size_t size;           /* sizeof(weft_config), which lets the struct grow */
	size_t stack_size;     /* usable bytes per task, 16 KiB to 1 GiB; 256 KiB */
	int64_t slice_ns;      /* run time before preemption, at least 100 us; 10 ms */
	int procs;             /* $WEFT_PROCS; else follows the CPU mask and the cgroup quota */
	int max_threads;       /* most threads that run tasks; 10,000 */
	int preempt_signal;    /* SIGURG */
	unsigned ring_entries; /* most socket requests in one batch, up to 4,096; 64 */
	weft_netpoll netpoll;
	weft_pinning pinning;
	unsigned flags;
	unsigned reserved; /* zero */
} weft_config;

/**
 * Runs fn as the first task. When fn returns, cancels the other tasks and awaits them (for ever,
 * if one ignores that), releases everything and returns fn's result. It can then be called again.
 * A NULL config means the defaults. Plain threads only. Fails as weft_start() does.
 */
WEFT_API int weft_run(const weft_config *config, weft_fn *fn, void *arg);

/**
 * Starts the runtime in the background, for a program that cannot give up its main thread. A
 * process has one runtime at a time. Plain threads only.
 *
 * Returns 0; -EBUSY if a runtime is running; -EINVAL for a bad setting or environment variable;
 * or -ENOMEM, -EMFILE or -EAGAIN when out of memory, descriptors or threads. A failure also
 * writes its cause to standard error.
 */
WEFT_API int weft_start(const weft_config *config);

/**
 * Cancels every task, awaits them all and releases everything that weft_start() took. Plain
 * threads only. Returns 0, -ESRCH if weft_start() has no runtime running, or -EDEADLK in a task.
 */
WEFT_API int weft_stop(void);

/** Returns the number of Ps, or 0 if no runtime is running. Any thread; never parks. */
WEFT_API int weft_procs(void);

/**
 * Changes the number of Ps; 0 returns to following the CPU mask and the cgroup quota. No task,
 * timer or socket is lost and no blocking call is disturbed. Any thread; a task keeps its thread.
 * Returns 0, -EINVAL, -ESRCH if no runtime is running, -ENOMEM or -EMFILE.
 */
WEFT_API int weft_set_procs(int procs);

/**
 * Returns the poller in use, or WEFT_NETPOLL_AUTO if no runtime is running. *why receives a phrase
 * that gives the reason, valid until the next start. Any thread; never parks.
 */
WEFT_API weft_netpoll weft_netpoll_in_use(const char **why);

WEFT_END_DECLS

#endif
