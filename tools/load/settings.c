#include "settings.h"

#include <string.h>
#include <strings.h>
#include <weft/runtime.h>

#include "text.h"
#include "workload.h"

#define ECHO 0x1u
#define HTTP 0x2u
#define DISK 0x4u
#define ALL (ECHO | HTTP | DISK)

#define YEAR_NS 3.1536e16

/* In the order of their bits above. */
static const struct workload *const workloads[] = {&echo_workload, &http_workload, &file_workload};

enum form {
	FORM_SWITCH,
	FORM_TEXT,
	FORM_HEADER,
	FORM_NUMBER,
};

struct flag {
	const char *name;
	const char *letter;
	const char *value_name;
	const char *help;
	unsigned workloads;
	enum form form;
	size_t offset;
	enum quantity quantity;
	double least, most;
};

#define SWITCH(field) .form = FORM_SWITCH, .offset = offsetof(struct settings, field)
#define TEXT(field) .form = FORM_TEXT, .offset = offsetof(struct settings, field)
#define NUMBER(field, kind, low, high)                                   \
	.form = FORM_NUMBER, .offset = offsetof(struct settings, field), \
	.quantity = QUANTITY_##kind, .least = (low), .most = (high)

static const struct flag flags[] = {
	{"connections", "c", "N", "connections, or file requests in flight (10)", ALL,
	 NUMBER(connections, COUNT, 1, WEFT_MEASURE_MAX_WORKERS)},
	{"duration", "d", "TIME", "how long to measure (10s)", ALL,
	 NUMBER(duration, TIME, 1e6, YEAR_NS)},
	{"requests", "n", "N", "stop after this many requests", ALL,
	 NUMBER(requests, COUNT, 1, 1e15)},
	{"rate", "R", "RATE", "open loop: requests a second, in all", ALL,
	 NUMBER(rate, RATE, WEFT_MEASURE_MIN_RATE, WEFT_MEASURE_MAX_RATE)},
	{"warmup", "w", "TIME", "run this long before anything counts (0)", ALL,
	 NUMBER(warmup, TIME, 0, YEAR_NS)},
	{"timeout", "T", "TIME", "fail a request that takes longer (2s)", ALL,
	 NUMBER(timeout, TIME, 1e3, YEAR_NS)},
	{"threads", "t", "N", "threads that make requests (one for each CPU)", ALL,
	 NUMBER(threads, COUNT, 1, WEFT_MAX_PROCS)},
	{"json", "", NULL, "print the report as JSON", ALL, SWITCH(json)},
	{"latency", "L", NULL, "as in wrk; percentiles are always shown", ALL, SWITCH(latency)},
	{"version", "v", NULL, "print the version", ALL, SWITCH(version)},
	{"help", "h", NULL, "print this", ALL, SWITCH(help)},

	{"pipeline", "p", "N", "requests sent together on a connection (1)", ECHO | HTTP,
	 NUMBER(pipeline, COUNT, 1, WEFT_MEASURE_MAX_BATCH)},
	{"churn", "", NULL, "connect and close for every request", ECHO | HTTP, SWITCH(churn)},
	{"reset", "", NULL, "close with a reset, which leaves no TIME_WAIT", ECHO | HTTP,
	 SWITCH(reset)},

	{"server-pid", "", "PID", "also report the CPU time of this process", ECHO | HTTP,
	 NUMBER(server_pid, COUNT, 1, INT32_MAX)},

	{"size", "", "SIZE", "bytes in a message (64), or of the file to use or create",
	 ECHO | DISK, NUMBER(size, BYTES, 1, 0x1p53)},

	{"bulk", "", NULL, "write without awaiting replies (-c 1 --size 64KiB)", ECHO,
	 SWITCH(bulk)},

	{"method", "X", "NAME", "the method (GET, or POST with a body)", HTTP, TEXT(method)},
	{"header", "H", "LINE", "add a header, such as 'Accept: text/html'", HTTP,
	 .form = FORM_HEADER},
	{"body", "", "TEXT", "send this body", HTTP, TEXT(body)},
	{"body-file", "", "PATH", "send this file as the body", HTTP, TEXT(body_file)},
	{"status", "", "CODE", "the status that is a success (any below 400)", HTTP,
	 NUMBER(status, COUNT, 200, 999)},
	{"expect", "", "TEXT", "the body that is a success (any)", HTTP, TEXT(expect)},
	{"connect-to", "", "ADDRESS", "connect here, not to the URL's host", HTTP,
	 TEXT(connect_to)},
	{"ca-file", "", "PATH", "trust these certificates, not the system's", HTTP, TEXT(ca_file)},
	{"insecure", "k", NULL, "accept any certificate", HTTP, SWITCH(insecure)},

	{"block-size", "b", "SIZE", "bytes in a request (4KiB)", DISK,
	 NUMBER(block_size, BYTES, 1, GIBIBYTE)},
	{"sequential", "", NULL, "take blocks in order, not at random", DISK, SWITCH(sequential)},
	{"writes", "", "PERCENT", "the share of requests that write (0)", DISK,
	 NUMBER(write_percent, PERCENT, 0, 100)},
	{"direct", "", NULL, "bypass the page cache", DISK, SWITCH(direct)},
	{"overwrite", "", NULL, "let --writes destroy an existing file or device", DISK,
	 SWITCH(overwrite)},
};

struct parser {
	struct settings *settings;
	char **next;
	bool given[COUNT_OF(flags)];
};

static void print_heading(unsigned mask)
{
	const char *separator = "\nFor ";

	for (size_t i = 0; i < COUNT_OF(workloads); i++) {
		if (mask & 1U << i) {
			printf("%s%s", separator, workloads[i]->name);
			separator = ", ";
		}
	}
	puts(":");
}

void print_usage(void)
{
	puts("Usage: weft-load echo ADDRESS [FLAG...]   host:port, [v6]:port or unix:path\n"
	     "       weft-load http URL [FLAG...]\n"
	     "       weft-load file PATH [FLAG...]\n\n"
	     "Measures throughput and latency. Numbers take units: 10k, 4KiB, 1.5s.");
	for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++) {
		if (flag == flags || flag->workloads != flag[-1].workloads)
			print_heading(flag->workloads);
		printf(*flag->letter ? "  -%s, " : "      %s", flag->letter);
		printf("--%s %-*s%s\n", flag->name, 20 - (int)strlen(flag->name),
		       flag->value_name ? flag->value_name : "", flag->help);
	}
}

static bool set_number(const struct flag *flag, const char *text, void *field)
{
	double value;

	if (!parse_quantity(text, flag->quantity, &value))
		return complain("--%s takes %s, not '%s'", flag->name,
				quantity_examples(flag->quantity), text);
	if (value < flag->least || value > flag->most)
		return complain("--%s must be from %s to %s, not '%s'", flag->name,
				show(flag->quantity, flag->least).text,
				show(flag->quantity, flag->most).text, text);
	if (flag->quantity == QUANTITY_RATE) {
		*(double *)field = value;
		return true;
	}

	int64_t whole = (int64_t)(value + 0.5);
	double error = (double)whole - value;
	bool rounds = flag->quantity == QUANTITY_TIME ||
		      (flag->quantity == QUANTITY_BYTES && value > 1024);

	if (!rounds && (error > 1e-3 || error < -1e-3))
		return complain("--%s takes a whole number, not '%s'", flag->name, text);
	*(int64_t *)field = whole;
	return true;
}

/* attached is the value if it was in the same word as the flag. */
static bool set_flag(struct parser *parser, const struct flag *flag, const char *attached)
{
	struct settings *settings = parser->settings;
	void *field = (char *)settings + flag->offset;

	parser->given[flag - flags] = true;
	if (flag->form == FORM_SWITCH) {
		*(bool *)field = true;
		return !attached || complain("--%s takes no value", flag->name);
	}
	if (!attached && !*parser->next)
		return complain("--%s needs a value", flag->name);

	const char *value = attached ? attached : *parser->next++;

	if (flag->form == FORM_NUMBER)
		return set_number(flag, value, field);
	if (flag->form == FORM_TEXT)
		*(const char **)field = value;
	else if (settings->header_count < MAX_HEADERS)
		settings->headers[settings->header_count++] = value;
	else
		return complain("there can be at most %d headers", MAX_HEADERS);
	return true;
}

static bool refuse_flag(const char *dashes, const char *name, size_t length)
{
	if ((length == 1 && *name == 's') || (length == 6 && !strncmp(name, "script", length)))
		return complain("wrk's scripts are not supported; "
				"see --method, --header, --body and --pipeline");
	return complain("there is no flag %s%.*s; see --help", dashes, (int)length, name);
}

/* Hyphens and case do not matter, so --warm-up and --blocksize work. */
static bool is_named(const struct flag *flag, const char *name, const char *end)
{
	const char *known = flag->name;

	for (; name < end; name++) {
		known += *known == '-';
		if (*name != '-' && *name != '_' && strncasecmp(name, known++, 1))
			return false;
	}
	return !*known;
}

static bool parse_long(struct parser *parser, const char *word)
{
	const char *end = strchrnul(word, '=');

	for (size_t i = 0; i < COUNT_OF(flags); i++)
		if (is_named(&flags[i], word, end))
			return set_flag(parser, &flags[i], *end ? end + 1 : NULL);
	return refuse_flag("--", word, (size_t)(end - word));
}

static bool parse_short(struct parser *parser, const char *letters)
{
	for (size_t i = 0; i < COUNT_OF(flags); i++) {
		const char *rest = letters + 1;

		if (*flags[i].letter != *letters)
			continue;
		if (flags[i].form != FORM_SWITCH)
			return set_flag(parser, &flags[i], *rest ? rest + (*rest == '=') : NULL);
		return set_flag(parser, &flags[i], NULL) && (!*rest || parse_short(parser, rest));
	}
	return refuse_flag("-", letters, 1);
}

static bool parse_operand(struct settings *settings, const char *word)
{
	if (settings->target)
		return complain("there can be one target, but '%s' follows '%s'", word,
				settings->target);
	if (settings->workload) {
		settings->target = word;
		return true;
	}
	for (size_t i = 0; i < COUNT_OF(workloads); i++)
		if (!strcasecmp(word, workloads[i]->name))
			settings->workload = workloads[i];
	return settings->workload || complain("expected echo, http or file before '%s'", word);
}

static bool check_workload(const struct parser *parser)
{
	const struct workload *workload = parser->settings->workload;
	unsigned bit = 0;

	if (!workload)
		return complain("say what to measure: echo ADDRESS, http URL or file PATH; "
				"see --help");
	if (!parser->settings->target || !*parser->settings->target)
		return complain("%s needs %s; there is no default", workload->name,
				workload->operand);
	for (size_t i = 0; i < COUNT_OF(workloads); i++)
		bit |= (unsigned)(workloads[i] == workload) << i;
	for (size_t i = 0; i < COUNT_OF(flags); i++)
		if (parser->given[i] && !(flags[i].workloads & bit))
			return complain("--%s does not apply to %s", flags[i].name, workload->name);
	return true;
}

static bool check_conflicts(const struct settings *settings)
{
	if (settings->bulk && (settings->rate > 0 || settings->churn || settings->pipeline > 1))
		return complain("--bulk does not go with --rate, --churn or --pipeline");
	if (settings->churn && settings->pipeline > 1)
		return complain("--churn does not go with --pipeline");
	if (settings->body && settings->body_file)
		return complain("give either --body or --body-file");
	return true;
}

bool parse_settings(struct settings *settings, int argc, char **argv)
{
	struct parser parser = {.settings = settings, .next = argv + (argc > 0)};
	bool only_operands = false, good = true;

	*settings = (struct settings){.pipeline = 1, .block_size = 4096};
	while (good && *parser.next) {
		const char *word = *parser.next++;

		if (only_operands || word[0] != '-' || !word[1])
			good = parse_operand(settings, word);
		else if (word[1] != '-')
			good = parse_short(&parser, word + 1);
		else if (word[2])
			good = parse_long(&parser, word + 2);
		else
			only_operands = true;
	}
	if (!good || settings->help || settings->version)
		return good;
	if (!settings->connections)
		settings->connections = settings->bulk ? 1 : 10;
	return check_workload(&parser) && check_conflicts(settings);
}
