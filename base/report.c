#include "base/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* vsnprintf() locks no stream, and allocates only for wide fields and floating point. */
__attribute__((format(printf, 1, 0))) static void report(const char *format, va_list arguments)
{
	char line[512] = "weft: ";
	size_t length = strlen(line);

	(void)vsnprintf(line + length, sizeof line - length, format, arguments);
	for (; line[length]; length++)
		if ((unsigned char)line[length] < ' ' || line[length] == '\x7f')
			line[length] = '?';
	line[length++] = '\n';
	(void)!write(STDERR_FILENO, line, length);
}

void wf_report(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	report(format, arguments);
	va_end(arguments);
}

void wf_fatal(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	report(format, arguments);
	va_end(arguments);
	abort();
}
