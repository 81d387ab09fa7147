#include "runtime/sysmon/preempt.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/futex.h"
#include "runtime/debug/observe.h"
#include "runtime/debug/peek.h"
#include "runtime/life/handler.h"
#include "runtime/sched/gate.h"

/* Its address also marks the signals that weft sends. */
static struct handler handler;

/* Out of line, as the compiler expects getcontext() in its caller to return twice. */
static __attribute__((noinline)) void answer(int signal, siginfo_t *info, void *context)
{
	struct machine *m = wf_self();

	wf_observe_signal(context);
	if (m && PEEK(m->where) == IN_TASK && !PEEK(m->task->sections) && PEEK(m->attention)) {
		m->interrupted = context;
		wf_pass_gate(m);
		m->interrupted = NULL;
		wf_leave(m);
	}
	if ((info->si_code != SI_TIMER && info->si_code != SI_QUEUE) ||
	    info->si_value.sival_ptr != &handler)
		wf_handler_chain(&handler, signal, info, context);
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
	ucontext_t here = {0};

	/* A deferred signal's context is that of a frame which has gone. */
	answer(signal, info, wf_signals_are_deferred && !getcontext(&here) ? &here : context);
}

int wf_preempt_start(void)
{
	return wf_handler_install(&handler, wf_rt.config.preempt_signal, on_signal);
}

void wf_preempt_stop(void)
{
	wf_handler_remove(&handler);
}

/* The kernel's encoding of a thread's scheduler clock, as pthread_getcpuclockid() gives it. */
static clockid_t cpu_clock(const struct machine *m)
{
	return (clockid_t)(~(unsigned)PEEK(m->thread.id) << 3 | 6);
}

int64_t wf_cpu_time(const struct machine *m)
{
	struct timespec used;

	return clock_gettime(cpu_clock(m), &used) ? 0 : wf_timespec_ns(used);
}

bool wf_is_asleep(const struct machine *m)
{
	char stat[STAT_SIZE];

	wf_peek_thread(PEEK(m->thread.id), "stat", stat, sizeof stat);
	return *wf_stat_field(stat, STAT_STATE) != 'R';
}

void wf_signal_now(const struct machine *m)
{
	siginfo_t info = {.si_signo = wf_rt.config.preempt_signal, .si_code = SI_QUEUE};

	info.si_value.sival_ptr = &handler;
	syscall(SYS_rt_tgsigqueueinfo, getpid(), PEEK(m->thread.id), info.si_signo, &info);
}

/* The C library's timer calls may allocate. */
static bool make_timer(struct machine *m)
{
	struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
				 .sigev_signo = wf_rt.config.preempt_signal,
				 .sigev_value.sival_ptr = &handler};

	event._sigev_un._tid = PEEK(m->thread.id);
	m->has_timer = !syscall(SYS_timer_create, cpu_clock(m), &event, &m->timer);
	return m->has_timer;
}

void wf_signal_when_running(struct machine *m)
{
	static const struct itimerspec at_once = {.it_value.tv_nsec = 1};

	if (PEEK(m->where) == IN_SYSCALL)
		return;
	if (m->has_timer || make_timer(m))
		syscall(SYS_timer_settime, m->timer, 0, &at_once, NULL);
	else if (!wf_is_asleep(m))
		wf_signal_now(m);
}

void wf_preempt_forget(struct machine *m)
{
	if (m->has_timer)
		syscall(SYS_timer_delete, m->timer);
	m->has_timer = false;
}
