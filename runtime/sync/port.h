/*
 * A port is what channels and tickers have in common: a lock, the queues of those who wait, and an
 * end. It is the first member of a block from malloc(), and the thing that a select queues on.
 *
 * A waiter that was woken by its deadline, or by another case of its select, still has to come back
 * for its link. Its owner cannot see that: as far as it knows, a close woke everyone. So freeing a
 * port that has such waiters only marks it, and the last of them to leave frees the memory.
 */
#pragma once

#include "runtime/wait/waitq.h"

enum side {
	RECEIVERS,
	SENDERS,
};

struct port {
	struct spinlock lock;
	/* The rest is written under the lock. */
	_Atomic bool closed;
	bool freed;
	uint32_t pins;          /* by selects that may look at it again after they are woken */
	struct waitq queues[2]; /* by side */
};

/* What an operation returns when it would have to wait. No caller of the library sees it. */
enum {
	NOT_READY = -EAGAIN
};

/* Marks the port closed and fails its waiters with -EPIPE. Call it outside the runtime. */
void wf_port_close(struct port *port);

/* Unlocks the port and wakes all its waiters with outcome. */
void wf_port_unlock_waking_all(struct machine *m, struct port *port, int outcome);

/* Frees the block that port starts, for the public function call. Call it outside the runtime. */
void wf_port_free(struct port *port, const char *call);

/*
 * Withdraws a link that was not the one claimed. True if that leaves it to the caller to free()
 * the port, once outside the runtime.
 */
bool wf_port_leave(struct port *port, enum side side, struct wait_link *link);

/* Drops a pin. Returns as wf_port_leave() does. */
bool wf_port_unpin(struct port *port);
