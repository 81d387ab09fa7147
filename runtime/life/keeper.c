#include "runtime/life/keeper.h"

#include <string.h>
#include <weft/thread.h>

#include "base/clock.h"
#include "base/futex.h"
#include "runtime/debug/leaks.h"
#include "runtime/debug/observe.h"
#include "runtime/life/cleanup.h"
#include "runtime/life/crew.h"
#include "runtime/life/phase.h"
#include "runtime/life/place.h"
#include "runtime/life/resize.h"
#include "runtime/sched/idle.h"
#include "runtime/sched/spare.h"
#include "runtime/sched/world.h"
#include "runtime/stack/guard.h"
#include "runtime/stack/overflow.h"
#include "runtime/sysmon/preempt.h"
#include "runtime/sysmon/sysmon.h"
#include "runtime/task/blocking.h"

enum {
	/* Threads and stacks that go unused for a whole round are given back. */
	ROUND_NS = 1000000000,
	/* After a thread could not be made, or had yet to end. */
	RETRY_NS = 10000000,
};

static struct {
	struct thread thread;
	_Atomic uint32_t roused;
	_Atomic bool stopping;

	/* One request at a time, under the lock. The build is the first. */
	struct sleeplock request_lock;
	_Atomic uint32_t pending;
	int requested_procs;
	int result;

	/* Its own. */
	int procs; /* or 0 to follow the mask and the quota */
	int64_t round_at;
	uint64_t ticks;
	bool quiet; /* the last round found nothing done and nothing to give back */
} keeper;

void wf_keeper_rouse(void)
{
	if (!atomic_load(&keeper.roused) && !atomic_exchange(&keeper.roused, true))
		wf_futex_wake(&keeper.roused, 1);
}

static void answer(int result)
{
	keeper.result = result;
	atomic_store(&keeper.pending, false);
	wf_futex_wake(&keeper.pending, 1);
}

static int await_answer(void)
{
	while (atomic_load(&keeper.pending))
		wf_futex_wait(&keeper.pending, true, WEFT_FOREVER);
	return keeper.result;
}

static int explain(int error, const char *step)
{
	if (error)
		wf_report("cannot %s: %s", step, strerrordesc_np(-error));
	return error;
}

/* One thread is enough to run on, and more are tried for when they are needed. */
static int start_crew(void)
{
	int wanted = LESSER(PEEK(wf_rt.live_procs) + SPARES_KEPT, wf_rt.config.max_threads);
	int error = wf_crew_add();

	for (int started = 1; !error && started < wanted && !wf_crew_add(); started++)
		;
	return error;
}

static int build(void)
{
	const weft_config *config = &wf_rt.config;
	int error;

	if ((error = wf_observe_start()) ||
	    (error = explain(wf_nodes_make(), "read the topology")) ||
	    (error = explain(wf_guards_start(), "prepare the stacks")) ||
	    (error = explain(wf_overflow_start(), "handle SIGSEGV")) ||
	    (error = explain(wf_preempt_start(), "handle the preemption signal")) ||
	    (error = explain(wf_io_start(config->netpoll, config->ring_entries), "prepare I/O")) ||
	    (error = explain(wf_procs_resize(keeper.procs), "make the Ps")) ||
	    (error = explain(start_crew(), "start a thread")))
		return error;
	return explain(wf_sysmon_start(), "start sysmon");
}

/* Also after a build that failed at any step. */
static void take_down(void)
{
	wf_sysmon_stop();
	wf_procs_stop();
	/* Only now is every P's batch flushed, which may point into what these free. */
	wf_run_cleanups();
	wf_crew_dismiss();
	wf_observe_stop();
	wf_sysmon_free();
	wf_procs_free();
	wf_io_stop();
	wf_preempt_stop();
	wf_overflow_stop();
	wf_guards_stop();
	wf_nodes_free();
}

static bool for_each_pool(bool (*tend)(struct stack_pool *))
{
	bool any = false;

	for (int i = 0; i < wf_rt.node_count; i++)
		for (int size_class = 0; size_class < STACK_CLASSES; size_class++)
			any |= tend(&wf_rt.nodes[i]->stacks[size_class]);
	return any;
}

static void do_round(int64_t now)
{
	uint64_t ticks = 0;

	wf_procs_resize(keeper.procs);
	wf_crew_retire(now - ROUND_NS);
	for (int i = 0; i < wf_proc_count(); i++)
		ticks += PEEK(wf_rt.procs[i]->tick);
	keeper.quiet =
		!for_each_pool(wf_stack_pool_age) && !wf_spare_surplus() && ticks == keeper.ticks;
	if (ticks == keeper.ticks && wf_observe_lull())
		keeper.quiet = false;
	keeper.ticks = ticks;
	keeper.round_at = now + ROUND_NS;
}

/* Returns whether it has to try again. */
static bool restock(void)
{
	while (wf_spare_shortfall() > 0)
		if (wf_crew_add())
			return true;
	return false;
}

static void change_procs(void)
{
	int error = wf_procs_resize(keeper.requested_procs);

	if (!error)
		keeper.procs = keeper.requested_procs;
	answer(error);
}

/* Pairs with wf_rouse_dozers(). */
static bool begin_dozing(void)
{
	keeper.quiet = false;
	atomic_fetch_or(&wf_rt.dozing, DOZING_KEEPER);
	return wf_all_idle();
}

/* Returns when there will be more to do. */
static int64_t keep_house(bool *trimming)
{
	int64_t now = wf_now();
	bool retry = restock();

	if (atomic_load(&keeper.pending))
		change_procs();
	if (now >= keeper.round_at) {
		do_round(now);
		*trimming = true;
	}
	retry |= wf_crew_reap();
	*trimming = *trimming && for_each_pool(wf_stack_pool_trim);
	if (*trimming)
		return 0;
	if (retry)
		return now + RETRY_NS;
	return keeper.quiet && begin_dozing() ? WEFT_FOREVER : keeper.round_at;
}

static void keeper_main(void *unused)
{
	int error = build();
	bool trimming = false;

	(void)unused;
	keeper.round_at = wf_now() + ROUND_NS;
	wf_leaks_start();
	answer(error);
	while (!error) {
		atomic_store(&keeper.roused, false);
		if (atomic_load(&keeper.stopping))
			break;
		wf_futex_wait(&keeper.roused, false, keep_house(&trimming));
	}
	wf_leaks_stop();
	take_down();
}

int wf_keeper_start(void)
{
	keeper.procs = wf_rt.config.procs;
	keeper.quiet = false;
	atomic_store(&keeper.stopping, false);
	atomic_store(&keeper.pending, true);

	int error = wf_thread_start(&keeper.thread, "weft-keeper", -1, keeper_main, NULL);

	if (!explain(error, "start a thread") && (error = await_answer()))
		wf_thread_join(&keeper.thread);
	return error;
}

void wf_keeper_stop(void)
{
	atomic_store(&keeper.stopping, true);
	wf_keeper_rouse();
	wf_thread_join(&keeper.thread);
}

int weft_set_procs(int procs)
{
	if (procs < 0 || procs > WEFT_MAX_PROCS)
		return -EINVAL;
	if (!wf_visit_begin(PHASE_DRAINING))
		return -ESRCH;
	wf_long_call_begin();
	wf_lock(&keeper.request_lock);
	keeper.requested_procs = procs;
	atomic_store(&keeper.pending, true);
	wf_keeper_rouse();

	int result = await_answer();

	wf_unlock(&keeper.request_lock);
	weft_syscall_exit();
	wf_visit_end();
	return result;
}
