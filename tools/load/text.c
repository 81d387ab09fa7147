#include "text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Each list of units rises, and ends with an empty entry. A unit's first name is the one shown. */
struct unit {
	double scale;
	const char *names[7];
};

static const struct unit counts[] = {
	{1, {""}}, {1e3, {"k"}}, {1e6, {"M"}}, {1e9, {"G"}}, {0, {NULL}},
};
static const struct unit sizes[] = {
	{1, {"B", "", "byte", "bytes"}},    {0x1p10, {"KiB", "k", "kB", "Ki"}},
	{0x1p20, {"MiB", "M", "MB", "Mi"}}, {0x1p30, {"GiB", "G", "GB", "Gi"}},
	{0x1p40, {"TiB", "T", "TB", "Ti"}}, {0, {NULL}},
};
static const struct unit times[] = {
	{1, {"ns"}},
	{1e3, {"us", "\u00b5s", "\u03bcs", "usec"}},
	{1e6, {"ms", "msec"}},
	{1e9, {"s", "", "sec", "secs", "second", "seconds"}},
	{60e9, {"min", "m", "mins", "minute", "minutes"}},
	{3600e9, {"h", "hr", "hour", "hours"}},
	{0, {NULL}},
};
static const struct unit percents[] = {{1, {"%", ""}}, {0, {NULL}}};

static const struct {
	const struct unit *units;
	const char *examples;
} quantities[] = {
	[QUANTITY_COUNT] = {counts, "a number such as 64 or 10k"},
	[QUANTITY_RATE] = {counts, "a rate such as 500, 10k/s or 30/min"},
	[QUANTITY_BYTES] = {sizes, "a size such as 512, 4KiB or 1.5G"},
	[QUANTITY_TIME] = {times, "a time such as 500ms, 1.5s or 2m"},
	[QUANTITY_PERCENT] = {percents, "a percentage such as 30"},
};

size_t trim(const char **text, size_t length)
{
	for (; length && isspace((unsigned char)**text); length--)
		++*text;
	while (length && isspace((unsigned char)(*text)[length - 1]))
		length--;
	return length;
}

/* Returns 0 if there is no such unit. */
static double scale_of(const struct unit *unit, const char *name, size_t length)
{
	length = trim(&name, length);
	for (; unit->scale > 0; unit++)
		for (const char *const *known = unit->names; *known; known++)
			if (strlen(*known) == length && !strncasecmp(*known, name, length))
				return unit->scale;
	return 0;
}

/* Reads a decimal, perhaps with separators between thousands. Returns the rest, or NULL. */
static const char *read_number(const char *text, double *value)
{
	char digits[64], *end;
	size_t length = 0;

	for (; length < sizeof digits - 1; text++) {
		if (isdigit((unsigned char)*text) || *text == '.' ||
		    (tolower((unsigned char)*text) == 'e' && isdigit((unsigned char)text[1])))
			digits[length++] = *text;
		else if (!length || (*text != ',' && *text != '_') ||
			 strspn(text + 1, "0123456789") != 3)
			break;
	}
	digits[length] = '\0';
	*value = strtod(digits, &end);
	return length && !*end ? text : NULL;
}

/* Reads a time in one unit, or in several that fall, as in "1h 30m". Then each must be named. */
static bool parse_time(const char *text, double *value)
{
	double last_scale = 0, part;

	for (*value = 0; (text = read_number(text, &part));) {
		size_t length = strcspn(text, "0123456789");
		double scale = scale_of(times, text, length);
		const char *name = text;
		bool alone = last_scale == 0 && !text[length];

		if (scale == 0 || (last_scale > 0 && scale >= last_scale) ||
		    (!alone && !trim(&name, length)))
			return false;
		*value += part * scale;
		last_scale = scale;
		text += length;
		if (!*text)
			return true;
	}
	return false;
}

bool parse_quantity(const char *text, enum quantity kind, double *value)
{
	trim(&text, strlen(text));
	if (kind == QUANTITY_TIME)
		return parse_time(text, value);

	const char *unit = read_number(text, value);

	if (!unit)
		return false;

	const char *per = strchrnul(unit, kind == QUANTITY_RATE ? '/' : '\0');
	double scale = scale_of(quantities[kind].units, unit, (size_t)(per - unit));
	double period = *per ? scale_of(times, per + 1, strlen(per + 1)) / 1e9 : 1;

	if (scale == 0 || period == 0)
		return false;
	*value *= scale / period;
	return true;
}

const char *quantity_examples(enum quantity kind)
{
	return quantities[kind].examples;
}

static struct label show_count(double value)
{
	struct label digits, label = {0};
	int length = snprintf(digits.text, 40, "%.0f", value);
	char *end = label.text;

	for (int i = 0; digits.text[i]; i++) {
		if (i && (length - i) % 3 == 0)
			*end++ = ',';
		*end++ = digits.text[i];
	}
	return label;
}

struct label show(enum quantity kind, double value)
{
	const struct unit *unit = quantities[kind].units;
	struct label label;

	if (kind == QUANTITY_COUNT || (kind == QUANTITY_RATE && value >= 1000))
		return show_count(value);
	/* Past seconds, times read better as they are. */
	while (unit[1].scale > 0 && value >= unit[1].scale && (unit != &times[3] || value >= 1e12))
		unit++;
	value /= unit->scale;
	snprintf(label.text, sizeof label.text, "%.*g%s%s", value < 999.5 ? 3 : 9,
		 value < 999.5 ? value : (double)(int64_t)(value + 0.5),
		 isalpha((unsigned char)unit->names[0][0]) ? " " : "", unit->names[0]);
	return label;
}

void print_safely(FILE *stream, const char *text)
{
	for (; *text; text++)
		putc(iscntrl((unsigned char)*text) ? '?' : *text, stream);
}

bool complain(const char *format, ...)
{
	char message[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof message, format, arguments);
	va_end(arguments);
	fputs("weft-load: ", stderr);
	print_safely(stderr, message);
	putc('\n', stderr);
	return false;
}
