/* Starting and stopping: what is left behind, and what a bad setting or a shortage does. */
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/sched/helpers.h"

static int count_lines(const char *path)
{
	FILE *file = fopen(path, "re");
	int lines = 0;

	for (int c; file && (c = getc(file)) != EOF;)
		lines += c == '\n';
	if (file)
		(void)fclose(file);
	return lines;
}

struct footprint {
	int threads, descriptors, timers;
	long address_space_kib;
	void (*handlers[NSIG])(int);
	bool blocked[NSIG];
};

static struct footprint take_footprint(void)
{
	struct footprint found = {.threads = count_threads(),
				  .descriptors = count_descriptors(),
				  .timers = count_lines("/proc/self/timers"),
				  .address_space_kib = process_status("VmSize")};
	sigset_t mask;

	pthread_sigmask(SIG_SETMASK, NULL, &mask);
	for (int signal = 1; signal < NSIG; signal++) {
		struct sigaction action = {0};

		sigaction(signal, NULL, &action);
		found.handlers[signal] = action.sa_handler;
		found.blocked[signal] = sigismember(&mask, signal) == 1;
	}
	return found;
}

static void check_footprint(const struct footprint *before)
{
	struct footprint after = take_footprint();

	CHECK_EQ(after.threads, before->threads);
	CHECK_EQ(after.descriptors, before->descriptors);
	CHECK_EQ(after.timers, before->timers);
	CHECK(!memcmp(after.handlers, before->handlers, sizeof after.handlers));
	CHECK(!memcmp(after.blocked, before->blocked, sizeof after.blocked));
	/* The heap may have moved a little. The least that weft maps for a thread or a stack is
	 * more. */
	if (slowdown() == 1)
		CHECK_OP(after.address_space_kib - before->address_space_kib, <=, 264);
}

/* Otherwise each new thread may reserve 64 MiB for good. */
static void use_one_arena(void)
{
	mallopt(M_ARENA_MAX, 1);
}

static int misbehave(void *index)
{
	if (as_int(index) % 3 == 0)
		weft_thread_lock();
	(as_int(index) % 2 ? spin_for : block_for)(12 * MS);
	return 0;
}

static int use_everything(void *result)
{
	struct client client = {0};

	client_start(&client);
	finish(start_many(8, misbehave));
	CHECK_EQ(weft_set_procs(5), 0);
	for (int i = 0; i < 300; i++)
		CHECK_EQ(weft_go_with(OPTIONS(.name = "left", .stack_size = i % 2 * 65536),
				      sleep_until_cancelled, NULL),
			 0);
	client_stop(&client);
	return as_int(result);
}

Test(life, run_leaves_nothing_and_can_run_again)
{
	use_one_arena();
	/* The C library keeps the stack of the client's thread. */
	cr_assert_eq(weft_run(NULL, use_everything, NULL), 0);

	struct footprint before = take_footprint();

	for (int i = 0; i < 6; i++) {
		weft_netpoll netpoll = i % 2 ? WEFT_NETPOLL_EPOLL : WEFT_NETPOLL_AUTO;

		CHECK_EQ(weft_run(CONFIG(.procs = 1 + i / 2, .slice_ns = MS, .netpoll = netpoll),
				  use_everything, as_arg(i - 3)),
			 i - 3);
		check_footprint(&before);
	}
}

Test(life, first_run_leaves_nothing)
{
	use_one_arena();

	struct footprint before = take_footprint();

	cr_assert_eq(weft_run(NULL, misbehave, NULL), 0);
	/* A sanitizer starts a thread of its own along with the first. */
	before.threads = slowdown() > 1 ? count_threads() : before.threads;
	check_footprint(&before);
}

static _Atomic int accepted, ran;
static _Atomic bool done;

static int count_run(void *unused)
{
	(void)unused;
	ran++;
	return 0;
}

static void *keep_starting_tasks(void *unused)
{
	while (!done) {
		int error = weft_go(count_run, NULL);

		CHECK(!error || error == -ESRCH);
		accepted += !error;
		error = accepted % 16 ? 0 : weft_set_procs(1 + accepted % 3);
		CHECK(!error || error == -ESRCH);
	}
	return unused;
}

Test(life, task_that_races_with_a_stop_runs_or_is_refused)
{
	pthread_t thread;

	CHECK_EQ(pthread_create(&thread, NULL, keep_starting_tasks, NULL), 0);
	for (int64_t end = weft_after(300 * MS); weft_now() < end || !accepted;)
		CHECK_EQ(weft_run(CONFIG(.procs = 2), do_nothing, NULL), 0);
	done = true;
	CHECK_EQ(pthread_join(thread, NULL), 0);
	cr_assert_eq(ran, accepted);
}

static int try_to_start_and_stop(void *unused)
{
	CHECK_EQ(weft_run(NULL, do_nothing, unused), -EBUSY);
	CHECK_EQ(weft_stop(), -EDEADLK);
	return 0;
}

/* Expected complaints would clutter the log. */
static void in_quiet_child(void (*body)(void), const char *complaint)
{
	static char output[1 << 16];
	int status = run_in_child(body, output, sizeof output);

	cr_assert(!status && strstr(output, complaint), "status %#x, and for \"%s\": %s", status,
		  complaint, output);
}

static void start_twice(void)
{
	CHECK_EQ(weft_stop(), -ESRCH);
	CHECK_EQ(weft_go(do_nothing, NULL), -ESRCH);
	CHECK_EQ(weft_run(NULL, NULL, NULL), -EINVAL);
	CHECK_EQ(weft_start(NULL), 0);
	CHECK_EQ(weft_start(NULL), -EBUSY);
	finish(start_many(1, try_to_start_and_stop));
	CHECK_EQ(weft_stop(), 0);
	CHECK_EQ(weft_stop(), -ESRCH);
}

Test(life, process_has_one_runtime_at_a_time)
{
	in_quiet_child(start_twice, "already running");
}

/* Raises a limit step by step, so that the start fails at each of its stages in turn. */
static void start_under_limit(int resource, rlim_t from, rlim_t step, int expected)
{
	struct footprint before = take_footprint();
	struct rlimit usual;
	int error, failures = 0;

	CHECK_EQ(getrlimit(resource, &usual), 0);
	do {
		CHECK_EQ(setrlimit(resource, &(struct rlimit){from += step, usual.rlim_max}), 0);
		error = weft_run(CONFIG(.procs = 3), do_nothing, NULL);
		CHECK_EQ(setrlimit(resource, &usual), 0);
		if (error)
			CHECK_EQ(error, expected);
		check_footprint(&before);
	} while (error && ++failures < 1000);
	CHECK(!error && failures);
}

static void start_short_of_descriptors(void)
{
	use_one_arena();
	close_range(3, ~0U, 0);
	start_under_limit(RLIMIT_NOFILE, 2, 1, -EMFILE);
}

static void start_short_of_memory(void)
{
	use_one_arena();
	start_under_limit(RLIMIT_AS, (rlim_t)process_status("VmSize") * 1024, 1 << 20, -ENOMEM);
}

static void start_short_of_threads(void)
{
	struct footprint before = take_footprint();

	CHECK(refuse_syscall(SYS_clone3, ANY_ARGUMENT, EAGAIN));
	CHECK(refuse_syscall(SYS_clone, ANY_ARGUMENT, EAGAIN));
	CHECK_EQ(weft_run(NULL, do_nothing, NULL), -EAGAIN);
	check_footprint(&before);
}

Test(life, shortage_at_the_start_is_an_error_that_leaves_nothing)
{
	SKIP_UNLESS_NATIVE();
	in_quiet_child(start_short_of_descriptors, "Too many open files");
	in_quiet_child(start_short_of_memory, "Cannot allocate memory");
	in_quiet_child(start_short_of_threads, "cannot start a thread");
}

static int park_and_count(void *unused)
{
	weft_sleep(WEFT_FOREVER);
	return count_run(unused);
}

static void start_tasks_until_refused(void)
{
	weft_group *group = weft_group_new(0);
	struct rlimit usual;
	int error;

	CHECK_EQ(getrlimit(RLIMIT_AS, &usual), 0);

	rlim_t limit = (rlim_t)process_status("VmSize") * 1024 + (500 << 20);

	CHECK_EQ(setrlimit(RLIMIT_AS, &(struct rlimit){limit, usual.rlim_max}), 0);
	while (!(error = weft_group_go(group, park_and_count, NULL)))
		accepted++;
	CHECK_EQ(error, -ENOMEM);
	CHECK_EQ(weft_go_with(OPTIONS(.stack_size = 1 << 30), do_nothing, NULL), -ENOMEM);
	weft_sleep(20 * MS);
	weft_group_free(group);
	CHECK(accepted > 500 && ran == accepted);
	finish(start_many(100, do_nothing));
	CHECK_EQ(setrlimit(RLIMIT_AS, &usual), 0);
}

Test(life, out_of_memory_refuses_new_tasks_and_runs_the_rest)
{
	SKIP_UNLESS_NATIVE();
	use_one_arena();
	run_in_task(CONFIG(.procs = 2), start_tasks_until_refused);
}

static const weft_config *bad_config;

static void start_with_bad_config(void)
{
	CHECK_EQ(weft_run(bad_config, do_nothing, NULL), -EINVAL);
}

Test(config, bad_field_is_named)
{
	static const struct {
		weft_config config;
		const char *complaint;
	} cases[] = {
		{{.size = 8}, "weft_config.size"},
		{{.stack_size = 4096}, "weft_config.stack_size"},
		{{.stack_size = SIZE_MAX}, "weft_config.stack_size"},
		{{.slice_ns = 10}, "weft_config.slice_ns"},
		{{.slice_ns = -1}, "weft_config.slice_ns"},
		{{.procs = -1}, "weft_config.procs"},
		{{.procs = WEFT_MAX_PROCS + 1}, "weft_config.procs"},
		{{.max_threads = -1}, "weft_config.max_threads"},
		{{.preempt_signal = SIGKILL}, "weft_config.preempt_signal"},
		{{.preempt_signal = SIGSEGV}, "weft_config.preempt_signal"},
		{{.preempt_signal = 32}, "weft_config.preempt_signal"},
		{{.preempt_signal = 1000}, "weft_config.preempt_signal"},
		{{.ring_entries = 5000}, "weft_config.ring_entries"},
		{{.netpoll = (weft_netpoll)3}, "weft_config.netpoll"},
		{{.pinning = (weft_pinning)4}, "weft_config.pinning"},
		{{.flags = 1U << 31}, "weft_config.flags"},
		{{.reserved = 1}, "weft_config.reserved"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		bad_config = &cases[i].config;
		in_quiet_child(start_with_bad_config, cases[i].complaint);
	}
}

Test(config, later_version_is_accepted_unless_it_sets_a_new_field)
{
	struct {
		weft_config config;
		uint64_t added;
	} later = {{.size = sizeof later, .slice_ns = WEFT_FOREVER}, 0};

	cr_assert_eq(weft_run(&later.config, misbehave, as_arg(1)), 0);
	later.added = 1;
	bad_config = &later.config;
	in_quiet_child(start_with_bad_config, "this version lacks");
}

Test(config, bad_variable_is_named)
{
	static const char *const cases[][2] = {
		{"WEFT_PROCS", "0"},        {"WEFT_PROCS", "-2"},
		{"WEFT_PROCS", "4097"},     {"WEFT_PROCS", "two"},
		{"WEFT_PROCS", "2 4"},      {"WEFT_PROCS", "99999999999999999999"},
		{"WEFT_PROCS", "1.5"},      {"WEFT_PROCS", "%s%n"},
		{"WEFT_NETPOLL", "kqueue"}, {"WEFT_PIN", "socket"},
	};
	char complaint[100];

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		setenv(cases[i][0], cases[i][1], true);
		(void)snprintf(complaint, sizeof complaint, "%s is \"%s\"", cases[i][0],
			       cases[i][1]);
		in_quiet_child(start_with_bad_config, complaint);
		unsetenv(cases[i][0]);
	}
}

static int procs_on_epoll(void *unused)
{
	(void)unused;
	CHECK_EQ(weft_netpoll_in_use(NULL), WEFT_NETPOLL_EPOLL);
	return weft_procs();
}

Test(config, variables_allow_case_and_spaces_and_yield_to_fields)
{
	setenv("WEFT_PROCS", " 3\n", true);
	setenv("WEFT_NETPOLL", " EPoll ", true);
	cr_assert_eq(weft_run(NULL, procs_on_epoll, NULL), 3);
	cr_assert_eq(weft_run(CONFIG(.procs = 5), procs_on_epoll, NULL), 5);
	setenv("WEFT_PROCS", "", true);
	cr_assert_geq(weft_run(NULL, procs_on_epoll, NULL), 1);
}

TASK_TEST(config, bad_task_options_are_refused)
{
	CHECK_EQ(weft_go(NULL, NULL), -EINVAL);
	CHECK_EQ(weft_go_with(OPTIONS(.stack_size = 100), do_nothing, NULL), -EINVAL);
	CHECK_EQ(weft_go_with(OPTIONS(.stack_size = SIZE_MAX), do_nothing, NULL), -EINVAL);
	CHECK_EQ(weft_go_with(OPTIONS(.placement = (weft_placement)3), do_nothing, NULL), -EINVAL);
	CHECK_EQ(weft_go_with(&(weft_task_options){.size = 1}, do_nothing, NULL), -EINVAL);
	CHECK_EQ(weft_go_with(NULL, do_nothing, NULL), 0);
}
