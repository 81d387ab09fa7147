#include <string.h>

#include "report.h"

#define BAR_WIDTH 40
/* Six to a decade, from 1 ns to past any duration. */
#define MAX_ROWS 120

static struct label count(uint64_t value)
{
	return show(QUANTITY_COUNT, (double)value);
}

static struct label duration(int64_t ns)
{
	return show(QUANTITY_TIME, (double)ns);
}

static void print_title(const struct report *report)
{
	const struct settings *settings = report->settings;

	printf("%s ", settings->workload->name);
	print_safely(stdout, settings->target);
	printf(": %s\n%s ", report->description.text, count((uint64_t)settings->connections).text);
	if (settings->workload->uses_sockets)
		printf("connection%s", settings->connections == 1 ? "" : "s");
	else
		printf("in flight");
	if (settings->churn)
		printf(" (new for each request)");
	if (settings->pipeline > 1)
		printf(", pipelined %s deep", count((uint64_t)settings->pipeline).text);
	printf(", %d thread%s, ", report->threads, report->threads == 1 ? "" : "s");
	if (settings->rate > 0)
		printf("open loop at %s/s\n\n", show(QUANTITY_RATE, settings->rate).text);
	else
		printf("closed loop\n\n");
}

static void print_errors(const struct report *report)
{
	const weft_measurement *figures = report->figures;

	printf("Errors      %s\n", figures->failed ? count(figures->failed).text : "none");
	for (unsigned i = 0; i < figures->error_kinds; i++)
		printf("  %14s  %s\n", count(figures->errors[i].count).text,
		       name_failure(figures->errors[i].result).text);
	if (report->other_errors)
		printf("  %14s  other\n", count(report->other_errors).text);
}

static void end_cpu_line(const weft_measurement *figures, double ns_per_request)
{
	if (figures->succeeded || figures->failed)
		printf(", %s a request", show(QUANTITY_TIME, ns_per_request).text);
	putchar('\n');
}

static void print_totals(const struct report *report)
{
	const weft_measurement *figures = report->figures;

	printf("Throughput  %s requests/s (%s in %s)\n",
	       show(QUANTITY_RATE, per_second(report, figures->succeeded)).text,
	       count(figures->succeeded).text, duration(figures->elapsed).text);
	printf("Transfer    %s/s read, %s/s written\n",
	       show(QUANTITY_BYTES, per_second(report, figures->bytes_read)).text,
	       show(QUANTITY_BYTES, per_second(report, figures->bytes_written)).text);
	printf("Own CPU     %.2f cores (%s user, %s system)", report->own.cores,
	       duration(figures->user_cpu).text, duration(figures->system_cpu).text);
	end_cpu_line(figures, report->own.ns_per_request);
	if (figures->server_cpu >= 0) {
		printf("Server CPU  %.2f cores", report->server.cores);
		end_cpu_line(figures, report->server.ns_per_request);
	}
	print_errors(report);
}

static void print_percentiles(const weft_histogram *latency)
{
	printf("Latency     mean %s\n\n", show(QUANTITY_TIME, weft_histogram_mean(latency)).text);
	for (const struct percentile *each = percentiles; each->name; each++)
		printf("%8s%s", each->name, each[1].name ? " " : "\n");
	for (const struct percentile *each = percentiles; each->name; each++)
		printf("%8s%s", duration(weft_histogram_percentile(latency, each->percent)).text,
		       each[1].name ? " " : "\n\n");
}

/* Rows end at round numbers: six to a decade, or three if the values span many. */
static double row_limit(unsigned row, bool fine)
{
	static const double fine_steps[] = {1, 1.5, 2, 3, 5, 7}, coarse_steps[] = {1, 2, 5};
	double limit = fine ? fine_steps[row % 6] : coarse_steps[row % 3];

	for (unsigned decade = row / (fine ? 6 : 3); decade; decade--)
		limit *= 10;
	return limit;
}

static void print_histogram(const weft_histogram *latency)
{
	bool fine = weft_histogram_max(latency) / 300 < weft_histogram_min(latency);
	double total = (double)weft_histogram_count(latency);
	uint64_t rows[MAX_ROWS] = {0}, tallest = 1;
	unsigned cursor = 0, last = 0, first = 0;
	weft_histogram_bucket bucket;

	while (weft_histogram_next(latency, &cursor, &bucket)) {
		while (((double)bucket.low + (double)bucket.high) / 2 >= row_limit(last, fine))
			last++;
		rows[last] += bucket.count;
		tallest = rows[last] > tallest ? rows[last] : tallest;
	}
	while (first < last && !rows[first])
		first++;
	for (unsigned row = first; row <= last; row++) {
		double width = BAR_WIDTH * (double)rows[row] / (double)tallest;
		char bar[BAR_WIDTH + 1] = {rows[row] ? '.' : '\0'};

		memset(bar, '#', (size_t)(width + 0.5));
		printf("  < %7s %12s %6.2f%%%s%s\n", show(QUANTITY_TIME, row_limit(row, fine)).text,
		       count(rows[row]).text, 100 * (double)rows[row] / total, *bar ? "  " : "",
		       bar);
	}
}

void print_text(const struct report *report)
{
	const weft_histogram *latency = &report->figures->latency;

	print_title(report);
	print_totals(report);
	if (weft_histogram_count(latency)) {
		print_percentiles(latency);
		print_histogram(latency);
	}
	for (size_t i = 0; i < report->note_count; i++)
		printf("%s%s\n", i ? "" : "\n", report->notes[i]);
}

void erase_progress(void)
{
	fputs("\r\033[K", stderr);
}

void print_progress(void *unused, const weft_measurement *so_far)
{
	double seconds = (double)so_far->elapsed / 1e9;
	int64_t p99 = weft_histogram_percentile(&so_far->latency, 99);

	(void)unused;
	if (seconds <= 0)
		fprintf(stderr, "\rWarming up for another %.1f s\033[K", -seconds);
	else
		fprintf(stderr, "\r%.1f s  %s requests  %s/s  p99 %s  %s errors\033[K", seconds,
			count(so_far->succeeded).text,
			show(QUANTITY_RATE, (double)so_far->succeeded / seconds).text,
			p99 ? duration(p99).text : "-", count(so_far->failed).text);
}
