/* Any C code survives preemption. These also run with another allocator preloaded. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/sched/helpers.h"

enum {
	TASKS = 100,
	LINES = 20,
	SHORTEST_SLICE = 100 * WEFT_MICROSECOND,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static FILE *output;
static volatile int holders;

static int allocate_print_and_lock(void *index)
{
	for (int i = 0; i < LINES; i++) {
		char *text;

		CHECK(asprintf(&text, "%d %d", as_int(index), i) > 0);
		CHECK_EQ(pthread_mutex_lock(&lock), 0);
		CHECK_EQ(++holders, 1);
		if (i == as_int(index) % LINES && (slowdown() == 1 || as_int(index) % 7 == 0))
			spin_for(20 * MS);
		holders--;
		CHECK_EQ(pthread_mutex_unlock(&lock), 0);
		CHECK(fprintf(output, "%s\n", text) > 0);
		free(text);
	}
	return 0;
}

TASK_TEST(safety, malloc_stdio_and_a_pthread_mutex_on_one_proc, .procs = 1)
{
	int seen[TASKS] = {0};
	char line[32], *rest;

	CHECK((output = tmpfile()));
	finish(start_many(TASKS, allocate_print_and_lock));
	rewind(output);
	while (fgets(line, sizeof line, output)) {
		unsigned long task = strtoul(line, &rest, 10);

		CHECK_OP(task, <, TASKS);
		CHECK_EQ(strtol(rest, &rest, 10), seen[task]++);
		CHECK_EQ(*rest, '\n');
	}
	for (int i = 0; i < TASKS; i++)
		CHECK_EQ(seen[i], LINES);
	CHECK_EQ(fclose(output), 0);
}

static _Atomic intptr_t last_to_run;
static _Atomic int changeovers;

/* The tasks never give way, so on one P each changeover is a preemption. */
static bool preempted_enough(void *index)
{
	if (atomic_exchange(&last_to_run, (intptr_t)index) != (intptr_t)index)
		changeovers++;
	return changeovers > rounds(60) + 8;
}

static _Atomic(size_t *) blocks[128];

/* Most of the time goes inside the allocator, with blocks from other threads' arenas. */
static void churn(uint64_t *random)
{
	for (int i = 0; i < 2000; i++) {
		size_t words = 1 + next_random(random) % (i % 64 ? 600 : 60000);
		size_t *block = malloc(words * sizeof *block);

		CHECK(block);
		block[0] = block[words - 1] = words;
		block = atomic_exchange(&blocks[next_random(random) % COUNT_OF(blocks)], block);
		CHECK(!block || block[block[0] - 1] == block[0]);
		free(block);
	}
}

static int keep_allocating(void *index)
{
	uint64_t random = test_seed() + (uint64_t)as_int(index);

	REPEAT_UNTIL(preempted_enough(index), churn(&random));
	return 0;
}

static void allocate_in_many_tasks(void)
{
	finish(start_many(8, keep_allocating));
}

Test(safety, preemption_inside_the_allocator)
{
	const char *preloaded = getenv("LD_PRELOAD");

	if (preloaded && strstr(preloaded, "jemalloc"))
		cr_assert_not_null(dlsym(RTLD_DEFAULT, "mallctl"));
	run_in_task(CONFIG(.procs = 1, .slice_ns = SHORTEST_SLICE), allocate_in_many_tasks);
}

static _Thread_local volatile int mark;

static int keep_thread_state(void *index)
{
	pid_t thread = gettid();

	mark = errno = 1000 + as_int(index);
	REPEAT_UNTIL(preempted_enough(index), spin_for(MS));
	CHECK_EQ(errno, 1000 + as_int(index));
	CHECK_EQ(mark, 1000 + as_int(index));
	CHECK_EQ(gettid(), thread);
	return 0;
}

TASK_TEST(safety, thread_locals_and_errno_survive, .procs = 1, .slice_ns = SHORTEST_SLICE)
{
	finish(start_many(4, keep_thread_state));
}

static pthread_spinlock_t spinlock;

static int contend_for_spinlock(void *unused)
{
	(void)unused;
	CHECK_EQ(pthread_spin_lock(&spinlock), 0);
	spin_for(15 * MS);
	return pthread_spin_unlock(&spinlock);
}

TASK_TEST(safety, preempted_holder_of_a_spinlock_gets_to_finish, .procs = 1, .slice_ns = MS)
{
	CHECK_EQ(pthread_spin_init(&spinlock, PTHREAD_PROCESS_PRIVATE), 0);
	finish(start_many(4, contend_for_spinlock));
}

static int call_without_parking(void *index)
{
	weft_mutex mutex = WEFT_MUTEX_INIT;
	pid_t thread = gettid();

	while (!preempted_enough(index)) {
		for (int i = 0; i < 2000; i++) {
			weft_thread_lock();
			weft_thread_unlock();
			CHECK(weft_mutex_trylock(&mutex));
			weft_mutex_unlock(&mutex);
			weft_syscall_enter();
			weft_syscall_exit();
		}
		CHECK_EQ(weft_go(do_nothing, NULL), 0);
	}
	CHECK_EQ(gettid(), thread);
	return 0;
}

TASK_TEST(safety, task_that_lives_in_the_runtime_gives_way_and_keeps_its_thread, .procs = 1,
	  .slice_ns = MS)
{
	finish(start_many(3, call_without_parking));
}

static int compute_and_block(void *index)
{
	for (int i = 0; i < 10; i++) {
		(i + as_int(index)) % 2 ? spin_for(2 * MS) : block_for(MS);
		weft_yield();
	}
	return 0;
}

static void do_everything_that_takes_a_proc(void)
{
	finish(start_many(3, call_without_parking));

	weft_group *group = start_many(6, compute_and_block);

	for (int procs = 1; weft_group_wait(group, NULL, weft_after(3 * MS)); procs = procs % 3 + 1)
		CHECK_EQ(weft_set_procs(procs), 0);
	finish(group);
}

Test(safety, works_where_membarrier_is_refused)
{
	if (!refuse_syscall(SYS_membarrier, ANY_ARGUMENT, EPERM))
		cr_skip_test("no seccomp here");
	run_in_task(CONFIG(.procs = 1, .slice_ns = SHORTEST_SLICE),
		    do_everything_that_takes_a_proc);
}

/* The signal is then sent directly, and may interrupt a call. */
static int block_until_all_have(void *unused)
{
	static _Atomic int begun;

	(void)unused;
	begun++;
	REPEAT_UNTIL(begun == 6, usleep(5000));
	return 0;
}

static void preempt_and_hand_off(void)
{
	finish(start_many(4, keep_thread_state));
	finish(start_many(6, block_until_all_have));
}

Test(safety, works_where_timers_are_refused)
{
	if (!refuse_syscall(SYS_timer_create, ANY_ARGUMENT, EAGAIN))
		cr_skip_test("no seccomp here");
	run_in_task(CONFIG(.procs = 1, .slice_ns = SHORTEST_SLICE), preempt_and_hand_off);
}
