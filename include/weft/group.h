/* Groups: awaiting, limiting and cancelling tasks together. */
#ifndef WEFT_GROUP_H
#define WEFT_GROUP_H

#include <weft/base.h>
#include <weft/task.h>

WEFT_BEGIN_DECLS

/** Flag: the first task to return a negative result cancels the rest. */
#define WEFT_GROUP_FAIL_FAST 0x1u

/** Settings for a group. A zero field means the default. */
typedef struct weft_group_options {
	size_t size; /* sizeof(weft_group_options), which lets the struct grow */
	/* From then on every descendant is as if cancelled, but its calls fail with -ETIMEDOUT. */
	int64_t deadline;
	/* Most tasks that run at once. The rest queue, in order and with no stack. */
	unsigned limit;
	unsigned flags;
} weft_group_options;

/**
 * Makes a group, which is cancelled with the task that made it and inherits that task's deadline.
 * Any thread; never parks. Returns NULL with errno set to ENOMEM or EINVAL.
 */
WEFT_API weft_group *weft_group_new(unsigned flags);

/** As weft_group_new(), with a deadline or a limit. */
WEFT_API weft_group *weft_group_new_with(const weft_group_options *options);

/** As weft_go(), as a member of group. Never parks, even at the group's limit. */
WEFT_API int weft_group_go(weft_group *group, weft_fn *fn, void *arg);

/**
 * Parks until every member has ended. *first_error receives the first negative result so far, or
 * 0. The group can be used again. Any thread. Returns 0 only once all have ended; else -ETIMEDOUT,
 * -ECANCELED, or -EDEADLK if the caller is a member.
 */
WEFT_API int weft_group_wait(weft_group *group, int *first_error, int64_t deadline);

/**
 * Cancels the members, present and future, and the groups that they made, to any depth.
 * Any thread; never parks.
 */
WEFT_API void weft_group_cancel(weft_group *group);

/**
 * Cancels and awaits what still runs, whatever happens, then frees the group. NULL is ignored.
 * Any thread but a member; may park.
 */
WEFT_API void weft_group_free(weft_group *group);

WEFT_END_DECLS

#endif
