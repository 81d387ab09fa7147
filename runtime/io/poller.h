/*
 * A P's share of the netpoller, as the scheduler sees it: the socket requests that its tasks have
 * queued, and the descriptors that they wait on. Nothing here takes a libc lock once it is open.
 */
#pragma once

#include <weft/runtime.h>

#include "base/compiler.h"
#include "netpoll/linger.h"

struct task_list;

struct poller {
	/* Requests that await a flush, newest first. The P's holder pushes; anyone takes them all.
	 */
	_Atomic(struct batched_request *) batch;
	/* Descriptors in the epoll set. Only the P's holder raises it, or a stopped world. */
	_Atomic uint32_t descriptors;
	/* Readable while there are events to collect. */
	int epoll_fd;
	int wake_fd;
	atomic_bool wake_expected;
	/* Only the P's holder. NULL where requests are plain system calls. */
	struct ring *ring;
	/* Only the thread in wf_poller_sleep(). */
	struct linger_record lingering;
};

/* Prepares the descriptor table. Returns 0 or -errno. */
int wf_io_start(weft_netpoll wanted, unsigned ring_entries);
/* Releases it, once every poller is closed. Also safe after a failed start. */
void wf_io_stop(void);

/*
 * Returns 0 or -errno. A refused ring is an error only if io_uring was demanded; otherwise every
 * poller goes over to plain system calls. Call it on a thread of the runtime: closing a ring
 * interrupts the thread that made it.
 */
int wf_poller_open(struct poller *poller);
void wf_poller_close(struct poller *poller);

/* Moves a dead P's descriptors to another poller. The world is stopped and the batch is flushed. */
void wf_poller_bequeath(struct poller *dead, struct poller *heir);

/*
 * Performs the requests queued on from, and adds their tasks to ready. Any thread may; own is the
 * poller of the P that the caller holds, whose ring is used, or NULL.
 */
void wf_poller_flush(struct poller *from, struct poller *own, struct task_list *ready);

/* Adds the tasks whose descriptors are ready, a bounded number, without waiting. Any thread may. */
void wf_poller_collect(struct poller *poller, struct task_list *ready);

/* As wf_poller_collect(), but first sleeps until an event, a wake or the deadline. One at a time.
 */
void wf_poller_sleep(struct poller *poller, int64_t deadline, struct task_list *ready);

/*
 * Brackets the time in which wf_poller_wake() must not be lost: from before the sleeper lets
 * wakers find it until wf_poller_sleep() returns. A collector that swallows a wake in that time
 * sends it again.
 */
void wf_poller_expect_wake(struct poller *poller, bool expected);
void wf_poller_wake(struct poller *poller);
