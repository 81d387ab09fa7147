/*
 * weft: Go's scheduler for C.
 *
 * Failures are returned as -errno; constructors return NULL and set errno. Out-parameters may be
 * NULL. Times are nanoseconds on CLOCK_MONOTONIC.
 *
 * A call that can wait on another party takes an absolute deadline last and fails with -ETIMEDOUT;
 * a deadline in the past makes it a try. In a cancelled task such a call fails with -ECANCELED
 * before it tries anything, unless shielded. One that has already taken effect reports that effect.
 *
 * A task may change thread in weft_yield() and in a call that can park, and nowhere else. "Any
 * thread" means a task or a plain thread, which waits on a futex where a task would park. I/O needs
 * a task, and fails with -EPERM elsewhere. No call may be made from a signal handler.
 */
#ifndef WEFT_H
#define WEFT_H

#include <weft/base.h>
#include <weft/buffer.h>
#include <weft/chan.h>
#include <weft/debug.h>
#include <weft/file.h>
#include <weft/group.h>
#include <weft/histogram.h>
#include <weft/io.h>
#include <weft/measure.h>
#include <weft/net.h>
#include <weft/numa.h>
#include <weft/process.h>
#include <weft/runtime.h>
#include <weft/serve.h>
#include <weft/sync.h>
#include <weft/task.h>
#include <weft/thread.h>
#include <weft/version.h>
#include <weft/world.h>

#endif
