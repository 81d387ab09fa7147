#include "tests/soak/gauges.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/support.h"

/*
 * Growth that is not a leak. Pools and spare threads follow the recent peak of the load, which
 * varies; a thread also accounts for three mappings.
 */
static const struct {
	const char *name;
	long allowance;
	int percent;
} gauges[GAUGES] = {
	[RESIDENT_KIB] = {"resident KiB", 4096, 10},
	[HEAP_KIB] = {"heap KiB", 256, 10},
	[MAPPED_MIB] = {"mapped MiB", 128, 10},
	[MAPPINGS] = {"mappings", 48, 10},
	[THREADS] = {"threads", 8, 25},
	[DESCRIPTORS] = {"descriptors", 0, 0},
};

static long count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	long lines = 0;

	CHECK(maps);
	for (int letter; (letter = getc_unlocked(maps)) != EOF;)
		lines += letter == '\n';
	(void)fclose(maps);
	return lines;
}

struct reading read_gauges(void)
{
	struct mallinfo2 heap = mallinfo2();

	return (struct reading){{
		[RESIDENT_KIB] = process_status("VmRSS"),
		[HEAP_KIB] = (long)(heap.uordblks + heap.hblkhd) / 1024,
		[MAPPED_MIB] = process_status("VmSize") / 1024,
		[MAPPINGS] = count_mappings(),
		[THREADS] = count_threads(),
		[DESCRIPTORS] = count_descriptors(),
	}};
}

void print_gauge_names(void)
{
	for (int gauge = 0; gauge < GAUGES; gauge++)
		printf(" %12s", gauges[gauge].name);
	printf("\n");
}

void print_reading(const struct reading *reading)
{
	for (int gauge = 0; gauge < GAUGES; gauge++)
		printf(" %12ld", reading->values[gauge]);
	printf("\n");
}

/* Noise only ever adds, and a leak raises the floor. */
static long lowest(const struct reading *readings, int count, int gauge)
{
	long value = readings[0].values[gauge];

	for (int i = 1; i < count; i++)
		if (readings[i].values[gauge] < value)
			value = readings[i].values[gauge];
	return value;
}

/* The first quarter is the warm-up. */
bool judge_readings(const struct reading *readings, int count)
{
	int quarter = count / 4;
	bool flat = true;

	printf("\n%-12s %14s %14s %10s\n", "lowest", "second quarter", "last quarter", "limit");
	for (int gauge = 0; gauge < GAUGES; gauge++) {
		long early = lowest(readings + quarter, quarter, gauge);
		long late = lowest(readings + count - quarter, quarter, gauge);
		long limit = early + early * gauges[gauge].percent / 100 + gauges[gauge].allowance;

		printf("%-12s %14ld %14ld %10ld  %s\n", gauges[gauge].name, early, late, limit,
		       late <= limit ? "flat" : "GREW");
		flat &= late <= limit;
	}
	return flat;
}
