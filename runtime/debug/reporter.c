#include "runtime/debug/reporter.h"

#include <limits.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/futex.h"
#include "runtime/debug/notice.h"
#include "runtime/debug/observe.h"
#include "runtime/debug/summary.h"
#include "runtime/debug/timeline.h"

enum {
	/* A ring lasts about this long at the highest rate that can be written. */
	DRAIN_EVERY_NS = 10000000,
	FINISH_PATIENCE_NS = 2000000000,
};

static struct {
	struct thread thread;
	int64_t period_ns;
	_Atomic pid_t process; /* 0 unless it has been started */
	_Atomic uint32_t roused;
	_Atomic bool stopping;
	_Atomic uint32_t done;
} reporter;

void wf_reporter_rouse(void)
{
	atomic_store(&reporter.roused, true);
	wf_futex_wake(&reporter.roused, 1);
}

static void report(void *unused)
{
	int64_t summary_at = reporter.period_ns ? wf_now() + reporter.period_ns : WEFT_FOREVER;

	(void)unused;
	for (;;) {
		atomic_store(&reporter.roused, false);
		if (atomic_load(&reporter.stopping))
			break;
		wf_notices_print();
		wf_timeline_write();
		if (wf_now() >= summary_at) {
			wf_summary_print();
			summary_at = wf_now() + reporter.period_ns;
		}

		int64_t drain_at = wf_observing.traces ? wf_now() + DRAIN_EVERY_NS : WEFT_FOREVER;

		wf_futex_wait(&reporter.roused, false, LESSER(summary_at, drain_at));
	}
	wf_timeline_close();
	wf_notices_print();
	atomic_store(&reporter.done, true);
	wf_futex_wake(&reporter.done, INT_MAX);
}

int wf_reporter_start(int64_t period_ns)
{
	wf_notices_reset();
	wf_summary_reset();
	reporter.period_ns = period_ns;
	atomic_store(&reporter.stopping, false);
	atomic_store(&reporter.done, false);

	int error = wf_thread_start(&reporter.thread, REPORTER_NAME, -1, report, NULL);

	atomic_store(&reporter.process, error ? 0 : getpid());
	return error;
}

/* False if it is not running, as in a forked child. */
static bool ask_to_stop(void)
{
	if (atomic_load(&reporter.process) != getpid())
		return false;
	atomic_store(&reporter.stopping, true);
	wf_reporter_rouse();
	return true;
}

void wf_reporter_stop(void)
{
	if (ask_to_stop())
		wf_thread_join(&reporter.thread);
	atomic_store(&reporter.process, 0);
}

/* As a destructor, for a program that calls exit() while the runtime runs. */
__attribute__((destructor)) void wf_reporter_finish(void)
{
	if (!PEEK(reporter.process) || !ask_to_stop())
		return;
	for (int64_t give_up_at = wf_now() + FINISH_PATIENCE_NS;
	     !atomic_load(&reporter.done) && wf_futex_wait(&reporter.done, false, give_up_at);)
		;
}
