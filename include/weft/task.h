/* Tasks: starting, sleeping, cancellation and task-local storage. */
#ifndef WEFT_TASK_H
#define WEFT_TASK_H

#include <weft/base.h>

WEFT_BEGIN_DECLS

/** How firmly weft_task_options.node binds a task. */
typedef enum weft_placement {
	WEFT_NODE_ANY,    /* start on the caller's node; the node field is ignored */
	WEFT_NODE_PREFER, /* start on that node, and leave it only for a node that would sit idle */
	WEFT_NODE_STRICT, /* never leave that node, for as long as it has a P */
} weft_placement;

/** A set of tasks that are awaited and cancelled together. */
typedef struct weft_group weft_group;

/** Settings for one task. A zero field means the default. */
typedef struct weft_task_options {
	size_t size;       /* sizeof(weft_task_options), which lets the struct grow */
	weft_group *group; /* the group to join; none, so the task is detached */
	const char *name;  /* copied; shown in dumps, traces and overflow reports */
	size_t stack_size; /* usable bytes, 16 KiB to 1 GiB; the runtime's */
	weft_placement placement;
	int node; /* the kernel's number for a NUMA node */
} weft_task_options;

/**
 * Starts a detached task, which only the end of the runtime cancels. Any thread; never parks.
 * Returns 0, which means that fn will run even if it is cancelled first; -ENOMEM; or -ESRCH if no
 * runtime is running.
 */
WEFT_API int weft_go(weft_fn *fn, void *arg);

/**
 * As weft_go(), with options. Also fails with -EINVAL for a bad option, and with -ENODEV for a
 * node that does not exist or, if strict, has no P.
 */
WEFT_API int weft_go_with(const weft_task_options *options, weft_fn *fn, void *arg);

/** Lets other runnable tasks go first. The task may change thread. Any thread. */
WEFT_API void weft_yield(void);

/**
 * Parks for at least ns nanoseconds. Any thread. Returns 0, -ECANCELED, or -ETIMEDOUT if the
 * deadline of the task's group comes first.
 */
WEFT_API int weft_sleep(int64_t ns);

/** As weft_sleep(), until a point in time. */
WEFT_API int weft_sleep_until(int64_t when);

/**
 * Tells whether the task should stop: it was cancelled or its group's deadline has passed, and it
 * is not shielded. False on a plain thread. Never parks.
 */
WEFT_API bool weft_cancelled(void);

/**
 * Hides cancellation and the group's deadline until the matching weft_shield_end(), so that a
 * cancelled task can roll back or say goodbye. Shields nest, and a group made under one is not
 * cancelled with its maker. Does nothing on a plain thread. Never parks.
 */
WEFT_API void weft_shield_begin(void);

/** Ends the innermost shield. Aborts if the task has none. Never parks. */
WEFT_API void weft_shield_end(void);

/** Returns the task's number, unique in this runtime, or 0 on a plain thread. Never parks. */
WEFT_API uint64_t weft_task_id(void);

/** Returns the task's name, valid until it is renamed or ends, or NULL. Never parks. */
WEFT_API const char *weft_task_name(void);

/** Names the task with a copy of name. Never parks. Returns 0, -ENOMEM, or -EPERM outside a task.
 */
WEFT_API int weft_task_set_name(const char *name);

/** Names one pointer that every task has its own copy of, at first NULL. */
typedef unsigned weft_key;

/** The most keys that a process can make. */
#define WEFT_MAX_KEYS 1024

/**
 * Makes a key, which lasts as long as the process. When a task ends, destructor (which may be
 * NULL) runs in that task, shielded, for a value that is not NULL. Any thread; never parks.
 * Returns 0, or -EAGAIN past WEFT_MAX_KEYS.
 */
WEFT_API int weft_key_new(weft_key *key, void (*destructor)(void *value));

/** Returns the task's value for key, or NULL on a plain thread. Never parks. */
WEFT_API void *weft_key_get(weft_key key);

/** Sets the task's value for key. Never parks. Returns 0, -EINVAL, -ENOMEM, or -EPERM outside a
 * task. */
WEFT_API int weft_key_set(weft_key key, void *value);

WEFT_END_DECLS

#endif
