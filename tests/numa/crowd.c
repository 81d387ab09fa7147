/*
 * Before Linux 6.13 a guard costs two mappings, so a default system has room for a sixth of these
 * stacks' guards at most, and the runtime moves them to the stacks in use.
 */
#include "tests/numa/where.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define CROWD 200000
/* Far past the last lasting guard, and long since robbed of its floating one. */
#define VICTIM (CROWD / 2)
/* More than the 4,095 guards that float at once. */
#define WOKEN 5000
#define STACK_SIZE (256 * 1024L)
#define GUARD_SIZE (64 * 1024L)

static struct member {
	weft_sem go;
	const char *_Atomic guard;
} members[CROWD];

static weft_sem reports;

/* The kernel reads the address as a path, and an untouched page holds an empty one. */
static bool is_guarded(const struct member *member)
{
	return access(member->guard, F_OK) && errno == EFAULT;
}

// NOLINTNEXTLINE(misc-no-recursion): the overflow under test
static __attribute__((noinline)) int descend(int depth)
{
	volatile char frame[512];

	frame[0] = 1;
	return depth ? descend(depth - 1) + frame[0] : 0;
}

static int park(void *arg)
{
	struct member *self = arg;

	self->guard = (char *)__builtin_frame_address(0) - STACK_SIZE - GUARD_SIZE / 2;
	weft_sem_release(&reports, 1);
	CHECK_EQ(weft_sem_acquire(&self->go, 1, WEFT_FOREVER), 0);
	CHECK(is_guarded(self));
	weft_yield();
	CHECK(is_guarded(self));
	/* Deep enough to reach the next stack, were there no guard. */
	if (self == &members[VICTIM])
		descend((STACK_SIZE + 2 * GUARD_SIZE) / 512);
	weft_sem_release(&reports, 1);
	return 0;
}

static void gather_and_overflow(void)
{
	for (int i = 0; i < CROWD; i++) {
		weft_task_options options = {.size = sizeof options,
					     .name = i == VICTIM ? "victim" : NULL};

		CHECK_EQ(weft_go_with(&options, park, &members[i]), 0);
		CHECK_EQ(weft_sem_acquire(&reports, 1, WEFT_FOREVER), 0);
	}
	CHECK_EQ(weft_set_procs(3), 0);
	for (int i = 1; i < CROWD; i += CROWD / WOKEN)
		weft_sem_release(&members[i].go, 1);
	CHECK_EQ(weft_sem_acquire(&reports, WOKEN, WEFT_FOREVER), 0);
	/* Shows that it is a floating guard that catches the overflow. */
	CHECK(!is_guarded(&members[VICTIM]));
	weft_sem_release(&members[VICTIM].go, 1);
	weft_sem_acquire(&reports, 1, WEFT_FOREVER);
	_exit(0);
}

/* One P at first, since each move of a guard interrupts every CPU that runs the process. */
static void run_crowd(void)
{
	run_in_task(
		&(weft_config){.size = sizeof(weft_config), .procs = 1, .stack_size = STACK_SIZE},
		gather_and_overflow);
}

Test(crowd, overflow_is_caught_among_200000_parked_tasks)
{
	if (!getenv("WEFT_TEST_GUEST"))
		cr_skip_test("for the old kernel of ./dev test-numa");
	assert_aborts_with(run_crowd, "\"victim\"");
}
