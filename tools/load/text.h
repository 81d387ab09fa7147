/* Numbers as people type and read them, and messages. */
#pragma once

#include <stdio.h>
#include <weft/base.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define GIBIBYTE (INT64_C(1) << 30)

enum quantity {
	QUANTITY_COUNT,   /* 10k */
	QUANTITY_RATE,    /* 10k/s */
	QUANTITY_BYTES,   /* 4KiB */
	QUANTITY_TIME,    /* 1.5s, in nanoseconds */
	QUANTITY_PERCENT, /* 30% */
};

/* Returns false if text is not a quantity of that kind. */
bool parse_quantity(const char *text, enum quantity kind, double *value);
const char *quantity_examples(enum quantity kind);

/* Short text that lasts to the end of the statement, as in puts(show(...).text). */
struct label {
	char text[64];
};

struct label show(enum quantity kind, double value);

/* Narrows length bytes at *text to exclude white space at both ends, and returns the new length. */
size_t trim(const char **text, size_t length);

/* Writes text with '?' for each control character. */
void print_safely(FILE *stream, const char *text);

/* Writes a line to standard error, and returns false for the caller to pass on. */
bool complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
