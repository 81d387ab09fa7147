/*
 * One public call's use of one direction of a descriptor:
 *
 *	if (wf_call_begin(&call)) fail;
 *	result = wf_call_retry(&call, attempt, argument);
 *	wf_call_end(&call);
 *
 * In between the task is inside the runtime, unless it steps out. A call can be begun again, and
 * then fails with -EBADF if the descriptor was closed since, even if its number is in use again.
 */
#pragma once

#include "netpoll/ring.h"
#include "runtime/io/descriptor.h"

struct io_call {
	/* The caller sets these. */
	int fd;
	enum direction direction;
	const char *reason;
	int64_t deadline;

	struct machine *m;
	struct descriptor *entry;
	struct fd_traits traits;
	uint32_t generation;
	uint32_t edges; /* the direction's count before the latest attempt */
	bool known_dry; /* a TCP socket has had no edge since it was emptied */
	bool drained;   /* set by the caller if its last attempt emptied a TCP socket */
	bool has_unread;
	bool has_turn;
	bool contended; /* it had to wait for its turn */
	bool parked;
};

/* Why the caller, who is outside the runtime, may not start I/O: -EPERM, -ECANCELED, -ETIMEDOUT or
 * 0. */
int wf_io_refusal(void);

/* Tries once, without waiting. Returns a count or -errno, -EAGAIN if it has to wait for an edge. */
typedef ssize_t io_attempt(struct io_call *call, void *argument);

/*
 * Enters the runtime and becomes a user of the descriptor. It also waits to have the direction to
 * itself, unless the kernel keeps concurrent calls apart: in reading a socket or sending a message.
 * Returns 0, or -errno with nothing left to end.
 */
int wf_call_begin(struct io_call *call);
void wf_call_end(struct io_call *call);

/* Waits to have the direction to itself, if it has not already. Returns 0 or -errno. */
int wf_call_take_turn(struct io_call *call);

/* Parks until the direction has had an edge since the latest attempt began. Returns 0 or -errno. */
int wf_call_wait(struct io_call *call);

/* For calls that can go on for long without waiting: why this one must stop, or 0. */
int wf_call_check(struct io_call *call);

/* An io_attempt whose argument is a struct socket_request. May park to join a batch. */
ssize_t wf_call_request(struct io_call *call, void *request);

HOT_INLINE ssize_t wf_call_retry(struct io_call *call, io_attempt *attempt, void *argument)
{
	ssize_t result;

	while ((result = attempt(call, argument)) == -EAGAIN && !(result = wf_call_wait(call)))
		;
	return result;
}

static inline void wf_call_step_out(struct io_call *call)
{
	wf_leave(call->m);
}

static inline void wf_call_step_in(struct io_call *call)
{
	call->m = wf_enter();
}
