/* A stack is as large as promised, an overflow is reported, and other faults are left alone. */
#include <alloca.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/sched/helpers.h"

enum {
	KIB = 1024,
	GUARD_INSTALL = 102, /* MADV_GUARD_INSTALL, new in Linux 6.13 */
};

static volatile size_t huge_frame = 4 << 20;

static __attribute__((noinline)) int use_stack(void *bytes)
{
	volatile char *frame = alloca((size_t)as_int(bytes));

	frame[0] = 1;
	weft_yield();
	return frame[0] - 1;
}

TASK_TEST(stacks, are_as_large_as_asked, .stack_size = 100 * KIB)
{
	static const int sizes[] = {0, 16 * KIB, 16 * KIB + 1, 256 * KIB, 1000 * KIB};
	weft_group *group = weft_group_new(0);

	/* Tops are staggered, so try many. */
	for (size_t i = 0; i < 30 * COUNT_OF(sizes); i++) {
		int size = sizes[i % COUNT_OF(sizes)];
		int spare = slowdown() > 1 ? 12 * KIB : 2 * KIB;

		CHECK_EQ(weft_go_with(OPTIONS(.group = group, .stack_size = (size_t)size),
				      use_stack, as_arg((size ? size : 100 * KIB) - spare)),
			 0);
	}
	CHECK_EQ(weft_go_with(OPTIONS(.group = group, .stack_size = 1 << 30), do_nothing, NULL), 0);
	finish(group);
}

static __attribute__((noinline)) int recurse(void *between)
{
	volatile int frame[32] = {0};

	if (between)
		weft_yield();
	return (huge_frame ? recurse(between) : 0) + frame[0];
}

static int take_huge_frame(void *unused)
{
	(void)unused;
	return use_stack(as_arg((intptr_t)huge_frame));
}

/* The child's first task starts a culprit among bystanders, who must be parked when it strikes. */
static struct {
	weft_fn *fn;
	void *arg;
	size_t stack_size;
	int before, after;
} culprit;
static _Atomic int parked;
static weft_sem go_ahead;

static int park(void *unused)
{
	parked++;
	return sleep_until_cancelled(unused);
}

static int strike(void *unused)
{
	(void)unused;
	parked++;
	CHECK_EQ(weft_sem_acquire(&go_ahead, 1, WEFT_FOREVER), 0);
	return culprit.fn(culprit.arg);
}

static void stage(void)
{
	weft_group *group = weft_group_new(0), *first = start_many(culprit.before, park);

	EVENTUALLY(parked == culprit.before);
	CHECK_EQ(weft_go_with(
			 OPTIONS(.group = group, .name = "deep", .stack_size = culprit.stack_size),
			 strike, NULL),
		 0);

	weft_group *last = start_many(culprit.after, park);

	EVENTUALLY(parked == culprit.before + 1 + culprit.after);
	weft_sem_release(&go_ahead, 1);
	finish(group);
	weft_group_free(first);
	weft_group_free(last);
}

static void run_culprit(void)
{
	run_in_task(CONFIG(.procs = 1), stage);
}

static void assert_overflow_reported(weft_fn *fn, void *arg)
{
	culprit.fn = fn;
	culprit.arg = arg;
	assert_aborts_with(run_culprit, "\"deep\"");
}

Test(stacks, overflow_names_the_task_and_its_size)
{
	culprit.before = culprit.after = 70;
	assert_overflow_reported(recurse, NULL);
	assert_aborts_with(run_culprit, "stack overflow in task ");
	assert_aborts_with(run_culprit, "256 KiB");
	culprit.stack_size = 32 * KIB;
	assert_aborts_with(run_culprit, "32 KiB");
}

Test(stacks, overflow_inside_the_runtime_is_reported)
{
	assert_overflow_reported(recurse, &culprit);
}

Test(stacks, large_frame_does_not_step_over_the_guard)
{
	culprit.before = culprit.after = 70;
	assert_overflow_reported(take_huge_frame, NULL);
}

static void ignore(int signal)
{
	(void)signal;
}

static __attribute__((noinline)) int recurse_with_signals(void *unused)
{
	volatile int frame[32] = {0};

	(void)raise(SIGUSR1);
	return (huge_frame ? recurse_with_signals(unused) : 0) + frame[0];
}

Test(stacks, overflow_by_a_signal_frame_is_reported)
{
	SKIP_UNLESS_NATIVE();
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore}, NULL);
	assert_overflow_reported(recurse_with_signals, NULL);
}

/* There each guard costs two of the process's 65,530 mappings. */
Test(stacks, overflow_is_caught_among_200000_tasks_on_an_old_kernel)
{
	if (!refuse_syscall(SYS_madvise, GUARD_INSTALL, EINVAL))
		cr_skip_test("no seccomp here");
	assert_overflow_reported(recurse, NULL);
	culprit.before = culprit.after = rounds(100000);
	assert_overflow_reported(recurse, NULL);
}

static char *forbidden;
static sigjmp_buf recovery;
static _Atomic int faults;

static int touch_forbidden(void *unused)
{
	(void)unused;
	*(volatile char *)forbidden = 1;
	return 0;
}

static void permit(int signal, siginfo_t *info, void *context)
{
	CHECK(signal == SIGSEGV && info->si_addr == forbidden && context);
	CHECK_EQ(mprotect(forbidden, 1, PROT_READ | PROT_WRITE), 0);
	faults++;
}

static void forbid(const struct sigaction *action)
{
	forbidden = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(forbidden != MAP_FAILED);
	CHECK_EQ(sigaction(SIGSEGV, action, NULL), 0);
	culprit.fn = touch_forbidden;
}

Test(faults, reach_the_handler_that_was_there)
{
	forbid(&(struct sigaction){.sa_sigaction = permit, .sa_flags = SA_SIGINFO});
	run_culprit();
	cr_assert(faults == 1 && *forbidden == 1);
	parked = 0;
	assert_overflow_reported(recurse, NULL);
}

static void recover(int signal)
{
	faults++;
	siglongjmp(recovery, signal);
}

static int fault_twice(void *unused)
{
	(void)sigsetjmp(recovery, true);
	return faults < 2 ? touch_forbidden(unused) : weft_sleep(1000);
}

Test(faults, handler_may_jump_back_into_the_task)
{
	forbid(&(struct sigaction){.sa_handler = recover});
	culprit.fn = fault_twice;
	run_culprit();
	cr_assert_eq(faults, 2);
}

static int send_segv(void *unused)
{
	(void)unused;
	return raise(SIGSEGV);
}

Test(faults, without_a_handler_end_the_process_as_usual)
{
	weft_fn *const causes[] = {touch_forbidden, send_segv};
	char output[1024];

	forbid(&(struct sigaction){.sa_handler = SIG_DFL});
	for (size_t i = 0; i < COUNT_OF(causes); i++) {
		culprit.fn = causes[i];

		int status = run_in_child(run_culprit, output, sizeof output);

		cr_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV, "status %#x", status);
		cr_assert_null(strstr(output, "overflow"));
	}
}
