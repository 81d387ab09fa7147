#include "runtime/debug/snapshot.h"

#include <limits.h>
#include <link.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/futex.h"
#include "runtime/debug/observe.h"
#include "runtime/debug/peek.h"
#include "runtime/debug/sanitize.h"
#include "runtime/debug/symbols.h"
#include "runtime/debug/unwind.h"
#include "runtime/life/phase.h"
#include "runtime/sysmon/preempt.h"

enum {
	/* For the world lock, and then for threads that the kernel is slow to run. */
	PATIENCE_NS = 2000000000,
	/* A thread that computes for this long without posing has blocked the signal. */
	DEAF_AFTER_NS = 50000000,
	/* With the world stopped, the threads have posed already. */
	STOPPED_PATIENCE_NS = 100000000,
	RECHECK_NS = 500000,
	LOADER_PATIENCE_S = 1,
};

struct workspace {
	alignas(CACHE_LINE) char stack[2 << 20];
	struct output out;
	struct snapshot *snapshot;
	_Atomic(void *) caller_sp;
	int result;
};

/* Held from the first pose until the fork, with every signal blocked. */
static struct sleeplock turn;
/* Odd while threads are to pose. A pose counts only if it bears the present number. */
static _Atomic uint32_t sitting;

static void strike_pose(struct machine *m, uint32_t number, enum pose_kind kind, struct frame frame)
{
	/* A thread that has just woken may be writing its own. */
	if (atomic_exchange(&m->pose.busy, true))
		return;
	m->pose.frame = frame;
	m->pose.kind = kind;
	m->pose.task = wf_peek_task(m);
	atomic_store(&m->pose.sitting, number);
	atomic_store(&m->pose.busy, false);
}

void wf_observe_signal(const ucontext_t *interrupted)
{
	struct machine *m = wf_self();
	uint32_t number = atomic_load(&sitting);

	if (!m || !(number % 2))
		return;
	strike_pose(m, number, POSE_RUNNING, wf_frame_of_signal(interrupted));
	while (atomic_load(&sitting) == number)
		wf_futex_wait(&sitting, number, WEFT_FOREVER);
}

/* The file holds "running", or a call's number and arguments and then sp and pc. */
static bool find_blocked(const struct machine *m, struct frame *frame)
{
	char text[256];
	char *end;

	*frame = (struct frame){0};
	if (!wf_peek_thread(PEEK(m->thread.id), "syscall", text, sizeof text))
		return false;
	for (const char *next = text;; next = end) {
		uintptr_t word = strtoul(next, &end, 0);

		if (end == next)
			break;
		frame->sp = frame->pc;
		frame->pc = word;
	}
	return frame->pc-- && frame->sp;
}

/* Returns whether there is nothing more to wait for. */
static bool ask_to_pose(struct machine *m, uint32_t number, bool may_signal)
{
	struct frame frame;

	if (!wf_peek_task(m) || PEEK(m->standstill) || atomic_load(&m->pose.sitting) == number)
		return true;

	bool blocked = find_blocked(m, &frame), was_blocked = m->pose.blocked_in == number;

	m->pose.blocked_in = blocked ? number : 0;
	/* In the runtime that seldom lasts, unless it is on a lock that a posing thread holds. */
	if (blocked && (was_blocked || PEEK(m->where) != IN_RUNTIME)) {
		if (atomic_load(&m->pose.sitting) != number)
			strike_pose(m, number, POSE_BLOCKED, frame);
		return true;
	}
	if (!may_signal || PEEK(m->where) == IN_SYSCALL)
		return true;
	if (m->pose.asked_in != number) {
		m->pose.asked_in = number;
		m->pose.asked_at_cpu_ns = wf_cpu_time(m);
		wf_signal_when_running(m);
	}
	return wf_cpu_time(m) - m->pose.asked_at_cpu_ns >= DEAF_AFTER_NS;
}

/* False once the time is up. */
static bool pause_briefly(int64_t give_up_at)
{
	wf_nap(RECHECK_NS);
	return wf_now() < give_up_at;
}

/* The world lock keeps sysmon from giving away the Ps of those that pose. Returns if it has it. */
static bool pose_threads(uint32_t number)
{
	int64_t give_up_at = wf_now() + PATIENCE_NS;
	bool has_world, all;

	while (!(has_world = wf_trylock(&wf_rt.world_lock)) && pause_briefly(give_up_at))
		if (PEEK(wf_rt.world_stopping))
			give_up_at = LESSER(give_up_at, wf_now() + STOPPED_PATIENCE_NS);
	give_up_at = wf_now() + PATIENCE_NS;
	atomic_store(&sitting, number);
	do {
		all = true;
		for (struct machine *m = atomic_load(&wf_rt.machines); m; m = m->next)
			all &= ask_to_pose(m, number, has_world);
	} while (!all && pause_briefly(give_up_at));
	return has_world;
}

static int print(struct workspace *space)
{
	int error = space->snapshot->print(space->snapshot, &space->out);

	return wf_flush(&space->out) ? space->out.error : error;
}

static int first_object(struct dl_phdr_info *object, size_t size, void *arg)
{
	(void)object;
	(void)size;
	(void)arg;
	return 1;
}

static void try_loader(void *unused)
{
	alarm(LOADER_PATIENCE_S);
	dl_iterate_phdr(first_object, unused);
	alarm(0);
}

/* Copies of the program's descriptors would keep its connections open. */
static int child_main(void *arg)
{
	struct workspace *space = arg;
	unsigned fd = (unsigned)space->out.fd;

	wf_sanitize_clone_begin(space->stack, sizeof space->stack);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, "weft-dump");
	if (fd)
		close_range(0, fd - 1, 0);
	close_range(fd + 1, UINT_MAX, 0);
	wf_peek_alone();
	wf_catch_faults();
	wf_symbols_reset(wf_try(try_loader, NULL));
	return -print(space);
}

/* A child that ends with no signal is hidden from the program's wait(), but emulators refuse it. */
static pid_t start_child(struct workspace *space)
{
	char *top = space->stack + sizeof space->stack;
	pid_t child = clone(child_main, top, 0, space);

	if (child < 0 && errno == EINVAL)
		child = clone(child_main, top, SIGCHLD, space);
	return child < 0 ? -errno : child;
}

static int await_child(pid_t child)
{
	int status = 0;

	while (waitpid(child, &status, __WALL) < 0 && errno == EINTR)
		;
	return WIFEXITED(status) ? -WEXITSTATUS(status) : -EIO;
}

static void print_and_return(struct machine *value)
{
	struct workspace *space = (void *)value;
	_Atomic(void *) unused;

	space->result = print(space);
	wf_context_switch(&unused, space->caller_sp, NULL);
}

/* A task's or a signal's stack may be too small. A write to a broken pipe must not kill. */
static int print_here(struct workspace *space)
{
	sigset_t broken_pipe;

	wf_context_switch(&space->caller_sp,
			  wf_context_make(space->stack + sizeof space->stack, print_and_return),
			  (void *)space);
	sigemptyset(&broken_pipe);
	sigaddset(&broken_pipe, SIGPIPE);
	if (space->result == -EPIPE)
		sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
	return space->result;
}

static pid_t pose_and_fork(struct workspace *space)
{
	struct snapshot *snapshot = space->snapshot;
	struct machine *m = wf_self();

	wf_lock(&turn);

	uint32_t number = snapshot->sitting = atomic_load(&sitting) + 1;

	if (m)
		strike_pose(m, number, POSE_RUNNING,
			    snapshot->interrupted ? wf_frame_of_signal(snapshot->interrupted)
						  : wf_frame_of_registers(m->call_registers));

	bool has_world = pose_threads(number);

	snapshot->taken_at = wf_now();

	pid_t child = start_child(space);

	atomic_store(&sitting, number + 1);
	wf_futex_wake(&sitting, INT_MAX);
	if (has_world)
		wf_unlock(&wf_rt.world_lock);
	wf_unlock(&turn);
	return child;
}

static int take(struct workspace *space)
{
	if (!wf_visit_begin(PHASE_DRAINING))
		return -ESRCH;

	pid_t child = pose_and_fork(space);
	int result = 0;

	if (child < 0) {
		space->snapshot->refusal = child;
		result = print_here(space);
	}
	wf_visit_end();
	return child < 0 ? result : await_child(child);
}

int wf_snapshot(struct snapshot *snapshot)
{
	int saved_errno = errno, result = -ENOMEM;
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	struct workspace *space = mmap(NULL, sizeof *space, PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (space != MAP_FAILED) {
		space->snapshot = snapshot;
		space->out.fd = snapshot->fd;
		result = take(space);
		munmap(space, sizeof *space);
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = saved_errno;
	return result;
}
