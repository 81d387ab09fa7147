/* What the workloads share. Each runs as the first task, checks its result and returns a figure. */
#ifndef BENCH_H
#define BENCH_H

#include <stdatomic.h>
#include <weft.h>

struct workload {
	const char *name;
	const char *unit;
	double (*run)(void);
	const char *arguments; /* for the usage text, one word each */
	int procs;             /* for the few that cannot use the default */
	unsigned flags;
};

/* Each list ends with a nameless entry. */
extern const struct workload sched_workloads[], sync_workloads[], io_workloads[];

/* What the tasks of a workload add to, so that it can be checked. */
extern _Atomic int64_t total;

/* The words that follow the workload's name. */
extern char **arguments;

/* These end the process on a wrong result, a negative one, and a null pointer. */
_Noreturn void fail(const char *what, int error);
_Noreturn void wrong_result(int64_t got, int64_t want);

static inline void expect(int64_t got, int64_t want)
{
	if (got != want)
		wrong_result(got, want);
}

static inline int64_t checked(int64_t result, const char *what)
{
	if (result < 0)
		fail(what, (int)-result);
	return result;
}

static inline void *made(void *object, const char *what)
{
	if (!object)
		fail(what, errno);
	return object;
}

#define CHECK(call) checked(call, #call)
#define MADE(call) made(call, #call)

/* Returns 0 + 1 + ... + (n - 1). */
static inline int64_t sum_below(int64_t n)
{
	return n * (n - 1) / 2;
}

static inline double ns_each(int64_t start, int64_t count)
{
	return (double)(weft_now() - start) / (double)count;
}

/* Returns the process's CPU time, in nanoseconds. */
int64_t cpu_time(void);

/* Takes steps of a xorshift generator, which never reaches zero. */
uint64_t crunch(uint64_t x, int steps);

/* Starts count tasks in a new group, giving each its number as its argument. */
weft_group *start_tasks(intptr_t count, weft_fn *fn);

/* Awaits a group, none of whose tasks may fail, and frees it. */
void await_tasks(weft_group *group);

void together(intptr_t count, weft_fn *fn);

/* Starts endless loops, and returns once each has run. They must be stopped. */
void start_hogs(int count);
int64_t hog_laps(void);
void stop_hogs(void);

#endif
