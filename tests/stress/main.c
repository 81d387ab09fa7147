/* Draws the rounds, runs the actors and watches for hangs. */
#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/compiler.h"
#include "tests/stress/stress.h"

enum {
	HANG_S = 30,
	PROGRESS_EVERY_S = 60,
};

enum {
	TASKS_ONLY = 1,
	NEEDS_SYSMON = 2,  /* it leaves tasks waiting for a P with a libc lock held */
	NEEDS_THREADS = 4, /* it holds a thread while it waits for another task */
};

static struct step {
	const char *name;
	void (*take)(struct actor *actor);
	unsigned traits;
	_Atomic uint64_t count;
} steps[] = {
	{"compute", step_compute, 0, 0},
	{"malloc", step_malloc, 0, 0},
	{"stdio", step_stdio, 0, 0},
	{"pthread-lock", step_pthread_lock, 0, 0},
	{"announced", step_announced, 0, 0},
	{"unannounced", step_unannounced, 0, 0},
	{"yield", step_yield, 0, 0},
	{"sleep", step_sleep, 0, 0},
	{"mutex", step_mutex, 0, 0},
	{"channel", step_channel, 0, 0},
	{"ping-pong", step_ping_pong, 0, 0},
	{"group", step_group, 0, 0},
	{"socket", step_socket, TASKS_ONLY, 0},
	{"locked", step_locked, TASKS_ONLY | NEEDS_THREADS, 0},
	{"section", step_section, TASKS_ONLY, 0},
	{"stop-world", step_stop_world, NEEDS_SYSMON, 0},
	{"set-procs", step_set_procs, NEEDS_SYSMON, 0},
};

static struct {
	weft_config config;
	int tasks;
	int threads;
	uint32_t steps; /* a bit for each */
	int64_t ends_at;
} plan;

struct actor actors[MOST_ACTORS];
static _Atomic uint64_t round_seed;
static _Atomic int64_t round_due_at = WEFT_FOREVER;

static void *act(void *arg)
{
	struct actor *actor = arg;

	actor->frame = __builtin_frame_address(0);
	actor->task_id = weft_task_id();
	while (weft_now() < plan.ends_at) {
		int64_t index = below(actor, COUNT_OF(steps));
		struct step *step = &steps[index];

		if (!(plan.steps >> index & 1) || (step->traits & TASKS_ONLY && !actor->is_task))
			continue;
		actor->doing = step->name;
		step->take(actor);
		actor->doing = NULL;
		actor->steps++;
		step->count++;
	}
	if (actor->socket >= 0)
		CHECK_EQ(weft_close(actor->socket), 0);
	actor->task_id = 0;
	return NULL;
}

static int act_in_task(void *actor)
{
	act(actor);
	return 0;
}

static void direct(void)
{
	weft_group *cast = weft_group_new(0);
	pthread_t threads[MOST_ACTORS - MOST_TASKS];

	start_echo_server();
	for (int i = 0; i < plan.tasks; i++)
		CHECK_EQ(weft_group_go(cast, act_in_task, &actors[i]), 0);
	for (int i = 0; i < plan.threads; i++)
		CHECK_EQ(pthread_create(&threads[i], NULL, act, &actors[plan.tasks + i]), 0);
	CHECK_EQ(weft_group_wait(cast, NULL, WEFT_FOREVER), 0);
	weft_group_free(cast);
	weft_syscall_enter();
	for (int i = 0; i < plan.threads; i++)
		CHECK_EQ(pthread_join(threads[i], NULL), 0);
	weft_syscall_exit();
}

static void draw_plan(uint64_t seed, int64_t stop_at)
{
	struct actor dice = {.random = seed};
	unsigned barred = 0;

	plan.config = (weft_config){.size = sizeof plan.config,
				    .slice_ns = 100 * WEFT_MICROSECOND,
				    .procs = 1 << below(&dice, 4)};
	if (!below(&dice, 3))
		plan.config.netpoll = WEFT_NETPOLL_EPOLL;
	if (!below(&dice, 8)) {
		plan.config.flags = WEFT_NO_SYSMON;
		barred |= NEEDS_SYSMON;
	}
	if (!below(&dice, 6)) {
		plan.config.max_threads = 2 + (int)below(&dice, 8);
		barred |= NEEDS_THREADS;
	}
	plan.tasks = 1 + (int)below(&dice, below(&dice, 2) ? MOST_TASKS : 4);
	plan.threads = (int)below(&dice, 2) * (int)below(&dice, MOST_ACTORS - MOST_TASKS + 1);

	int64_t one_in = 1 + below(&dice, 4);

	for (plan.steps = 0; !plan.steps;)
		for (size_t i = 0; i < COUNT_OF(steps); i++)
			if (!(steps[i].traits & barred) && !below(&dice, one_in))
				plan.steps |= 1U << i;

	/* Only a long round sees idle threads and stacks given back. */
	int64_t length = below(&dice, 40) ? 20 + below(&dice, 200) : 2500;

	plan.ends_at = LESSER(weft_after(length * WEFT_MILLISECOND), stop_at);
	for (int i = 0; i < MOST_ACTORS; i++)
		actors[i] = (struct actor){.random = next_random(&dice.random),
					   .is_task = i < plan.tasks,
					   .socket = -1};
}

/* A stopped task may hold the lock of stderr or of malloc. */
#define SAY(...)                                                       \
	do {                                                           \
		char text[200];                                        \
		int length = snprintf(text, sizeof text, __VA_ARGS__); \
		(void)!write(STDERR_FILENO, text, (size_t)length);     \
	} while (0)

static void describe_round(int signal)
{
	(void)signal;
	SAY("Failed with %d Ps at first, netpoll %d, flags %u, max_threads %d, %d tasks and %d "
	    "threads.\n"
	    "Steps:",
	    plan.config.procs, plan.config.netpoll, plan.config.flags, plan.config.max_threads,
	    plan.tasks, plan.threads);
	for (size_t i = 0; i < COUNT_OF(steps); i++)
		if (plan.steps >> i & 1)
			SAY(" %s", steps[i].name);
	SAY("\n");
	for (int i = 0; i < MOST_ACTORS; i++) {
		const char *doing = actors[i].doing;

		if (doing)
			SAY("  actor %d (task %" PRIu64 ") is in %s, after %" PRIu64 " steps\n", i,
			    actors[i].task_id, doing, actors[i].steps);
	}
	SAY("To start with this round: scripts/stress 5 %" PRIu64 "\n", round_seed);
}

/* A round ends only when every actor has finished its step, so one deadline covers all hangs. */
static void *watch(void *unused)
{
	while (weft_now() < round_due_at)
		sleep(1);
	SAY("Hung: the round is %d s overdue.\n", HANG_S * slowdown());
	abort();
	return unused;
}

static void run_round(uint64_t seed, int64_t stop_at)
{
	int descriptors = count_descriptors();

	round_seed = seed;
	draw_plan(seed, stop_at);
	round_due_at = plan.ends_at + patiently(HANG_S * WEFT_SECOND);
	foreign_begin();
	waiting_begin();
	run_in_task(&plan.config, direct);
	waiting_end();
	foreign_end();
	CHECK_EQ(count_descriptors(), descriptors);
}

static uint64_t number(const char *text, const char *what, uint64_t most)
{
	char *end;

	errno = 0;

	uint64_t value = strtoull(text, &end, 10);

	if (*text < '0' || *text > '9' || *end || errno || value > most)
		errx(2, "%s is \"%s\", but must be a whole number up to %" PRIu64, what, text,
		     most);
	return value;
}

int main(int argc, char **argv)
{
	if (argc > 3)
		errx(2, "takes at most SECONDS and SEED");

	int64_t seconds = argc > 1 ? (int64_t)number(argv[1], "SECONDS", INT32_MAX) : 60;
	uint64_t seed =
		argc > 2 ? number(argv[2], "SEED", INT64_MAX) : (uint64_t)weft_now() % 1000000000;
	int64_t stop_at = weft_after(seconds * WEFT_SECOND);
	int64_t report_at = weft_after(PROGRESS_EVERY_S * WEFT_SECOND);
	uint64_t done = 0;
	pthread_t watchdog;

	SAY("Stressing for %" PRId64 " s from seed %" PRIu64 ".\n", seconds, seed);
	sigaction(SIGABRT, &(struct sigaction){.sa_handler = describe_round}, NULL);
	CHECK_EQ(pthread_create(&watchdog, NULL, watch, NULL), 0);
	CHECK_EQ(pthread_detach(watchdog), 0);
	do {
		run_round(seed + done++, stop_at);
		if (weft_now() >= report_at) {
			SAY("%" PRIu64 " rounds, %ld KiB resident\n", done,
			    process_status("VmRSS"));
			report_at += PROGRESS_EVERY_S * WEFT_SECOND;
		}
	} while (weft_now() < stop_at);
	for (size_t i = 0; i < COUNT_OF(steps); i++)
		printf("%12" PRIu64 " %s\n", steps[i].count, steps[i].name);
	printf("No hang or corruption in %" PRIu64 " rounds.\n", done);
	return 0;
}
