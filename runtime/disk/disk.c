/* Chooses where a file operation runs: in the node's ring, or on the task's own thread. */
#include "runtime/disk/disk.h"

#include <weft/runtime.h>
#include <weft/thread.h>

#include "base/clock.h"
#include "runtime/disk/queue.h"
#include "runtime/wait/wait.h"

/* Threads that may be in hopeful calls, beyond the one for each P that could be running. */
#define MAX_DISAPPOINTED 8

static _Atomic int hopeful_calls;

void wf_disk_spend(void)
{
	struct machine *m = wf_enter();

	wf_spend(&m);
	wf_leave(m);
}

ssize_t wf_disk_run_here(const struct disk_op *op)
{
	weft_syscall_enter();

	ssize_t result = wf_disk_perform(op);

	weft_syscall_exit();
	wf_disk_spend();
	return result;
}

ssize_t wf_disk_run(const struct disk_op *op, int64_t deadline)
{
	int result = wf_io_refusal();

	if (result)
		return result;
	if (wf_expired(deadline))
		return -ETIMEDOUT;
	result = wf_disk_queue_run(op, deadline);
	return result == DISK_NO_RING ? wf_disk_run_here(op) : result;
}

ssize_t wf_disk_run_hopefully(const struct disk_op *op, int64_t deadline)
{
	if (PEEK(hopeful_calls) >= weft_procs() + MAX_DISAPPOINTED)
		return wf_disk_run(op, deadline);
	weft_syscall_enter();
	atomic_fetch_add_explicit(&hopeful_calls, 1, memory_order_relaxed);

	ssize_t result = wf_disk_perform(op);

	atomic_fetch_sub_explicit(&hopeful_calls, 1, memory_order_relaxed);
	weft_syscall_exit();
	wf_disk_spend();
	return result;
}
