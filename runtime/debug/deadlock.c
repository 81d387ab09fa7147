/*
 * Finding that no task can ever run again.
 *
 * A parked task is readied by another task, a timer, the kernel or a plain thread. So if every
 * task is parked, with no deadline and not on I/O, and the process has no thread that might make a
 * weft call, nothing can change any more. The tasks are looked at before and after the threads are
 * counted, since a thread could ready one and then end.
 *
 * The keeper asks once for each round in which no task ran, and it has one such round before it
 * dozes. Nothing announces the end of a plain thread, so it stays awake while only that is missing:
 * the tasks are stuck, and the thread that started them is waiting for them.
 */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/debug/dump.h"
#include "runtime/debug/observe.h"
#include "runtime/debug/peek.h"
#include "runtime/debug/reporter.h"
#include "runtime/life/phase.h"
#include "runtime/sched/idle.h"

enum {
	PF_IO_WORKER = 0x10,
};

static _Atomic pid_t awaiter;

void wf_observe_awaiter(pid_t thread)
{
	atomic_store(&awaiter, thread);
}

/* Every wait that the kernel or a thread of weft's will end has a reason that starts with "io". */
GLIMPSES static int may_run(struct task *g, void *unused)
{
	(void)unused;
	if (PEEK(g->state) == TASK_HELD)
		return false;
	/* Sees the reason; pairs with wf_wait_begin(). */
	if (!(atomic_load(&g->waiter.state) & WAITER_CLAIMABLE) || PEEK(g->timer.wheel))
		return true;

	/* If the task has just ended, its stack is still mapped: only the keeper unmaps them. */
	const struct stack *stack = GLIMPSE(g->stack);
	const char *reason = stack ? GLIMPSE(stack->wait_reason) : NULL;

	return !reason || !strncmp(reason, "io ", strlen("io "));
}

/* Returns the runs begun so far if no task will run unless a plain thread acts, and else 0. */
static uint64_t runs_if_stuck(void)
{
	uint64_t runs = 0;

	if (!wf_all_idle() || !wf_live_tasks() || wf_task_each(may_run, NULL))
		return 0;
	for (int i = 0; i < wf_proc_count(); i++)
		runs += atomic_load(&wf_rt.procs[i]->tick);
	return runs;
}

static bool is_harmless(pid_t thread)
{
	static const char *const helpers[] = {"(weft-keeper) ", "(weft-sysmon) ", "(weft-disk) ",
					      "(" REPORTER_NAME ") "};
	char stat[STAT_SIZE];

	if (thread == atomic_load(&awaiter))
		return true;
	for (const struct machine *m = atomic_load(&wf_rt.machines); m; m = m->next)
		if (m->has_thread && !PEEK(m->retiring) && PEEK(m->thread.id) == thread)
			return true;
	if (!wf_peek_thread(thread, "stat", stat, sizeof stat))
		return false;
	for (size_t i = 0; i < COUNT_OF(helpers); i++)
		if (strstr(stat, helpers[i]))
			return true;
	/* A main thread that has ended stays in the list. */
	return (thread == getpid() && *wf_stat_field(stat, STAT_STATE) == 'Z') ||
	       strtoul(wf_stat_field(stat, STAT_FLAGS), NULL, 10) & PF_IO_WORKER;
}

/* Returns 0 unless they all are. */
static long count_harmless(int folder)
{
	alignas(struct dirent64) char entries[4096];
	long count = 0;

	for (ssize_t size; (size = getdents64(folder, entries, sizeof entries)) > 0;) {
		for (ssize_t at = 0; at < size;) {
			const struct dirent64 *entry = (const void *)(entries + at);
			pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);

			if (thread && !is_harmless(thread))
				return 0;
			count += thread != 0;
			at += entry->d_reclen;
		}
	}
	return count;
}

/* A listing can miss a thread that starts another and ends, but the kernel's count cannot. */
static bool may_have_plain_threads(void)
{
	char stat[STAT_SIZE];

	if (!wf_peek_thread(gettid(), "stat", stat, sizeof stat))
		return true;

	int folder = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (folder < 0)
		return true;

	long harmless = count_harmless(folder);

	close(folder);
	return !harmless || harmless != strtol(wf_stat_field(stat, STAT_THREADS), NULL, 10);
}

bool wf_observe_lull(void)
{
	if (wf_rt.config.flags & WEFT_NO_DEADLOCK_CHECK)
		return false;

	uint64_t runs = runs_if_stuck();

	if (!runs || may_have_plain_threads() || runs_if_stuck() != runs)
		return runs && atomic_load(&awaiter);
	wf_dump(&(struct dump_request){.fd = STDERR_FILENO, .cause = "deadlock", .is_still = true});
	wf_reporter_finish();
	wf_fatal("deadlock: every task is waiting, and nothing can wake one");
}
