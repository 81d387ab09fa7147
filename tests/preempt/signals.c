/* Sharing signals with the program. */
#include <alloca.h>
#include <signal.h>
#include <unistd.h>

#include "tests/sched/helpers.h"

enum {
	SPINNERS = 3,
};

static _Atomic int spinning, handled, last_value;
static _Atomic pid_t threads[SPINNERS];
static _Atomic bool stop;

static void count_signal(int signal, siginfo_t *info, void *context)
{
	CHECK(signal == info->si_signo && context);
	last_value = info->si_value.sival_int;
	handled++;
}

static void handle(int signal, int flags)
{
	struct sigaction action = {.sa_sigaction = count_signal, .sa_flags = SA_SIGINFO | flags};

	CHECK_EQ(sigaction(signal, &action, NULL), 0);
}

static int spin(void *index)
{
	threads[as_int(index)] = gettid();
	spinning++;
	SPIN_UNTIL(stop);
	return 0;
}

static void preempt_spinners(weft_fn *fn, void (*meanwhile)(void))
{
	weft_group *group = start_many(SPINNERS, fn);

	EVENTUALLY(spinning == SPINNERS);
	weft_sleep(40 * MS);
	meanwhile();
	stop = true;
	finish(group);
}

static void send_own_signals(void)
{
	CHECK_EQ(handled, 0);
	for (int i = 1; i <= 6; i++) {
		if (i % 2)
			CHECK_EQ(sigqueue(getpid(), SIGURG, (union sigval){.sival_int = i}), 0);
		else
			CHECK_EQ(pthread_sigqueue(pthread_self(), SIGURG,
						  (union sigval){.sival_int = i}),
				 0);
		EVENTUALLY(handled == i);
		CHECK_EQ(last_value, i);
	}
}

static void preempt_and_send(void)
{
	preempt_spinners(spin, send_own_signals);
}

Test(signals, earlier_handler_gets_the_programs_signals_and_none_of_wefts)
{
	handle(SIGURG, 0);
	run_in_task(CONFIG(.procs = 1, .slice_ns = MS), preempt_and_send);
	cr_assert_eq(raise(SIGURG), 0);
	cr_assert_eq(handled, 7);
}

static void check_sigurg_is_untouched(void)
{
	struct sigaction action;

	CHECK_EQ(sigaction(SIGURG, NULL, &action), 0);
	CHECK(action.sa_handler == SIG_DFL);
	/* This returns only if the signal reaches each spinner. */
	CHECK_EQ(weft_world_stop(), 0);
	weft_world_start();
}

static void preempt_with_another_signal(void)
{
	spinning = 0;
	stop = false;
	preempt_spinners(spin, check_sigurg_is_untouched);
}

/* Either would end the process, were one still on its way when the handler goes. */
Test(signals, another_signal_can_be_chosen_even_if_the_program_blocks_it)
{
	const int choices[] = {SIGUSR2, SIGRTMIN + 3};
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	for (size_t i = 0; i < COUNT_OF(choices); i++)
		run_in_task(CONFIG(.procs = 1, .slice_ns = MS, .preempt_signal = choices[i]),
			    preempt_with_another_signal);
}

static int spin_with_signals_blocked(void *index)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	spin(index);
	return pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void sleep_a_few_times(void)
{
	for (int i = 0; i < 10; i++)
		CHECK_EQ(weft_sleep(MS), 0);
}

TASK_TEST(signals, task_that_blocks_them_still_stalls_nobody, .procs = 1, .slice_ns = MS)
{
	preempt_spinners(spin_with_signals_blocked, sleep_a_few_times);
}

/* The kernel refuses to copy from the guard. */
static char *end_of_stack(char *inside)
{
	size_t page = (size_t)getpagesize();
	char *low = inside - (uintptr_t)inside % page;

	while (access(low - 1, F_OK) == 0 || errno != EFAULT)
		low -= page;
	return low;
}

static int spin_on_a_full_stack(void *index)
{
	char *here = __builtin_frame_address(0);

	threads[as_int(index)] = gettid();

	/* What is left is less than any signal frame. */
	volatile char *filler = alloca((size_t)(here - end_of_stack(here)) - 768);

	filler[0] = 1;
	for (spinning++; !stop;)
		;
	return filler[0] - 1;
}

static void *profile(void *unused)
{
	for (int i = 0; i < 100 || handled < 20; i++, usleep(1000))
		CHECK_EQ(tgkill(getpid(), threads[i % SPINNERS], SIGPROF), 0);
	stop = true;
	return unused;
}

static void run_profiler(void)
{
	pthread_t profiler;

	CHECK_EQ(pthread_create(&profiler, NULL, profile, NULL), 0);
	EVENTUALLY(stop);
	CHECK_EQ(pthread_join(profiler, NULL), 0);
}

static void profile_full_stacks(void)
{
	preempt_spinners(spin_on_a_full_stack, run_profiler);
}

Test(signals, full_stack_survives_preemption_and_a_profiler)
{
	SKIP_UNLESS_NATIVE();
	handle(SIGPROF, SA_ONSTACK | SA_RESTART);
	run_in_task(CONFIG(.procs = 1, .slice_ns = MS, .stack_size = 32 << 10),
		    profile_full_stacks);
}

static void spin_in_handler(int signal)
{
	(void)signal;
	spin_for(15 * MS);
	handled++;
}

static int raise_and_return(void *index)
{
	return raise(as_int(index) % 2 ? SIGUSR1 : SIGUSR2);
}

TASK_TEST(signals, task_can_be_preempted_inside_the_programs_handler, .procs = 1, .slice_ns = MS)
{
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = spin_in_handler}, NULL);
	sigaction(SIGUSR2,
		  &(struct sigaction){.sa_handler = spin_in_handler, .sa_flags = SA_ONSTACK}, NULL);
	finish(start_many(6, raise_and_return));
	CHECK_EQ(handled, 6);
}
