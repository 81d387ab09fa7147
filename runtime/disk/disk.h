/* Waiting for the disk. The caller is a task outside the runtime. */
#pragma once

#include "netpoll/disk.h"
#include "runtime/io/call.h"

/*
 * Performs op and parks until the kernel has done with it. Returns its result, or -ETIMEDOUT or
 * -ECANCELED if it was given up without effect.
 */
ssize_t wf_disk_run(const struct disk_op *op, int64_t deadline);

/* Performs op on the caller's thread, whose P moves on if that blocks. */
ssize_t wf_disk_run_here(const struct disk_op *op);

/*
 * For an operation that seldom waits, where the kernel cannot say beforehand: runs it on the
 * caller's thread, unless so many threads are in such calls that they must be waiting after all.
 */
ssize_t wf_disk_run_hopefully(const struct disk_op *op, int64_t deadline);

/* Call after an operation that did not park, so that a loop of them lets other tasks run. */
void wf_disk_spend(void);
