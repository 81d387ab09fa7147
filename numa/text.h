/* Reading the kernel's text files with neither malloc nor stdio, whose locks a task may hold. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * Stores the up to count unsigned numbers that a file starts with, one character between each, and
 * returns how many it found: none if the file is missing or starts with "max" or "-1".
 */
int wf_read_numbers(const char *path, uint64_t *numbers, int count);

/*
 * Calls visit with each line, which has no newline and may be changed, until it returns false.
 * A line of PATH_MAX bytes or more is skipped, and a missing file has no lines.
 */
void wf_read_lines(const char *path, bool (*visit)(char *line, void *arg), void *arg);
