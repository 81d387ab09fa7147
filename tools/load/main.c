/* weft-load: measures the throughput and latency of an echo server, an HTTP server or a file. */
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>
#include <weft.h>

#include "report.h"

enum status {
	STATUS_CLEAN,
	STATUS_FAILED,
	STATUS_USAGE,
	STATUS_SIGNALLED = 128, /* plus the signal */
};

/* For the standard streams, the resolver and the runtime. */
#define SPARE_DESCRIPTORS 16
#define DESCRIPTORS_PER_THREAD 4

struct session {
	struct settings settings;
	struct report report;
	weft_measurement *figures;
	weft_signals *signals;
	weft_group *work;
	enum status status;
	int signal;
};

static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static bool check_descriptors(const struct settings *settings)
{
	int64_t needed =
		settings->connections + SPARE_DESCRIPTORS + DESCRIPTORS_PER_THREAD * weft_procs();
	struct rlimit limit;

	if (!settings->workload->uses_sockets || getrlimit(RLIMIT_NOFILE, &limit) ||
	    limit.rlim_cur >= (rlim_t)needed)
		return true;
	return complain("%s connections need %s descriptors, but the limit is %s; "
			"raise it (ulimit -Hn) or use fewer",
			show(QUANTITY_COUNT, (double)settings->connections).text,
			show(QUANTITY_COUNT, (double)needed).text,
			show(QUANTITY_COUNT, (double)limit.rlim_cur).text);
}

static bool check_server_pid(const struct settings *settings)
{
	clockid_t clock;

	return !clock_getcpuclockid((pid_t)settings->server_pid, &clock) ||
	       complain("--server-pid: there is no process %d", (int)settings->server_pid);
}

static weft_measurement *measure(const struct settings *settings, void *job)
{
	const char *terminal = getenv("TERM");
	bool live = isatty(STDERR_FILENO) && !(terminal && !strcmp(terminal, "dumb"));
	weft_measure_options options = {
		.size = sizeof options,
		.run = settings->workload->run,
		.open = settings->workload->open,
		.close = settings->workload->close,
		.progress = live ? print_progress : NULL,
		.arg = job,
		.duration = settings->duration,
		.warmup = settings->warmup,
		.timeout = settings->timeout,
		.limit = (uint64_t)settings->requests,
		.rate = settings->rate,
		.workers = (unsigned)settings->connections,
		.batch = (unsigned)settings->pipeline,
		.server_pid = (pid_t)settings->server_pid,
	};
	weft_measurement *figures = weft_measure(&options);
	int error = -errno;

	if (live)
		erase_progress();
	if (!figures && error == -ECANCELED)
		complain("interrupted before the first request");
	else if (!figures)
		complain("cannot open %s connections to %s: %s%s",
			 show(QUANTITY_COUNT, (double)settings->connections).text, settings->target,
			 name_failure(error).text, advise(error));
	return figures;
}

static int work(void *arg)
{
	struct session *session = arg;
	const struct settings *settings = &session->settings;
	const struct workload *workload = settings->workload;
	void *job = calloc(1, workload->job_size);

	if (!job)
		return -ENOMEM;
	if (!workload->plan(job, settings, &session->report.description))
		session->status = STATUS_USAGE;
	else if (check_descriptors(settings) && check_server_pid(settings) &&
		 workload->prepare(job))
		session->figures = measure(settings, job);
	workload->release(job);
	free(job);
	return 0;
}

/* The first signal ends the run with a report. A second has its usual effect. */
static int await_signal(void *arg)
{
	struct session *session = arg;
	int number = weft_signals_wait(session->signals, WEFT_FOREVER);

	weft_signals_free(session->signals);
	if (number > 0) {
		session->signal = number;
		weft_group_cancel(session->work);
	}
	return 0;
}

static int supervise(void *arg)
{
	struct session *session = arg;
	weft_group *watch = weft_group_new(0);
	int error = -ENOMEM;

	session->report.threads = weft_procs();
	session->work = weft_group_new(0);
	if (watch && session->work) {
		session->signals = weft_signals_new((int[]){SIGINT, SIGTERM}, 2);
		error = session->signals ? weft_group_go(watch, await_signal, session) : -errno;
	}
	if (!error)
		error = weft_group_go(session->work, work, session);
	if (!error)
		weft_group_wait(session->work, &error, WEFT_FOREVER);
	weft_group_free(watch);
	weft_group_free(session->work);
	if (error)
		complain("cannot start: %s%s", name_failure(error).text, advise(error));
	return 0;
}

static enum status print_report(struct session *session)
{
	const weft_measurement *figures = session->figures;

	session->report.settings = &session->settings;
	session->report.figures = figures;
	conclude(&session->report);
	(session->settings.json ? print_json : print_text)(&session->report);
	return figures->failed ? STATUS_FAILED : STATUS_CLEAN;
}

static int run(struct session *session)
{
	weft_config config = {.size = sizeof config, .procs = (int)session->settings.threads};

	raise_descriptor_limit();
	session->status = STATUS_FAILED;
	/* If the runtime cannot start, it says why. */
	weft_run(&config, supervise, session);
	if (session->figures)
		session->status = print_report(session);
	weft_measurement_free(session->figures);
	return session->signal ? STATUS_SIGNALLED + session->signal : (int)session->status;
}

int main(int argc, char **argv)
{
	static struct session session;
	int status = STATUS_CLEAN;

	if (!parse_settings(&session.settings, argc, argv))
		return STATUS_USAGE;
	if (session.settings.help)
		print_usage();
	else if (session.settings.version)
		printf("weft-load %s\n", weft_version());
	else
		status = run(&session);
	if (!fflush(stdout) && !ferror(stdout))
		return status;
	complain("cannot write the report: %s", strerror(errno));
	return STATUS_FAILED;
}
