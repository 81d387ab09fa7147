/*
 * The caller's side of a run: it starts the workers, starts the clock once all have opened, shows
 * progress until all have finished, and then cancels them, which makes them close. Channels and the
 * totals' mutex order everything that it shares with them.
 */
#include <stdlib.h>
#include <weft/group.h>

#include "base/clock.h"
#include "base/options.h"
#include "runtime/measure/worker.h"

#define DEFAULT_DURATION_NS (10 * WEFT_SECOND)
#define DEFAULT_TIMEOUT_NS (2 * WEFT_SECOND)
#define PROGRESS_INTERVAL_NS (200 * WEFT_MILLISECOND)
/* Few enough for any listener's backlog. */
#define OPENS_AT_ONCE 64
/* Bounds the time that it takes to record a backlog of any length. */
#define BACKLOG_STEPS 100000

/* The times that only the caller knows. */
struct stopwatch {
	struct cpu_time at_stop;
	int64_t stopped;
};

static int read_options(weft_measure_options *options, const weft_measure_options *given)
{
	if (wf_options_copy(options, sizeof *options, given,
			    SIZE_THROUGH(weft_measure_options, reserved)))
		return -EINVAL;

	bool paced =
		options->rate >= WEFT_MEASURE_MIN_RATE && options->rate <= WEFT_MEASURE_MAX_RATE;

	if (!options->run || options->duration < 0 || options->warmup < 0 || options->timeout < 0 ||
	    (!paced && options->rate != 0) || options->workers > WEFT_MEASURE_MAX_WORKERS ||
	    options->batch > WEFT_MEASURE_MAX_BATCH || options->server_pid < 0 || options->reserved)
		return -EINVAL;
	if (!options->duration)
		options->duration = options->limit ? WEFT_FOREVER : DEFAULT_DURATION_NS;
	if (!options->timeout)
		options->timeout = DEFAULT_TIMEOUT_NS;
	options->workers = GREATER(options->workers, 1);
	options->batch = GREATER(options->batch, 1);
	return 0;
}

static int open_workers(struct run *run, weft_group *group)
{
	int error = 0;

	for (unsigned i = 0; i < run->options.workers && !error; i++)
		error = weft_group_go(group, wf_measure_worker, run);
	for (unsigned i = 0; i < run->options.workers && !error; i++)
		if (weft_chan_recv(run->reports, &error, WEFT_FOREVER))
			error = -ECANCELED;
	return error && weft_cancelled() ? -ECANCELED : error;
}

static void show_progress(struct run *run, weft_measurement *so_far)
{
	if (!run->options.progress)
		return;
	weft_mutex_lock(&run->totals.lock);
	*so_far = run->totals.figures;
	weft_mutex_unlock(&run->totals.lock);
	so_far->elapsed = weft_now() - run->pace.begin;
	run->options.progress(run->options.arg, so_far);
}

/* Returns true once every worker has finished, or false if the caller is cancelled first. */
static bool await_workers(struct run *run, weft_measurement *scratch)
{
	int64_t tick = weft_after(PROGRESS_INTERVAL_NS);
	int64_t begin = run->options.warmup ? run->pace.begin : WEFT_FOREVER;
	unsigned running = run->options.workers;
	int report;

	while (running && !weft_cancelled()) {
		running -= !weft_chan_recv(run->reports, &report, LESSER(tick, begin));

		int64_t now = weft_now();

		if (now >= begin) {
			wf_cpu_mark(&run->at_begin, run->options.server_pid);
			begin = WEFT_FOREVER;
		}
		if (now >= tick) {
			show_progress(run, scratch);
			tick = now + PROGRESS_INTERVAL_NS;
		}
	}
	return !running;
}

/* What an open loop never began has waited all the same. */
static void record_backlog(struct run *run, int64_t stopped)
{
	weft_measurement *figures = &run->totals.figures;
	int64_t first = GREATER(PEEK(run->pace.next_ticket), 0);
	int64_t end = wf_pace_first_after(&run->pace, stopped);
	int64_t step = (end - first) / BACKLOG_STEPS + 1;

	for (int64_t ticket = first; ticket < end; ticket += step) {
		uint64_t count = (uint64_t)LESSER(step, end - ticket);

		weft_histogram_record_many(&figures->latency,
					   stopped - wf_pace_due(&run->pace, ticket), count);
		figures->unfinished += count;
	}
}

static void finish_figures(struct run *run, const struct stopwatch *watch)
{
	weft_measurement *figures = &run->totals.figures;
	const struct pace *pace = &run->pace;
	const struct cpu_time *at_begin = &run->at_begin.time;
	bool paced = pace->interval > 0;
	/* An open loop's last operation has its whole interval, or the rate would seem high. */
	int64_t end =
		paced && !figures->interrupted ? pace->end : LESSER(pace->end, watch->stopped);

	if (paced)
		record_backlog(run, watch->stopped);
	if (watch->stopped <= pace->begin)
		return;
	figures->elapsed = GREATER(end, run->totals.last_success) - pace->begin;
	figures->user_cpu = watch->at_stop.user - at_begin->user;
	figures->system_cpu = watch->at_stop.system - at_begin->system;
	if (at_begin->server >= 0 && watch->at_stop.server >= at_begin->server)
		figures->server_cpu = watch->at_stop.server - at_begin->server;
}

static int conduct(struct run *run, weft_measurement *result)
{
	weft_group *group = weft_group_new(0);
	int error = group ? open_workers(run, group) : -ENOMEM;

	if (error) {
		weft_group_free(group);
		return error;
	}

	run->at_begin.time = wf_cpu_read(run->options.server_pid);
	POKE(run->at_begin.taken, !run->options.warmup);
	wf_pace_init(&run->pace, &run->options, weft_now());
	weft_chan_close(run->start);

	bool finished = await_workers(run, result);
	struct stopwatch watch = {wf_cpu_read(run->options.server_pid), weft_now()};

	weft_group_free(group);
	run->totals.figures.interrupted = !finished;
	finish_figures(run, &watch);
	*result = run->totals.figures;
	return 0;
}

static int measure(const weft_measure_options *options, weft_measurement *result)
{
	struct run *run = calloc(1, sizeof *run);
	int error = -ENOMEM;

	if (!run)
		return error;
	run->totals.lock = (weft_mutex)WEFT_MUTEX_INIT;
	run->totals.figures.server_cpu = -1;
	run->options = *options;
	run->opening = weft_chan_new(sizeof(int), OPENS_AT_ONCE);
	run->reports = weft_chan_new(sizeof(int), options->workers);
	run->start = weft_chan_new(sizeof(int), 0);
	if (run->opening && run->reports && run->start)
		error = conduct(run, result);
	weft_chan_free(run->opening);
	weft_chan_free(run->reports);
	weft_chan_free(run->start);
	free(run);
	return error;
}

weft_measurement *weft_measure(const weft_measure_options *options)
{
	weft_measure_options settings;
	weft_measurement *result = NULL;
	int error = weft_task_id() ? read_options(&settings, options) : -EPERM;

	if (!error) {
		result = malloc(sizeof *result);
		error = result ? measure(&settings, result) : -ENOMEM;
	}
	if (!error)
		return result;
	free(result);
	errno = -error;
	return NULL;
}

void weft_measurement_free(weft_measurement *measurement)
{
	free(measurement);
}
