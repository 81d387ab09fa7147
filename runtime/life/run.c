/* Starting and stopping the runtime. */
#include <string.h>
#include <unistd.h>

#include "base/barrier.h"
#include "base/futex.h"
#include "runtime/debug/leaks.h"
#include "runtime/io/table.h"
#include "runtime/life/config.h"
#include "runtime/life/keeper.h"
#include "runtime/life/phase.h"
#include "runtime/wait/wait.h"

struct first_task {
	weft_fn *fn;
	void *arg;
	int result;
	_Atomic uint32_t done;
};

static _Atomic bool in_background;

/* The child has only the thread that forked, which goes on as a plain one. */
static void after_fork_in_child(void)
{
	wf_this_machine = NULL;
	wf_table_abandon();
	wf_leaks_forked();
	POKE(wf_rt.live_procs, 0);
	POKE(in_background, false);
	for (enum phase from = PHASE_RUNNING; from < PHASE_FORKED; from++)
		wf_phase_change(from, PHASE_FORKED);
}

static int watch_forks(void)
{
	static bool watching;

	if (!watching)
		watching = !pthread_atfork(NULL, NULL, after_fork_in_child);
	if (!watching)
		wf_report("cannot register a fork handler: out of memory");
	return watching ? 0 : -ENOMEM;
}

static int build(const weft_config *config)
{
	memset(&wf_rt, 0, offsetof(struct runtime, procs));

	int error = wf_config_load(&wf_rt.config, config);

	if (error || (error = watch_forks()))
		return error;
	wf_rt.starter = gettid();
	pthread_sigmask(SIG_SETMASK, NULL, &wf_rt.signal_mask);
	sigdelset(&wf_rt.signal_mask, wf_rt.config.preempt_signal);
	sigdelset(&wf_rt.signal_mask, SIGSEGV);
	wf_rt.has_membarrier = wf_barrier_start();
	return wf_keeper_start();
}

static void turn_off(void)
{
	POKE(wf_rt.live_procs, 0);
	wf_phase_change(PHASE_CHANGING, PHASE_OFF);
}

static int start(const weft_config *config)
{
	enum phase found = wf_phase_change(PHASE_OFF, PHASE_CHANGING);

	if (found != PHASE_OFF) {
		wf_report(found == PHASE_FORKED
				  ? "cannot start: the process was forked while a runtime ran"
				  : "cannot start: a runtime is already running");
		return -EBUSY;
	}

	int error = build(config);

	if (error)
		turn_off();
	else
		wf_phase_change(PHASE_CHANGING, PHASE_RUNNING);
	return error;
}

static int cancel_task(struct task *g, void *ready)
{
	wf_wait_cancel(g, ready);
	return 0;
}

static void stop(void)
{
	struct task_list ready = {0};

	wf_phase_change(PHASE_RUNNING, PHASE_DRAINING);
	wf_sanitize_release(NULL, ORDER_CANCEL);
	atomic_store(&wf_rt.cancelled, true);
	/* Pairs with the fences in wf_park() and before wf_note_lull(). */
	atomic_thread_fence(memory_order_seq_cst);
	wf_solos_break();
	wf_task_each(cancel_task, &ready);
	wf_ready_list(NULL, &ready);
	wf_observe_awaiter(gettid());
	wf_await_the_end();
	wf_observe_awaiter(0);
	wf_keeper_stop();
	wf_sanitize_acquire(NULL, ORDER_END);
	turn_off();
}

static int run_first_task(void *arg)
{
	struct first_task *first = arg;

	first->result = first->fn(first->arg);
	wf_observe_awaiter(0);
	atomic_store(&first->done, true);
	wf_futex_wake(&first->done, 1);
	return 0;
}

int weft_run(const weft_config *config, weft_fn *fn, void *arg)
{
	struct first_task first = {.fn = fn, .arg = arg};

	if (!fn) {
		wf_report("weft_run: fn is NULL");
		return -EINVAL;
	}

	int error = start(config);

	if (error)
		return error;
	wf_observe_awaiter(gettid());
	error = weft_go_with(&(weft_task_options){.name = "main"}, run_first_task, &first);
	if (error)
		wf_report("cannot start the first task: %s", strerrordesc_np(-error));
	while (!error && !atomic_load(&first.done))
		wf_futex_wait(&first.done, false, WEFT_FOREVER);
	stop();
	return error ? error : first.result;
}

int weft_start(const weft_config *config)
{
	int error = start(config);

	if (!error)
		atomic_store(&in_background, true);
	return error;
}

int weft_stop(void)
{
	if (wf_in_task())
		return -EDEADLK;
	if (!atomic_exchange(&in_background, false))
		return -ESRCH;
	stop();
	return 0;
}

int weft_procs(void)
{
	return PEEK(wf_rt.live_procs);
}
