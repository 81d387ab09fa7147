/*
 * Waiting for the readiness of descriptors, as one of the things that may end a wait.
 *
 *	wf_watch_check() on each; if one is ready, done
 *	waiter = wf_wait_begin();
 *	wf_watch_arm() on each; on failure abandon the wait
 *	token = wf_wait_park();
 *	wf_watch_disarm() on each that was armed, the winner too
 *
 * Readiness that comes between the check and the arming is not lost. Tasks only, inside the
 * runtime. Arming and disarming make a system call, so hold no lock.
 */
#pragma once

#include <poll.h>

#include "runtime/wait/waitq.h"

#define WATCHABLE_EVENTS (POLLIN | POLLOUT | POLLPRI | POLLRDHUP)

struct watch {
	/* The caller sets these. */
	int fd;
	int events;

	struct wait_link link;
	struct descriptor *descriptor;
	uint32_t generation;
};

/* Returns the events that are ready now, 0 for none, -EBADF, or -EINVAL for bad events. */
int wf_watch_check(int fd, int events);

/* Lets readiness claim waiter, whose park then returns token. Returns 0, or -errno if not armed. */
int wf_watch_arm(struct machine *m, struct watch *watch, struct waiter *waiter, int token);

/*
 * Ends a watch; won says that the park returned its token. For the winner, returns -EBADF if the
 * descriptor was closed, and otherwise what wf_watch_check() says: if that is 0, someone else has
 * used up the readiness, and the caller starts over. Returns 0 for the others.
 */
int wf_watch_disarm(struct machine *m, struct watch *watch, bool won);

/*
 * All of the above, from outside the runtime. Returns the index of a watch that is ready and stores
 * its events in *ready, or returns -errno. The wait ends with -ETIMEDOUT or -ECANCELED as usual.
 */
int wf_watch_any(struct watch *watches, int count, int *ready, const char *reason,
		 int64_t deadline);
