/*
 * The soak: one runtime and one server, and every activity at once.
 *
 * The time is cut into rounds. The gauges are read between two, when the activities have ended but
 * nothing has had time to shrink, so that readings can be compared.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/soak/activity.h"
#include "tests/soak/gauges.h"

enum {
	DEFAULT_SECONDS = 60,
	MOST_SECONDS = 30 * 24 * 3600,
	FEWEST_ROUNDS = 8,
	MOST_ROUNDS = 60,
	/* For the server's handlers to see that their clients have gone. */
	SETTLE_NS = 50 * WEFT_MILLISECOND,
	/* Past the end of a round. The activities' own deadlines need a runtime that works. */
	HUNG_AFTER_S = 60,
};

static struct load {
	const char *name;
	activity_fn *run;
	int largest_size;
	int pause_ms;
	uint64_t seed;
	uint64_t runs;
} loads[] = {
	{"channels", use_channels, 1000, 1, 0, 0},
	{"locks", use_locks, 100, 1, 0, 0},
	{"tasks", use_many_tasks, 250, 20, 0, 0},
	{"timers", use_timers, 200, 1, 0, 0},
	{"measure", use_measure, 1000, 20, 0, 0},
	{"blocking calls", use_blocking_calls, 100, 20, 0, 0},
	{"preemption", use_whole_slices, 120, 200, 0, 0},
	{"plain threads", use_plain_thread, 20, 10, 0, 0},
	{"P count", use_proc_count, 100, 300, 0, 0},
	{"world stops", use_world, 1, 100, 0, 0},
	{"connections", use_server, 200, 0, 0, 0},
	{"copies", use_copies, 100, 5, 0, 0},
	{"datagrams", use_datagrams, 50, 2, 0, 0},
	{"names", use_names, 1, 10, 0, 0},
	{"files", use_files, 200, 50, 0, 0},
	{"children", use_children, 100, 50, 0, 0},
	{"signals", use_signals, 1, 10, 0, 0},
	{"statistics", use_statistics, 1, 100, 0, 0},
	{"dumps", use_dump, 1, 2000, 0, 0},
#if WITH_TLS
	{"TLS", use_tls, 50, 10, 0, 0},
#endif
};

#define FOR_EACH_LOAD(load) \
	for (struct load * (load) = loads; (load) < loads + sizeof loads / sizeof *loads; (load)++)

static int64_t round_ends_at;

static int repeat(void *arg)
{
	struct load *load = arg;

	do {
		int error =
			load->run((int)(next_random(&load->seed) % rounds(load->largest_size)) + 1);
		int64_t next = weft_after(load->pause_ms * WEFT_MILLISECOND);

		if (error) {
			(void)fprintf(stderr, "soak: %s: %s\n", load->name, strerror(-error));
			abort();
		}
		load->runs++;
		weft_sleep_until(next < round_ends_at ? next : round_ends_at);
	} while (weft_now() < round_ends_at);
	return 0;
}

/* Returns the number of runs so far. */
static uint64_t run_round(int64_t ends_at)
{
	weft_task_options options = {.size = sizeof options, .group = weft_group_new(0)};
	uint64_t runs = 0;

	CHECK(options.group);
	round_ends_at = ends_at;
	FOR_EACH_LOAD(load)
	{
		options.name = load->name;
		CHECK_EQ(weft_go_with(&options, repeat, load), 0);
	}
	CHECK_EQ(weft_group_wait(options.group, NULL, WEFT_FOREVER), 0);
	weft_group_free(options.group);
	weft_sleep(SETTLE_NS);
	FOR_EACH_LOAD(load)
	runs += load->runs;
	return runs;
}

static int soak(void *arg)
{
	long seconds = *(const long *)arg;
	int count = (int)(seconds < FEWEST_ROUNDS ? FEWEST_ROUNDS
			  : seconds < MOST_ROUNDS ? seconds
						  : MOST_ROUNDS);
	struct reading readings[MOST_ROUNDS];
	int64_t start = weft_now();
	const char *poller;

	weft_netpoll_in_use(&poller);
	printf("Soaking for %ld s on %d Ps; %s\n\n%8s %10s", seconds, weft_procs(), poller,
	       "seconds", "runs");
	print_gauge_names();
	CHECK_EQ(server_start(), 0);
	for (int round = 0; round < count; round++) {
		alarm((unsigned)(seconds / count + patiently(HUNG_AFTER_S)));

		uint64_t runs = run_round(start + seconds * WEFT_SECOND / count * (round + 1));

		readings[round] = read_gauges();
		printf("%8.1f %10" PRIu64, (double)(weft_now() - start) / WEFT_SECOND, runs);
		print_reading(&readings[round]);
	}
	CHECK_EQ(server_stop(), 0);
	printf("\n");
	FOR_EACH_LOAD(load)
	printf("%-16s %10" PRIu64 " runs\n", load->name, load->runs);
	return !judge_readings(readings, count);
}

static void report_hang(int signal)
{
	static const char text[] = "soak: a round has hung\n";

	(void)signal;
	(void)!write(STDERR_FILENO, text, sizeof text - 1);
	abort();
}

/* Returns 0 for anything but a number of seconds, minutes or hours that is in range. */
static long parse_seconds(const char *text)
{
	char *unit;
	long number = strtol(text, &unit, 10), scale = 0;

	unit += strspn(unit, " ");
	if (!*unit || !strcasecmp(unit, "s"))
		scale = 1;
	else if (!strcasecmp(unit, "m") || !strcasecmp(unit, "min"))
		scale = 60;
	else if (!strcasecmp(unit, "h"))
		scale = 3600;
	return scale && number > 0 && number <= MOST_SECONDS / scale ? number * scale : 0;
}

int main(int argc, char **argv)
{
	/* For short runs, in which pools are still filling, and for sanitizers, which hoard. */
	bool judged = !(argc > 1 && !strcmp(argv[1], "--no-verdict"));
	int given = judged ? 1 : 2;
	long seconds = argc > given ? parse_seconds(argv[given]) : DEFAULT_SECONDS;
	uint64_t seed = test_seed();

	if (!seconds || argc > given + 1) {
		(void)fprintf(stderr,
			      "soak: give one duration of up to 30 days, such as 90, 30m or 2h\n");
		return 2;
	}
	(void)setvbuf(stdout, NULL, _IOLBF, 0);
	(void)signal(SIGALRM, report_hang);
	FOR_EACH_LOAD(load)
	load->seed = next_random(&seed);
#if WITH_TLS
	tls_start();
#endif

	int descriptors = count_descriptors();
	int result = weft_run(NULL, soak, &seconds);

	CHECK_EQ(count_descriptors(), descriptors);
#if WITH_TLS
	tls_stop();
#endif
	return result < 0 || (result && judged);
}
