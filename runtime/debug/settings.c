#include "runtime/debug/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weft/base.h>

#include "base/report.h"

#define SPACES " \t\r\n"
#define LONGEST_PERIOD_NS (WEFT_SECOND * 24 * 3600)

struct meaning {
	const char *word;
	int64_t ns;
};

/* Returns -1 unless the text, but for spaces, is one of the words. */
static int64_t look_up(const char *text, const struct meaning *meanings)
{
	text += strspn(text, SPACES);

	size_t length = strcspn(text, SPACES);

	if (text[length + strspn(text + length, SPACES)])
		return -1;
	for (; meanings->word; meanings++)
		if (strlen(meanings->word) == length && !strncasecmp(text, meanings->word, length))
			return meanings->ns;
	return -1;
}

/* Returns -1 for a bad one. strtod() would follow the locale. */
static int64_t parse_period(const char *text)
{
	static const struct meaning switches[] = {{"", 0},
						  {"off", 0},
						  {"no", 0},
						  {"false", 0},
						  {"on", WEFT_SECOND},
						  {"yes", WEFT_SECOND},
						  {"true", WEFT_SECOND},
						  {0}};
	static const struct meaning units[] = {{"", WEFT_SECOND},
					       {"ms", WEFT_MILLISECOND},
					       {"s", WEFT_SECOND},
					       {"m", 60 * WEFT_SECOND},
					       {"min", 60 * WEFT_SECOND},
					       {"h", 3600 * WEFT_SECOND},
					       {0}};
	double number = 0, place = 0;
	int digits = 0;

	if (look_up(text, switches) >= 0)
		return look_up(text, switches);
	for (text += strspn(text, SPACES);; text++) {
		if (*text == '.' && place == 0) {
			place = 1;
		} else if (*text >= '0' && *text <= '9') {
			number = number * 10 + (*text - '0');
			place *= 10;
			digits++;
		} else {
			break;
		}
	}

	int64_t unit = look_up(text, units);
	double ns = number * (double)unit / GREATER(place, 1);
	bool in_range = ns == 0 || (ns >= WEFT_MILLISECOND && ns <= LONGEST_PERIOD_NS);

	return digits && unit > 0 && in_range ? (int64_t)ns : -1;
}

/* "%p" stands for the process id. False if the path is too long. */
static bool expand(const char *pattern, char *path, size_t size)
{
	size_t used = 0;

	for (*path = '\0'; *pattern && used < size; pattern++) {
		if (pattern[0] == '%' && pattern[1] == 'p') {
			used += (size_t)snprintf(path + used, size - used, "%d", getpid());
			pattern++;
		} else {
			used += (size_t)snprintf(path + used, size - used, "%c", *pattern);
		}
	}
	return used < size;
}

/* A set-user-ID program must not write files or show addresses for whoever runs it. */
static const char *value_of(const char *variable)
{
	const char *value = secure_getenv(variable);

	return value ? value : "";
}

bool wf_debug_settings_read(struct debug_settings *settings)
{
	settings->period_ns = parse_period(value_of("WEFT_DEBUG"));
	if (settings->period_ns < 0) {
		wf_report("WEFT_DEBUG is \"%.100s\", but must be on, off or a period from 1ms to "
			  "24h, such as 500ms",
			  value_of("WEFT_DEBUG"));
		return false;
	}
	if (!expand(value_of("WEFT_TRACE"), settings->trace_path, sizeof settings->trace_path)) {
		wf_report("WEFT_TRACE is too long for a file's name");
		return false;
	}
	return true;
}
