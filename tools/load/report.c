/* Judging the figures: what the reader must know before trusting them. */
#include "report.h"

#include <sched.h>
#include <stdarg.h>

/* The share of its CPUs from which the tool counts as saturated. */
#define BUSY 0.9
/* The share of requests that would show in p99. */
#define NOTICEABLE 0.01
/* CPU time is too coarse to judge a shorter run by. */
#define LEAST_SECONDS 0.05

const struct percentile percentiles[] = {
	{"min", 0},  {"p50", 50},     {"p75", 75},       {"p90", 90},  {"p95", 95},
	{"p99", 99}, {"p99.9", 99.9}, {"p99.99", 99.99}, {"max", 100}, {0},
};

__attribute__((format(printf, 2, 3))) static void note(struct report *report, const char *format,
						       ...)
{
	va_list arguments;

	if (report->note_count == MAX_NOTES)
		return;
	va_start(arguments, format);
	vsnprintf(report->notes[report->note_count++], NOTE_SIZE, format, arguments);
	va_end(arguments);
}

double per_second(const struct report *report, uint64_t count)
{
	return report->seconds > 0 ? (double)count / report->seconds : 0;
}

static int usable_cpus(const struct report *report)
{
	cpu_set_t allowed;
	int cpus = report->threads;

	if (!sched_getaffinity(0, sizeof allowed, &allowed) && CPU_COUNT(&allowed) < cpus)
		cpus = CPU_COUNT(&allowed);
	/* A connection is one task, or with --bulk two. */
	int64_t tasks = report->settings->connections * (report->settings->bulk ? 2 : 1);

	return tasks < cpus ? (int)tasks : cpus;
}

static void find_bottleneck(struct report *report)
{
	const weft_measurement *figures = report->figures;
	double total = (double)(figures->succeeded + figures->failed + figures->unfinished);
	double late = total > 0 ? (double)figures->late / total : 0;
	double queued = total > 0 ? (double)(figures->queued + figures->unfinished) / total : 0;
	bool paced = report->settings->rate > 0;
	int cpus = usable_cpus(report);
	bool saturated = report->seconds >= LEAST_SECONDS && report->own.cores >= BUSY * cpus &&
			 (!paced || late + queued > NOTICEABLE);

	report->tool_limited = saturated || late > NOTICEABLE;
	if (saturated)
		note(report,
		     "weft-load itself was the bottleneck: it used %.0f%% of its %d CPU%s, so the "
		     "target may be faster than this.",
		     100 * report->own.cores / cpus, cpus, cpus == 1 ? "" : "s");
	else if (late > NOTICEABLE)
		note(report,
		     "weft-load itself was a bottleneck: it sent %.1f%% of requests over 1 ms late "
		     "on a free connection, and latency includes that. Give it CPUs of its own.",
		     100 * late);
	if (paced && !saturated && figures->queued && queued > NOTICEABLE)
		note(report,
		     "%.1f%% of requests waited for a free connection, and latency includes that. "
		     "The target fell behind, or this rate needs more --connections.",
		     100 * queued);
}

static struct cpu_use cpu_use(const struct report *report, int64_t ns)
{
	uint64_t ended = report->figures->succeeded + report->figures->failed;

	return (struct cpu_use){per_second(report, (uint64_t)ns) / 1e9,
				ended ? (double)ns / (double)ended : 0};
}

void conclude(struct report *report)
{
	const weft_measurement *figures = report->figures;

	report->seconds = (double)figures->elapsed / 1e9;
	report->own = cpu_use(report, figures->user_cpu + figures->system_cpu);
	if (figures->server_cpu >= 0)
		report->server = cpu_use(report, figures->server_cpu);
	report->other_errors = figures->failed;
	if (figures->interrupted)
		note(report, "Interrupted%s.", figures->elapsed ? "" : " during the warm-up");
	find_bottleneck(report);
	if (figures->unfinished)
		note(report,
		     "%s requests were unfinished at the end. Latency includes the time that they "
		     "had waited, so the truth is worse.",
		     show(QUANTITY_COUNT, (double)figures->unfinished).text);
	for (unsigned i = 0; i < figures->error_kinds; i++) {
		int result = figures->errors[i].result;

		report->other_errors -= figures->errors[i].count;
		if (result == -ETIMEDOUT)
			note(report,
			     "Latency includes the requests that timed out, at the time that "
			     "they had waited.");
		else if (*advise(result))
			note(report, "Requests failed: %s%s.", name_failure(result).text,
			     advise(result));
	}
}
