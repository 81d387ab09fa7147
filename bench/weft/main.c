/*
 * weft's side of the benchmarks. `bench-weft NAME` prints "NAME FIGURE UNIT", after any lesser
 * figures as "METRIC FIGURE". The peers' programs do the same.
 */
#include "bench.h"

#include <inttypes.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

alignas(128) _Atomic int64_t total;
char **arguments;

static const struct workload *const lists[] = {sched_workloads, sync_workloads, io_workloads, NULL};

void fail(const char *what, int error)
{
	fprintf(stderr, "bench-weft: %s: %s\n", what, strerror(error));
	_Exit(1);
}

void wrong_result(int64_t got, int64_t want)
{
	fprintf(stderr, "bench-weft: wrong result: %" PRId64 ", not %" PRId64 "\n", got, want);
	_Exit(1);
}

int64_t cpu_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
	return now.tv_sec * WEFT_SECOND + now.tv_nsec;
}

uint64_t crunch(uint64_t x, int steps)
{
	for (int i = 0; i < steps; i++) {
		x ^= x << 13;
		x ^= x >> 7;
		x ^= x << 17;
	}
	return x;
}

weft_group *start_tasks(intptr_t count, weft_fn *fn)
{
	weft_group *group = MADE(weft_group_new(0));

	for (intptr_t i = 0; i < count; i++)
		CHECK(weft_group_go(group, fn, (void *)i));
	return group;
}

void await_tasks(weft_group *group)
{
	int error;

	CHECK(weft_group_wait(group, &error, WEFT_FOREVER));
	checked(error, "a task");
	weft_group_free(group);
}

void together(intptr_t count, weft_fn *fn)
{
	await_tasks(start_tasks(count, fn));
}

static int report(void *arg)
{
	const struct workload *workload = arg;

	printf("%s %.2f %s\n", workload->name, workload->run(), workload->unit);
	return fflush(stdout);
}

static int count_words(const char *text)
{
	int count = 0;

	for (; text; text = strchr(text + 1, ' '))
		count++;
	return count;
}

static int usage(void)
{
	fputs("Usage: bench-weft NAME [ARGUMENT...], as one of:\n", stderr);
	for (const struct workload *const *list = lists; *list; list++)
		for (const struct workload *w = *list; w->name; w++)
			fprintf(stderr, "  %s %s\n", w->name, w->arguments ? w->arguments : "");
	return 2;
}

static int run(const struct workload *workload)
{
	weft_config config = {
		.size = sizeof config, .procs = workload->procs, .flags = workload->flags};

	return weft_run(&config, report, (void *)workload) != 0;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return usage();
	arguments = argv + 2;
	for (const struct workload *const *list = lists; *list; list++)
		for (const struct workload *w = *list; w->name; w++)
			if (!strcmp(w->name, argv[1]) && count_words(w->arguments) == argc - 2)
				return run(w);
	return usage();
}
