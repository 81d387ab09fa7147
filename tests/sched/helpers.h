/* What the scheduler's and preemption's suites share. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/compiler.h"
#include "tests/support/support.h"

#define MS WEFT_MILLISECOND
/* A slice that never ends, for tests that preemption must not rescue. */
#define ENDLESS_SLICE (1000 * WEFT_SECOND)
#define CONFIG(...) (&(weft_config){.size = sizeof(weft_config), __VA_ARGS__})
#define OPTIONS(...) (&(weft_task_options){.size = sizeof(weft_task_options), __VA_ARGS__})

#define REPEAT_UNTIL(condition, pause)                                                        \
	for (int64_t give_up_ = weft_after(patiently(15 * WEFT_SECOND)); !(condition); pause) \
		if (weft_now() > give_up_)                                                    \
	check_failed(__FILE__, __LINE__, "never true: " #condition, 0, 0)
/* Waits for a condition, parking or computing, and fails if it takes absurdly long. */
#define EVENTUALLY(condition) REPEAT_UNTIL(condition, weft_sleep(MS))
#define SPIN_UNTIL(condition) REPEAT_UNTIL(condition, (void)0)

static inline void *as_arg(intptr_t number)
{
	return (void *)number; // NOLINT(performance-no-int-to-ptr)
}

static inline int as_int(const void *arg)
{
	return (int)(intptr_t)arg;
}

/* Starts count tasks in a new group, each with its index as its argument. */
weft_group *start_many(int count, weft_fn *fn);
/* Awaits a group, checks that no member failed, and frees it. */
void finish(weft_group *group);
int do_nothing(void *unused);
int sleep_until_cancelled(void *unused);

/* Blocks the thread without telling weft, and checks that nothing cuts the sleep short. */
void block_for(int64_t ns);
/* Plain blocking calls, also on a non-blocking descriptor. */
void put_byte(int fd);
void take_byte(int fd);

int64_t cpu_time(clockid_t clock);
/* Sorts the samples, and returns the one that a quarter of them lie below. */
int64_t lower_quartile(int64_t *samples, size_t count);

/* Starts a task that echoes until its peer closes or the runtime ends. Returns the peer's end. */
int start_echo(void);

/* A plain thread that sends an echo task one byte after another. */
struct client {
	pthread_t thread;
	int fd;
	_Atomic bool stop;
	_Atomic int answers;
	int64_t longest_wait_ns;
};

void client_start(struct client *client);
void client_stop(struct client *client);

/* Sanitizers and emulators add threads, mappings and memory of their own. */
#define SKIP_UNLESS_NATIVE()                                       \
	do {                                                       \
		if (slowdown() > 1)                                \
			cr_skip_test("this needs a native build"); \
	} while (0)
