/*
 * Holding a file open through a call, without writing to its entry.
 *
 * Tasks on many Ps read one file, and counting them as users would pass its entry from cache to
 * cache. So a holder names the entry in its P's *berth*, and then checks that the entry still
 * allows berths. A closer forbids them, and then turns each berth that names the entry into an
 * ordinary user. Both sides are sequentially consistent, so one sees the other. A holder whose
 * berth is taken or forbidden is an ordinary user from the start.
 */
#pragma once

#include "runtime/io/descriptor.h"

struct hold {
	struct descriptor *entry;
	struct berth *berth; /* or NULL */
};

/*
 * For tasks, outside the runtime. Makes weft_close() wait until the release. Returns 0, -EBADF,
 * -ENOMEM, or why the caller may not start I/O: -EPERM, -ECANCELED or -ETIMEDOUT.
 */
int wf_hold(struct hold *hold, int fd);
void wf_hold_release(const struct hold *hold);

/* Counts every holder of a locked entry among its users. */
void wf_holds_count(struct descriptor *entry);
