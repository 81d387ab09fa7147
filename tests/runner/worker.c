/* The calls that Criterion's Test, TestSuite, cr_assert and cr_skip macros expand to. */
#include "tests/runner/worker.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

struct criterion_options criterion_options;

static const struct criterion_test *current_test;
static const struct criterion_suite *current_suite;
static struct outcome *current_outcome;

void run_worker(const struct criterion_test *test, const struct criterion_suite *suite,
		struct outcome *outcome)
{
	current_test = test;
	current_suite = suite;
	current_outcome = outcome;
	test->test();
	exit(0);
}

void criterion_internal_test_setup(void)
{
	if (current_suite && current_suite->data->init)
		current_suite->data->init();
	if (current_test->data->init)
		current_test->data->init();
}

void criterion_internal_test_main(void (*fn)(void))
{
	fn();
}

void criterion_internal_test_teardown(void)
{
	if (current_test->data->fini)
		current_test->data->fini();
	if (current_suite && current_suite->data->fini)
		current_suite->data->fini();
}

__attribute__((format(printf, 1, 0))) static void print_line(const char *format, va_list arguments)
{
	char text[4096];

	vsnprintf(text, sizeof text, format, arguments);
	dprintf(STDERR_FILENO, "%s/%s: %s\n", current_test->category, current_test->name, text);
}

__attribute__((format(printf, 1, 2))) void criterion_skip_test(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_line(format, arguments);
	va_end(arguments);
	current_outcome->skipped = true;
	criterion_internal_test_teardown();
	_exit(0);
}

__attribute__((format(printf, 1, 2))) void criterion_test_die(const char *msg, ...)
{
	va_list arguments;

	va_start(arguments, msg);
	print_line(msg, arguments);
	va_end(arguments);
	criterion_abort_test();
}

__attribute__((format(printf, 2, 3))) void cr_log(enum criterion_severity severity, const char *msg,
						  ...)
{
	va_list arguments;

	va_start(arguments, msg);
	if (severity != CR_LOG_INFO)
		print_line(msg, arguments);
	va_end(arguments);
}

void criterion_abort_test(void)
{
	current_outcome->failed = true;
	_exit(1);
}

void criterion_continue_test(void)
{
	current_outcome->failed = true;
}

void criterion_send_assert(struct criterion_assert_stats *stats)
{
	dprintf(STDERR_FILENO, "%s:%u: %s\n", stats->file, stats->line, stats->message);
}

void cri_asserts_passed_incr(void)
{
}

/* The file and line say which assertion it was. */
char *cr_translate_assert_msg(int msg_index, ...)
{
	(void)msg_index;
	return strdup("assertion failed");
}

int cr_asprintf(char **strp, const char *fmt, ...)
{
	va_list arguments;

	va_start(arguments, fmt);
	int length = vasprintf(strp, fmt, arguments);

	va_end(arguments);
	return length;
}

void cr_asprintf_free(char *buf)
{
	free(buf);
}
