/* The way to a node's disk thread. */
#pragma once

#include <limits.h>

#include "netpoll/disk.h"

/* Not an errno: there is no ring, so nothing was tried. */
#define DISK_NO_RING INT_MIN

/* As wf_disk_run(), through the ring of the caller's node; or DISK_NO_RING. */
int wf_disk_queue_run(const struct disk_op *op, int64_t deadline);
