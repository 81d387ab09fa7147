/* Making a socket request on behalf of a task, in company with others where that pays. */
#pragma once

#include "netpoll/ring.h"
#include "runtime/wait/wait.h"

struct batched_request {
	struct socket_request request;
	struct waiter *waiter;
	/* If set, the flush calls this in place of making a request. It readies no task. */
	void (*action)(struct batched_request *);
};

/* Adds to the caller's P's batch. It must stay valid until it has been flushed. */
void wf_batch_push(struct machine *m, struct batched_request *batched);

/* Whether a request made now would share a system call with those of other tasks. */
bool wf_batch_worthwhile(const struct machine *m);

/* Queues a request on the caller's P and parks until it is flushed. Returns its result. */
ssize_t wf_batch_perform(struct machine **m, const struct socket_request *request);
