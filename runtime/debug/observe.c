/* Starting and stopping what observes the runtime, and SIGQUIT. */
#include "runtime/debug/observe.h"

#include <string.h>
#include <unistd.h>

#include "runtime/debug/dump.h"
#include "runtime/debug/reporter.h"
#include "runtime/debug/settings.h"
#include "runtime/debug/timeline.h"
#include "runtime/debug/trace.h"
#include "runtime/debug/unwind.h"
#include "runtime/life/handler.h"

struct observing wf_observing;

static struct handler quit_handler;

/* It dumps, and then lets the signal do what it would have done. */
static void on_quit(int signal, siginfo_t *info, void *context)
{
	struct sigaction present;
	sigset_t all;

	(void)info;
	/* A handler of the program's may be passing the signal on. */
	if (sigaction(signal, NULL, &present) || present.sa_sigaction != on_quit)
		return;
	/* Preemption could leave the thread waiting for a P in here. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, NULL);
	wf_dump(&(struct dump_request){
		.fd = STDERR_FILENO, .cause = "SIGQUIT", .interrupted = context});
	wf_reporter_finish();
	sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
	(void)raise(signal);
}

static void catch_quit(void)
{
	struct sigaction present;

	if (wf_rt.config.preempt_signal != SIGQUIT && !sigaction(SIGQUIT, NULL, &present) &&
	    present.sa_handler == SIG_DFL)
		wf_handler_install(&quit_handler, SIGQUIT, on_quit);
}

static int start_tracing(const char *path)
{
	if (wf_trace_start())
		return wf_timeline_open(path);
	wf_report("WEFT_TRACE: out of memory");
	return -ENOMEM;
}

int wf_observe_start(void)
{
	struct debug_settings settings;
	int error;

	if (!wf_debug_settings_read(&settings))
		return -EINVAL;
	wf_observing = (struct observing){.traces = settings.trace_path[0] != '\0',
					  .notices = settings.period_ns != 0};
	wf_unwind_prepare();
	catch_quit();
	if (wf_observing.traces && (error = start_tracing(settings.trace_path)))
		return error == -ENOMEM || error == -EMFILE ? error : -EINVAL;
	if (!wf_observing.traces && !wf_observing.notices)
		return 0;
	error = wf_reporter_start(settings.period_ns);
	if (error)
		wf_report("cannot start a thread: %s", strerrordesc_np(-error));
	return error;
}

void wf_observe_stop(void)
{
	wf_handler_remove(&quit_handler);
	wf_reporter_stop();
	wf_timeline_close();
	wf_trace_stop();
	wf_observing = (struct observing){0};
}
