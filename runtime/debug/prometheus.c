/* The statistics as text. It prints only integers, so that the locale cannot change a number. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/debug.h>

#include "base/compiler.h"

struct metric {
	const char *name; /* a counter's ends in _total */
	const char *labels;
	size_t offset;
	const char *help; /* NULL if the one before has the same name */
};

#define FIELD(name) offsetof(weft_stats, name)

static const struct metric metrics[] = {
	{"tasks", "", FIELD(tasks), "Tasks that have been started and have not ended."},
	{"procs", "", FIELD(procs), "Ps."},
	{"idle_procs", "", FIELD(idle_procs), "Ps with nothing to run."},
	{"threads", "", FIELD(threads), "Threads that run tasks, spare ones included."},
	{"queued_tasks", "{queue=\"local\"}", FIELD(queued_local), "Tasks that wait for a P."},
	{"queued_tasks", "{queue=\"shared\"}", FIELD(queued_shared), NULL},
	{"queued_tasks", "{queue=\"preempted\"}", FIELD(preempted_threads), NULL},
	{"queued_tasks", "{queue=\"returning\"}", FIELD(returning_threads), NULL},
	{"longest_queue_tasks", "", FIELD(longest_queue), "Tasks in the longest queue of one P."},
	{"tasks_started_total", "", FIELD(tasks_started), "Tasks started."},
	{"switches_total", "", FIELD(switches), "Times that a P turned to a task or a thread."},
	{"steals_total", "{from=\"local\"}", FIELD(local_steals), "Steals, by NUMA node."},
	{"steals_total", "{from=\"remote\"}", FIELD(remote_steals), NULL},
	{"preemptions_total", "", FIELD(preemptions), "Tasks preempted."},
	{"hand_offs_total", "", FIELD(hand_offs), "Ps that left a thread in a blocking call."},
};

struct distribution {
	const char *name;
	const char *help;
	int (*read)(weft_histogram *histogram);
	int64_t unit;
	int64_t bounds[20]; /* up to a zero */
};

static const struct distribution distributions[] = {
	{"scheduling_delay_seconds",
	 "How long runnable tasks waited for a P, estimated from a sample.",
	 weft_stats_delays,
	 WEFT_SECOND,
	 {1000, 2500, 5000, 10000, 25000, 50000, 100000, 250000, 500000, 1000000, 2500000, 5000000,
	  10000000, 25000000, 50000000, 100000000, 250000000, 1000000000}},
	{"io_batch_requests",
	 "Socket requests in each batch given to io_uring.",
	 weft_stats_batches,
	 1,
	 {1, 2, 4, 8, 16, 32, 64, 128, 256, 1024, 4096}},
};

/* A failure sticks to the stream. */
__attribute__((format(printf, 2, 3))) static void put(FILE *text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void)vfprintf(text, format, arguments);
	va_end(arguments);
}

static void put_heading(FILE *text, const char *name, const char *help, const char *type)
{
	put(text, "# HELP weft_%s %s\n# TYPE weft_%s %s\n", name, help, name, type);
}

/* unit is a power of ten. */
static void put_fraction(FILE *text, int64_t value, int64_t unit)
{
	put(text, "%" PRId64 "%s", value / unit, value % unit ? "." : "");
	for (value %= unit; value; value %= unit) {
		unit /= 10;
		put(text, "%d", (int)(value / unit));
	}
}

static uint64_t count_up_to(const weft_histogram *histogram, int64_t bound)
{
	weft_histogram_bucket bucket;
	uint64_t count = 0;

	for (unsigned cursor = 0;
	     weft_histogram_next(histogram, &cursor, &bucket) && bucket.low <= bound;)
		count += bucket.count;
	return count;
}

/* The sum of many delays can outgrow 64 bits of nanoseconds, so it is given to the microsecond. */
static void put_distribution(FILE *text, const struct distribution *of,
			     const weft_histogram *histogram)
{
	uint64_t count = weft_histogram_count(histogram);
	int64_t step = GREATER(of->unit / 1000000, 1);
	double steps = weft_histogram_mean(histogram) * (double)count / (double)step;

	put_heading(text, of->name, of->help, "histogram");
	for (const int64_t *bound = of->bounds; *bound; bound++) {
		put(text, "weft_%s_bucket{le=\"", of->name);
		put_fraction(text, *bound, of->unit);
		put(text, "\"} %" PRIu64 "\n", count_up_to(histogram, *bound));
	}
	put(text, "weft_%s_bucket{le=\"+Inf\"} %" PRIu64 "\nweft_%s_sum ", of->name, count,
	    of->name);
	put_fraction(text, (int64_t)LESSER(steps + 0.5, 9e18), of->unit / step);
	put(text, "\nweft_%s_count %" PRIu64 "\n", of->name, count);
}

static int put_all(FILE *text, weft_histogram *scratch)
{
	weft_stats stats = {.size = sizeof stats};
	int error = weft_stats_read(&stats);

	for (const struct metric *m = metrics; !error && m < metrics + COUNT_OF(metrics); m++) {
		uint64_t value;

		memcpy(&value, (const char *)&stats + m->offset, sizeof value);
		if (m->help)
			put_heading(text, m->name, m->help,
				    strstr(m->name, "_total") ? "counter" : "gauge");
		put(text, "weft_%s%s %" PRIu64 "\n", m->name, m->labels, value);
	}
	for (size_t i = 0; !error && i < COUNT_OF(distributions); i++)
		if (!(error = distributions[i].read(scratch)))
			put_distribution(text, &distributions[i], scratch);
	return !error && ferror(text) ? -ENOMEM : error;
}

char *weft_stats_prometheus(void)
{
	char *string = NULL;
	size_t length;
	weft_histogram *scratch = malloc(sizeof *scratch);
	FILE *text = scratch ? open_memstream(&string, &length) : NULL;
	int error = text ? put_all(text, scratch) : -ENOMEM;

	if (text && (fclose(text) || !string) && !error)
		error = -ENOMEM;
	free(scratch);
	if (!error)
		return string;
	free(string);
	errno = -error;
	return NULL;
}
