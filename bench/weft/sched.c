/* Workloads for starting, switching, sleeping, blocking and preempting. */
#include "bench.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
	MILLION = 1000000,
	YIELDS = 50000,
	SLEEPS = 10,
	BLOCKERS = 200,
	BLOCKING_CALLS = 20,
	FAN_OUT = 10,
};

static double ms_since(int64_t start)
{
	return ns_each(start, MILLION);
}

static int add_one(void *arg)
{
	(void)arg;
	total++;
	return 0;
}

static double spawn(void)
{
	const int rounds = 2000, tasks = 1000;
	int64_t start = weft_now();

	for (int round = 0; round < rounds; round++)
		together(tasks, add_one);
	expect(total, rounds * tasks);
	return ns_each(start, rounds * tasks);
}

static int yielder(void *arg)
{
	(void)arg;
	for (int i = 0; i < YIELDS; i++)
		weft_yield();
	total += YIELDS;
	return 0;
}

static double yield(void)
{
	const int tasks = 100;
	int64_t start = weft_now();

	together(tasks, yielder);
	expect(total, tasks * YIELDS);
	return ns_each(start, tasks * YIELDS);
}

/* Returns number, after work that the compiler cannot leave out. */
static int64_t crunch_leaf(int64_t number, int steps)
{
	return crunch(number + 1, steps) ? number : 0;
}

struct subtree {
	int64_t first;
	int64_t sum;
	int leaves;
	int steps; /* of work in each leaf */
};

static int sum_subtree(void *arg)
{
	struct subtree *tree = arg;

	if (tree->leaves == 1) {
		tree->sum = tree->steps ? crunch_leaf(tree->first, tree->steps) : tree->first;
		return 0;
	}

	struct subtree children[FAN_OUT];
	weft_group *group = MADE(weft_group_new(0));
	int share = tree->leaves / FAN_OUT;

	for (int i = 0; i < FAN_OUT; i++) {
		children[i] = (struct subtree){
			.first = tree->first + i * share, .leaves = share, .steps = tree->steps};
		CHECK(weft_group_go(group, sum_subtree, &children[i]));
	}
	await_tasks(group);
	for (int i = 0; i < FAN_OUT; i++)
		tree->sum += children[i].sum;
	return 0;
}

static void sum_tree(int leaves, int steps)
{
	struct subtree root = {.leaves = leaves, .steps = steps};

	sum_subtree(&root);
	expect(root.sum, sum_below(leaves));
}

static double skynet(void)
{
	int64_t start = weft_now();

	sum_tree(MILLION, 0);
	return ns_each(start, 1111111);
}

static double forkjoin(void)
{
	int64_t start = weft_now();

	sum_tree(10000, 25000);
	return ms_since(start);
}

static int cruncher(void *arg)
{
	total += crunch_leaf((intptr_t)arg, 200 * MILLION);
	return 0;
}

/* Four tasks for each P, each long enough that the slice by which their ends differ is lost. */
static double compute(void)
{
	int tasks = 4 * weft_procs();
	int64_t start = weft_now();

	together(tasks, cruncher);
	expect(total, sum_below(tasks));
	return ms_since(start);
}

static int sleeper(void *arg)
{
	for (int i = 0; i < SLEEPS; i++)
		CHECK(weft_sleep((1 + ((intptr_t)arg + i) % 10) * WEFT_MILLISECOND));
	total += SLEEPS;
	return 0;
}

static double timers(void)
{
	const int tasks = 100000;
	int64_t start = cpu_time();

	together(tasks, sleeper);
	expect(total, tasks * SLEEPS);
	return (double)(cpu_time() - start) / (tasks * SLEEPS);
}

/* Sleeps 1,000 times or for a second, and returns the 95th percentile of the excess. */
static double lateness_us(int64_t length)
{
	static weft_histogram late;
	int64_t end = weft_after(WEFT_SECOND);

	for (int i = 0; i < 1000 && weft_now() < end; i++) {
		int64_t start = weft_now();

		CHECK(weft_sleep(length));

		int64_t excess = weft_now() - start - length;

		expect(excess >= 0, true);
		weft_histogram_record(&late, excess);
	}
	return (double)weft_histogram_percentile(&late, 95) / WEFT_MICROSECOND;
}

static double idle_sleep(void)
{
	return lateness_us(100 * WEFT_MICROSECOND);
}

static struct {
	alignas(128) _Atomic int64_t laps;
} hogs[WEFT_MAX_PROCS];
static int hog_count;
static atomic_bool hogs_stopped;
static weft_group *hog_group;

/* Makes no call into weft, so only preemption can take its P. */
static int hog(void *arg)
{
	for (uint64_t x = 1; x && !hogs_stopped; x = crunch(x, 1000))
		hogs[(intptr_t)arg].laps++;
	return 0;
}

void start_hogs(int count)
{
	hog_count = count;
	hog_group = start_tasks(count, hog);
	for (int i = 0; i < count; i++)
		while (!hogs[i].laps)
			CHECK(weft_sleep(WEFT_MILLISECOND));
}

int64_t hog_laps(void)
{
	int64_t laps = 0;

	for (int i = 0; i < hog_count; i++)
		laps += hogs[i].laps;
	return laps;
}

void stop_hogs(void)
{
	hogs_stopped = true;
	await_tasks(hog_group);
}

static double sleep_beside_hogs(void)
{
	start_hogs(weft_procs());

	double late = lateness_us(WEFT_MILLISECOND);

	stop_hogs();
	return late;
}

static int announced_blocker(void *arg)
{
	const struct timespec length = {.tv_nsec = WEFT_MILLISECOND};

	(void)arg;
	for (int i = 0; i < BLOCKING_CALLS; i++) {
		weft_syscall_enter();
		total += nanosleep(&length, NULL) == 0;
		weft_syscall_exit();
	}
	return 0;
}

static double blocking(void)
{
	int64_t start = weft_now();

	together(BLOCKERS, announced_blocker);
	expect(total, BLOCKERS * BLOCKING_CALLS);
	return ms_since(start);
}

static int bare_blocker(void *arg)
{
	(void)arg;
	total += usleep(100000) == 0;
	return 0;
}

static double unannounced(void)
{
	int64_t start = weft_now();

	together(BLOCKERS, bare_blocker);
	expect(total, BLOCKERS);
	return ms_since(start);
}

static double least(double a, double b)
{
	return a < b ? a : b;
}

/* The difference is small beside the noise, so this compares the best of many short batches. */
static double syscall_cost(void)
{
	const int batches = 200, calls = 5000;
	double bare = 1e9, announced = 1e9;
	int64_t sum = 0;

	for (int batch = 0; batch < batches; batch++) {
		int64_t start = weft_now();

		for (int i = 0; i < calls; i++)
			sum += getppid();
		bare = least(bare, ns_each(start, calls));
		start = weft_now();
		for (int i = 0; i < calls; i++) {
			weft_syscall_enter();
			sum += getppid();
			weft_syscall_exit();
		}
		announced = least(announced, ns_each(start, calls));
	}
	expect(sum, (int64_t)getppid() * 2 * batches * calls);
	return announced - bare;
}

/* Returns the resident set plus the page tables, in bytes. */
static int64_t memory(void)
{
	FILE *status = MADE(fopen("/proc/self/status", "re"));
	int64_t kib = 0;
	char line[256];

	while (fgets(line, sizeof line, status))
		if (!strncmp(line, "VmRSS:", 6) || !strncmp(line, "VmPTE:", 6))
			kib += strtoll(line + 6, NULL, 10);
	fclose(status);
	return kib * 1024;
}

static weft_chan *gate;
static _Atomic int64_t started;

static int wait_at_gate(void *arg)
{
	(void)arg;
	started++;

	int result = weft_chan_recv(gate, NULL, WEFT_FOREVER);

	total += result == -EPIPE || result == -ECANCELED;
	return 0;
}

static weft_group *park(int tasks)
{
	started = 0;

	weft_group *group = start_tasks(tasks, wait_at_gate);

	while (started < tasks)
		CHECK(weft_sleep(WEFT_MILLISECOND));
	return group;
}

static double parked(void)
{
	gate = MADE(weft_chan_new(0, 0));

	int64_t before = memory();
	weft_group *group = park(MILLION);
	int64_t used = memory() - before;

	weft_chan_close(gate);
	await_tasks(group);
	weft_chan_free(gate);
	expect(total, MILLION);
	return (double)used / MILLION;
}

/* Needs one P and no sysmon, so that nothing starts the tasks. */
static double unstarted(void)
{
	int64_t before = memory();
	weft_group *group = start_tasks(MILLION, add_one);
	int64_t used = memory() - before;

	expect(total, 0);
	await_tasks(group);
	expect(total, MILLION);
	return (double)used / MILLION;
}

static double cancel(void)
{
	const int rounds = 20, tasks = 10000;
	double spent = 0;

	gate = MADE(weft_chan_new(0, 0));
	for (int round = 0; round < rounds; round++) {
		weft_group *group = park(tasks);
		int64_t start = weft_now();

		weft_group_cancel(group);
		await_tasks(group);
		spent += ns_each(start, rounds * tasks);
	}
	weft_chan_free(gate);
	expect(total, rounds * tasks);
	return spent;
}

const struct workload sched_workloads[] = {
	{"spawn", "ns/task", .run = spawn},
	{"yield", "ns/yield", .run = yield},
	{"skynet", "ns/task", .run = skynet},
	{"timers", "ns/sleep", .run = timers},
	{"sleep", "us", .run = idle_sleep},
	{"hogs", "us", .run = sleep_beside_hogs},
	{"blocking", "ms", .run = blocking},
	{"unannounced", "ms", .run = unannounced},
	{"syscall", "ns", .run = syscall_cost},
	{"parked", "bytes/task", .run = parked},
	{"unstarted", "bytes/task", .run = unstarted, .procs = 1, .flags = WEFT_NO_SYSMON},
	{"cancel", "ns/task", .run = cancel},
	{"forkjoin", "ms", .run = forkjoin},
	{"compute", "ms", .run = compute},
	{"compute-no-sysmon", "ms", .run = compute, .flags = WEFT_NO_SYSMON},
	{0},
};
