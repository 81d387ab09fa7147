/* What the process holds, and whether that stays flat. */
#pragma once

#include <stdbool.h>

enum gauge {
	RESIDENT_KIB,
	HEAP_KIB,
	MAPPED_MIB,
	MAPPINGS,
	THREADS,
	DESCRIPTORS,
	GAUGES,
};

struct reading {
	long values[GAUGES];
};

struct reading read_gauges(void);
void print_gauge_names(void);
void print_reading(const struct reading *reading);

/* Prints how each gauge moved over at least 8 readings. False if any grew. */
bool judge_readings(const struct reading *readings, int count);
