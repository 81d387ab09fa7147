/* Stopping the world, and finding every pointer that the tasks hold. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/sched/helpers.h"

enum situation {
	PARKED,
	PARKED_LOCKED,
	YIELDING,
	SPINNING,
	SPINNING_TOO,
	SPINNING_AS_WELL,
	ANNOUNCED,
	UNANNOUNCED,
	SITUATIONS,
	CALLER = SITUATIONS,
	UNSTARTED,
	HOLDERS,
};

static _Atomic int arrived;
static _Atomic bool stop;
static _Atomic uint64_t progress;
static int gate[2];

static void wait_in(enum situation situation)
{
	char byte;

	switch (situation) {
	case PARKED:
	case PARKED_LOCKED:
		weft_sleep(WEFT_FOREVER);
		break;
	case YIELDING:
		for (; !stop; progress++)
			weft_yield();
		break;
	case ANNOUNCED:
		weft_syscall_enter();
		CHECK_EQ(poll(&(struct pollfd){.fd = gate[0], .events = POLLIN}, 1, -1), 1);
		weft_syscall_exit();
		break;
	case UNANNOUNCED:
		/* The kernel restarts this after a signal. */
		CHECK_EQ(read(gate[0], &byte, 1), 0);
		break;
	default:
		while (!stop)
			progress++;
	}
}

/* Each holder has a secret, which stands for a pointer. Only its complement is stored. */
static volatile uintptr_t hidden[HOLDERS];
static uint64_t ids[HOLDERS];

/* From here on the compiler has to keep the value itself, in a register or on the stack. */
#define PIN_DOWN(value) __asm__ volatile("" : "+r"(value) : : "memory")

static int hold_secret(void *index)
{
	uintptr_t secret = ~hidden[as_int(index)];

	PIN_DOWN(secret);
	if (as_int(index) == PARKED_LOCKED)
		weft_thread_lock();
	ids[as_int(index)] = weft_task_id();
	arrived++;
	wait_in((enum situation)as_int(index));
	PIN_DOWN(secret);
	return 0;
}

static __attribute__((no_sanitize("address", "thread"))) bool holds(const void *start, size_t size,
								    int holder)
{
	const volatile uintptr_t *words = start;

	for (size_t i = 0; i < size / sizeof *words; i++)
		if (~words[i] == hidden[holder])
			return true;
	return false;
}

struct census {
	int tasks;
	int found[HOLDERS];
};

static int search(const weft_task_roots *task, void *arg)
{
	struct census *census = arg;
	size_t size = (size_t)((const char *)task->stack_high - (const char *)task->stack_low);

	CHECK_OP(size, <, 64 << 10);
	census->tasks++;
	for (int i = 0; i < HOLDERS; i++)
		if (i == UNSTARTED ? task->name && !strcmp(task->name, "held") : task->id == ids[i])
			census->found[i] += holds(task->registers, task->registers_size, i) ||
					    holds(task->stack_low, size, i);
	return 0;
}

static int stop_at_second(const weft_task_roots *task, void *seen)
{
	(void)task;
	return ++*(int *)seen == 2 ? 7 : 0;
}

static void stop_and_search(void)
{
	struct census census = {0};
	uintptr_t secret = ~hidden[CALLER];
	int seen = 0;

	PIN_DOWN(secret);
	CHECK_EQ(weft_world_stop(), 0);

	uint64_t before = progress;

	CHECK_EQ(weft_world_each_task(search, &census), 0);
	CHECK(weft_world_each_task(stop_at_second, &seen) == 7 && seen == 2);
	block_for(2 * MS);
	CHECK_EQ(progress, before);
	weft_world_start();
	PIN_DOWN(secret);
	CHECK_EQ(census.tasks, SITUATIONS + 2 + (ids[CALLER] != 0));
	for (int i = 0; i < HOLDERS; i++)
		CHECK_OP(100 * i + census.found[i], ==, 100 * i + (i != CALLER || ids[CALLER]));
	EVENTUALLY(progress != before);
}

static void check_roots(void)
{
	uint64_t random = test_seed();
	weft_group *full =
		weft_group_new_with(&(weft_group_options){sizeof(weft_group_options), .limit = 1});

	for (int i = 0; i < HOLDERS; i++)
		hidden[i] = next_random(&random);
	ids[CALLER] = weft_task_id();
	CHECK_EQ(pipe(gate), 0);
	CHECK_EQ(weft_group_go(full, sleep_until_cancelled, NULL), 0);
	CHECK_EQ(weft_go_with(OPTIONS(.group = full, .name = "held"), do_nothing,
			      as_arg((intptr_t)~hidden[UNSTARTED])),
		 0);

	weft_group *holders = start_many(SITUATIONS, hold_secret);

	EVENTUALLY(arrived == SITUATIONS);
	for (int i = 0; i < 10; i++)
		stop_and_search();
	stop = true;
	CHECK_EQ(close(gate[1]), 0);
	weft_group_free(holders);
	weft_group_free(full);
}

TASK_TEST(world, task_stops_all_and_finds_every_root, .procs = 2, .slice_ns = MS)
{
	check_roots();
}

Test(world, plain_thread_stops_all_and_finds_every_root)
{
	CHECK_EQ(weft_start(CONFIG(.procs = 1, .slice_ns = MS)), 0);
	check_roots();
	CHECK_EQ(weft_stop(), 0);
}

/* From a plain thread, since nobody would fire a task's timer on a spinner's P. */
Test(world, stops_without_sysmon)
{
	CHECK_EQ(weft_start(CONFIG(.procs = 8, .flags = WEFT_NO_SYSMON)), 0);
	check_roots();
	CHECK_EQ(weft_stop(), 0);
}

static _Atomic int in_section;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Those in a section wait for a lock that one outside may hold when it is stopped. */
static int keep_locking(void *index)
{
	while (!stop) {
		if (index) {
			weft_preempt_disable();
			in_section++;
		}
		CHECK_EQ(pthread_mutex_lock(&lock), 0);
		spin_for(100 * WEFT_MICROSECOND);
		CHECK_EQ(pthread_mutex_unlock(&lock), 0);
		if (index) {
			in_section--;
			weft_preempt_enable();
		}
		progress++;
		spin_for(50 * WEFT_MICROSECOND);
	}
	return 0;
}

TASK_TEST(world, waits_for_sections_without_deadlock, .procs = 3, .slice_ns = MS)
{
	weft_group *group = start_many(3, keep_locking);

	for (int i = 0; i < 20; i++) {
		uint64_t before = progress;

		EVENTUALLY(progress != before);
		CHECK_EQ(weft_world_stop(), 0);
		CHECK_EQ(in_section, 0);
		weft_world_start();
	}
	stop = true;
	finish(group);
}

static int stop_repeatedly(void *unused)
{
	(void)unused;
	for (int i = 0; i < 20; i++) {
		CHECK_EQ(weft_world_stop(), 0);
		CHECK_EQ(++arrived, 1);
		spin_for(50 * WEFT_MICROSECOND);
		arrived--;
		weft_world_start();
	}
	return 0;
}

Test(world, callers_take_turns)
{
	CHECK_EQ(weft_start(CONFIG(.procs = 2)), 0);

	weft_group *group = start_many(6, stop_repeatedly);

	stop_repeatedly(NULL);
	finish(group);
	CHECK_EQ(weft_stop(), 0);
}

static int return_into_a_stopped_world(void *unused)
{
	(void)unused;
	weft_syscall_enter();
	arrived++;
	take_byte(gate[0]);
	weft_syscall_exit();
	progress++;
	return 0;
}

static int wake_into_a_stopped_world(void *unused)
{
	(void)unused;
	arrived++;
	while (!stop)
		weft_sleep(MS);
	progress++;
	return 0;
}

TASK_TEST(world, holds_back_timers_sockets_and_returning_calls, .procs = 2)
{
	weft_group *group = start_many(!pipe(gate), return_into_a_stopped_world);
	int peer = start_echo();

	CHECK_EQ(weft_group_go(group, wake_into_a_stopped_world, NULL), 0);
	EVENTUALLY(arrived == 2);
	CHECK_EQ(weft_world_stop(), 0);
	stop = true;
	put_byte(gate[1]);
	put_byte(peer);
	CHECK_EQ(poll(&(struct pollfd){.fd = peer, .events = POLLIN}, 1, 20), 0);
	CHECK_EQ(progress, 0);
	weft_world_start();
	finish(group);
	take_byte(peer);
	CHECK_EQ(weft_close(peer), 0);
}
