#include <inttypes.h>

#include "report.h"

/* Returns the length of the well-formed UTF-8 sequence of two bytes or more at text, or 0. */
static int sequence_length(const unsigned char *text)
{
	static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
	int length = __builtin_clz(~((uint32_t)*text << 24));

	if (length < 2 || length > 4)
		return 0;

	uint32_t code = *text & (0x7fU >> length);

	for (int i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	return code >= least[length] && code <= 0x10ffff && code >> 11 != 0x1b ? length : 0;
}

static void print_string(const char *text)
{
	putchar('"');
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		int length = sequence_length(at);

		if (length) {
			fwrite(at, 1, (size_t)length, stdout);
			at += length - 1;
		} else if (*at < ' ' || *at >= 0x7f) {
			printf("\\u%04x", *at > 0x7f ? 0xfffd : *at);
		} else {
			printf(*at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
		}
	}
	putchar('"');
}

static void text_member(const char *name, const char *text)
{
	printf("  \"%s\": ", name);
	print_string(text);
	puts(",");
}

static void count_member(const char *name, uint64_t count)
{
	printf("  \"%s\": %" PRIu64 ",\n", name, count);
}

static void number_member(const char *name, double number)
{
	printf("  \"%s\": %.10g,\n", name, number);
}

static void word_member(const char *name, const char *word)
{
	printf("  \"%s\": %s,\n", name, word);
}

static void print_settings(const struct report *report)
{
	const struct settings *settings = report->settings;

	text_member("workload", settings->workload->name);
	text_member("target", settings->target);
	text_member("description", report->description.text);
	count_member("connections", (uint64_t)settings->connections);
	count_member("pipeline", (uint64_t)settings->pipeline);
	word_member("churn", settings->churn ? "true" : "false");
	count_member("threads", (uint64_t)report->threads);
	if (settings->rate > 0)
		number_member("rate", settings->rate);
	else
		word_member("rate", "null");
}

static void print_totals(const struct report *report)
{
	const weft_measurement *figures = report->figures;

	number_member("duration_s", report->seconds);
	word_member("interrupted", figures->interrupted ? "true" : "false");
	count_member("requests", figures->succeeded);
	count_member("warmup_requests", figures->warmup_operations);
	count_member("failed", figures->failed);
	count_member("unfinished", figures->unfinished);
	count_member("queued", figures->queued);
	count_member("late", figures->late);
	number_member("requests_per_s", per_second(report, figures->succeeded));
	count_member("bytes_read", figures->bytes_read);
	count_member("bytes_written", figures->bytes_written);
	number_member("read_bytes_per_s", per_second(report, figures->bytes_read));
	number_member("written_bytes_per_s", per_second(report, figures->bytes_written));
	printf("  \"cpu\": {\"user_s\": %.6f, \"system_s\": %.6f, \"cores\": %.3f, "
	       "\"us_per_request\": %.3f},\n",
	       (double)figures->user_cpu / 1e9, (double)figures->system_cpu / 1e9,
	       report->own.cores, report->own.ns_per_request / 1e3);
	if (figures->server_cpu < 0)
		word_member("server_cpu", "null");
	else
		printf("  \"server_cpu\": {\"cpu_s\": %.6f, \"cores\": %.3f, \"us_per_request\": "
		       "%.3f},\n",
		       (double)figures->server_cpu / 1e9, report->server.cores,
		       report->server.ns_per_request / 1e3);
}

static void print_latency(const weft_histogram *latency)
{
	if (!weft_histogram_count(latency)) {
		word_member("latency_us", "null");
		return;
	}
	printf("  \"latency_us\": {\"mean\": %.3f", weft_histogram_mean(latency) / 1e3);
	for (const struct percentile *each = percentiles; each->name; each++)
		printf(", \"%s\": %.3f", each->name,
		       (double)weft_histogram_percentile(latency, each->percent) / 1e3);
	puts("},");
}

static void print_errors(const struct report *report)
{
	const weft_measurement *figures = report->figures;

	printf("  \"errors\": {");
	for (unsigned i = 0; i < figures->error_kinds; i++) {
		fputs(i ? ", " : "", stdout);
		print_string(name_failure(figures->errors[i].result).text);
		printf(": %" PRIu64, figures->errors[i].count);
	}
	if (report->other_errors)
		printf(", \"other\": %" PRIu64, report->other_errors);
	puts("},");
}

static void print_notes(const struct report *report)
{
	word_member("tool_limited", report->tool_limited ? "true" : "false");
	printf("  \"notes\": [");
	for (size_t i = 0; i < report->note_count; i++) {
		fputs(i ? ", " : "", stdout);
		print_string(report->notes[i]);
	}
	puts("],");
}

static void print_histogram(const weft_histogram *latency)
{
	weft_histogram_bucket bucket;
	unsigned cursor = 0;

	printf("  \"histogram\": [");
	for (const char *comma = ""; weft_histogram_next(latency, &cursor, &bucket); comma = ",")
		printf("%s\n    {\"low_us\": %.3f, \"high_us\": %.3f, \"count\": %" PRIu64 "}",
		       comma, (double)bucket.low / 1e3, (double)bucket.high / 1e3, bucket.count);
	puts("\n  ]");
}

void print_json(const struct report *report)
{
	puts("{");
	print_settings(report);
	print_totals(report);
	print_latency(&report->figures->latency);
	print_errors(report);
	print_notes(report);
	print_histogram(&report->figures->latency);
	puts("}");
}
