/* Signals and child processes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/support.h"

#define EVER WEFT_FOREVER
#define PIPED ((weft_stream){.kind = WEFT_STREAM_PIPE})
#define OPTIONS(...) ((weft_process_options){.size = sizeof(weft_process_options), __VA_ARGS__})

static int64_t soon(void)
{
	return weft_after(2 * WEFT_MILLISECOND);
}

static int64_t at_last(void)
{
	return weft_after(patiently(20 * WEFT_SECOND));
}

static weft_signals *subscribe(int signal)
{
	weft_signals *signals = weft_signals_new(&signal, 1);

	CHECK(signals);
	return signals;
}

static int await_signal(void *signals)
{
	return weft_signals_wait(signals, at_last()) > 0 ? 0 : -1;
}

TASK_TEST(signals, every_subscription_gets_each_signal_once, )
{
	weft_signals *both = weft_signals_new((int[]){SIGUSR2, SIGHUP}, 2);
	weft_signals *one = subscribe(SIGUSR2);

	CHECK_EQ(weft_signals_wait(both, soon()), -ETIMEDOUT);
	CHECK(!raise(SIGUSR2) && !raise(SIGUSR2) && !raise(SIGHUP));
	CHECK_EQ(weft_signals_wait(both, 0), SIGHUP);
	CHECK_EQ(weft_signals_wait(both, EVER), SIGUSR2);
	CHECK_EQ(weft_signals_wait(both, 0), -ETIMEDOUT);
	weft_signals_free(both);
	CHECK_EQ(weft_signals_wait(one, EVER), SIGUSR2);
	CHECK_EQ(weft_signals_wait(one, 0), -ETIMEDOUT);
	weft_signals_free(one);
}

TASK_TEST(signals, parked_tasks_share_the_signals_that_come, )
{
	weft_signals *signals = weft_signals_new((int[]){SIGTERM, SIGRTMIN}, 2);
	weft_group *group = weft_group_new(0);
	int error;

	for (int round = 0; round < rounds(100); round++) {
		CHECK(!weft_group_go(group, await_signal, signals));
		CHECK(!weft_group_go(group, await_signal, signals));
		weft_yield();
		CHECK(!kill(getpid(), SIGTERM) && !kill(getpid(), SIGRTMIN));
		CHECK(!weft_group_wait(group, &error, EVER) && !error);
	}
	weft_group_free(group);
	weft_signals_free(signals);
}

TASK_TEST(signals, those_that_cannot_be_awaited_are_refused, )
{
	const int bad[] = {0, -1, 65, SIGKILL, SIGSTOP, SIGSEGV, SIGURG};

	for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
		CHECK(!weft_signals_new((int[]){SIGTERM, bad[i]}, 2) && errno == EINVAL);
	CHECK(!weft_signals_new(NULL, 0) && errno == EINVAL);
	CHECK(signal(SIGTERM, SIG_DFL) == SIG_DFL);
}

static weft_signals *outliving;

static void leave_a_subscription(void)
{
	weft_signals_free(subscribe(SIGUSR2));
	CHECK(signal(SIGUSR2, SIG_IGN) == SIG_IGN);
	outliving = subscribe(SIGUSR2);
}

Test(signals, former_handling_returns_at_free_and_at_stop)
{
	cr_assert(signal(SIGUSR2, SIG_IGN) != SIG_ERR);
	for (int run = 0; run < 2; run++) {
		run_in_task(NULL, leave_a_subscription);
		cr_assert(signal(SIGUSR2, SIG_IGN) == SIG_IGN);
		weft_signals_free(outliving);
	}
	cr_assert(!weft_signals_new((int[]){SIGUSR2}, 1) && errno == EPERM);
}

TASK_TEST(signals, forked_child_keeps_its_signals_to_itself, )
{
	weft_signals *signals = subscribe(SIGTERM);
	pid_t child = fork();
	int status;

	if (!child)
		_exit(raise(SIGTERM));
	CHECK_EQ(waitpid(child, &status, 0), child);
	CHECK_EQ(status, SIGTERM);
	CHECK_EQ(weft_signals_wait(signals, 0), -ETIMEDOUT);
	weft_signals_free(signals);
}

static weft_process *shell(const char *script, weft_process_options options)
{
	weft_process *child =
		weft_process_start((const char *[]){"sh", "-c", script, NULL}, &options);

	CHECK(child);
	return child;
}

static void check_exit(weft_process *child, int code, int signal)
{
	weft_exit result;

	CHECK_EQ(weft_process_wait(child, &result, at_last()), 0);
	CHECK_EQ(result.code, code);
	CHECK_EQ(result.signal, signal);
}

/* Reads to the end and closes fd. The text lasts until the next call. */
static const char *read_text(int fd)
{
	static char text[8192];
	size_t length = 0;
	ssize_t count;

	while ((count = weft_read(fd, text + length, sizeof text - 1 - length, at_last())) > 0)
		length += count;
	CHECK(!count && !weft_close(fd));
	text[length] = '\0';
	return text;
}

static const char *output_of(const char *script, weft_process_options options)
{
	options.out = PIPED;

	weft_process *child = shell(script, options);
	const char *text = read_text(weft_process_pipe(child, STDOUT_FILENO));

	check_exit(child, 0, 0);
	weft_process_free(child);
	return text;
}

TASK_TEST(process, pipes_carry_all_three_streams, )
{
	int descriptors = count_descriptors();
	weft_process *child = shell("read line; echo \"<$line>\"; echo oops >&2; exit 3",
				    OPTIONS(.in = PIPED, .out = PIPED, .err = PIPED));
	int in = weft_process_pipe(child, STDIN_FILENO);

	CHECK_EQ(weft_process_pipe(child, STDIN_FILENO), -EBADF);
	CHECK_EQ(weft_process_pipe(child, 3), -EBADF);
	CHECK_EQ(weft_write(in, "a b\n", 4, NULL, EVER), 0);
	CHECK(!strcmp(read_text(weft_process_pipe(child, STDOUT_FILENO)), "<a b>\n"));
	CHECK(!strcmp(read_text(weft_process_pipe(child, STDERR_FILENO)), "oops\n"));
	check_exit(child, 3, 0);
	check_exit(child, 3, 0);
	CHECK_EQ(weft_write(in, "x", 1, NULL, EVER), -EPIPE);
	CHECK_EQ(weft_close(in), 0);
	weft_process_free(child);
	CHECK_EQ(count_descriptors(), descriptors);
}

TASK_TEST(process, options_set_environment_directory_and_streams, )
{
	weft_process_options options =
		OPTIONS(.env = (const char *[]){"WORD=$(it) stays; text", NULL}, .dir = "/proc",
			.in = {.kind = WEFT_STREAM_NULL}, .err = {.kind = WEFT_STREAM_OUT});

	CHECK(!strcmp(output_of("read x || echo \"$WORD\"; pwd >&2", options),
		      "$(it) stays; text\n/proc\n"));
}

TASK_TEST(process, one_childs_output_can_feed_another, )
{
	weft_process *first = shell("echo passed on", OPTIONS(.out = PIPED));
	int between = weft_process_pipe(first, STDOUT_FILENO);

	/* Few programs expect a non-blocking standard stream. */
	CHECK_EQ(fcntl(between, F_GETFL) & O_NONBLOCK, 0);
	CHECK(!strcmp(output_of("cat", OPTIONS(.in = {WEFT_STREAM_FD, between})), "passed on\n"));
	CHECK_EQ(weft_close(between), 0);
	weft_process_free(first);
}

static int await_child(void *child)
{
	return weft_process_wait(child, NULL, EVER);
}

TASK_TEST(process, deadline_and_cancel_leave_the_child_for_a_kill, )
{
	weft_process *child = shell("read line", OPTIONS(.in = PIPED));
	weft_group *waiters = weft_group_new(0);
	int error;

	CHECK(!weft_group_go(waiters, await_child, child));
	CHECK_EQ(weft_process_wait(child, NULL, 0), -ETIMEDOUT);
	CHECK_EQ(weft_process_wait(child, NULL, soon()), -ETIMEDOUT);
	weft_group_cancel(waiters);
	CHECK(!weft_group_wait(waiters, &error, EVER) && error == -ECANCELED);
	CHECK_EQ(weft_process_kill(child, 1000), -EINVAL);
	CHECK_EQ(weft_process_kill(child, SIGTERM), 0);
	check_exit(child, 128 + SIGTERM, SIGTERM);
	CHECK_EQ(weft_process_kill(child, SIGKILL), 0);
	weft_group_free(waiters);
	weft_process_free(child);
}

TASK_TEST(process, free_kills_a_group_and_leaves_no_zombie, )
{
	weft_process *child =
		shell("sleep 100 & echo; wait", OPTIONS(.out = PIPED, .flags = WEFT_PROCESS_GROUP));
	pid_t pid = weft_process_id(child);
	int out = weft_process_pipe(child, STDOUT_FILENO);
	char byte;

	CHECK_EQ(weft_read(out, &byte, 1, at_last()), 1);
	weft_process_free(child);
	CHECK(waitpid(pid, NULL, WNOHANG) < 0 && errno == ECHILD);
	/* The grandchild holds the pipe for as long as it lives. */
	CHECK(!*read_text(out));
}

Test(process, plain_thread_can_start_and_free_a_child)
{
	weft_process *child = shell("read line", OPTIONS(.in = PIPED));
	pid_t pid = weft_process_id(child);

	cr_assert_eq(weft_process_wait(child, NULL, 0), -EPERM);
	weft_process_free(child);
	cr_assert(waitpid(pid, NULL, WNOHANG) < 0 && errno == ECHILD);
}

TASK_TEST(process, child_collected_elsewhere_is_reported, )
{
	weft_process *child = shell("exit 0", OPTIONS());

	CHECK_EQ(waitpid(weft_process_id(child), NULL, 0), weft_process_id(child));
	CHECK_EQ(weft_process_wait(child, NULL, EVER), -ECHILD);
	weft_process_free(child);
}

static void check_refused(const char *program, weft_process_options options, int error)
{
	weft_process *child = weft_process_start((const char *[]){program, NULL}, &options);

	if (!child) {
		CHECK_EQ(errno, error);
		return;
	}
	/* An emulator turns vfork into fork, and so learns of a failed exec only afterwards. */
	CHECK(slowdown() > 1 && (error == ENOENT || error == EACCES));
	check_exit(child, 127, 0);
	weft_process_free(child);
}

TASK_TEST(process, failure_to_start_names_its_cause_and_leaks_nothing, )
{
	int descriptors = count_descriptors();

	check_refused("weft-no-such-program", OPTIONS(.in = PIPED, .out = PIPED), ENOENT);
	check_refused("/dev/null", OPTIONS(), EACCES);
	check_refused("sh", OPTIONS(.dir = "/no/such/folder"), ENOENT);
	check_refused("sh", OPTIONS(.in = PIPED, .out = {WEFT_STREAM_FD, -1}), EBADF);
	check_refused("sh", OPTIONS(.in = PIPED, .out = {.kind = WEFT_STREAM_OUT}), EINVAL);
	check_refused("sh", OPTIONS(.flags = 0x80), EINVAL);
	check_refused(NULL, OPTIONS(), EINVAL);
	CHECK_EQ(count_descriptors(), descriptors);
}

#define SHOW_INHERITANCE "ls /proc/$$/fd; exec grep -E '^(SigBlk|Cpus_allowed):' /proc/self/status"

static char inheritance_before[1024];

static void compare_inheritance(void)
{
	weft_signals *signals = subscribe(SIGTERM);
	weft_process *sibling = shell("read line", OPTIONS(.in = PIPED));
	sigset_t blocked;

	/* Starts the disk's ring. */
	CHECK_EQ(weft_unlink("/no/such/file", EVER), -ENOENT);
	weft_thread_lock();
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGHUP);
	CHECK(!pthread_sigmask(SIG_BLOCK, &blocked, NULL) && signal(SIGPIPE, SIG_IGN) != SIG_ERR);
	CHECK(!strcmp(output_of(SHOW_INHERITANCE, OPTIONS()), inheritance_before));
	CHECK(!pthread_sigmask(SIG_UNBLOCK, &blocked, NULL));
	weft_thread_unlock();

	weft_process *child = shell("kill -PIPE $$", OPTIONS());

	check_exit(child, 128 + SIGPIPE, SIGPIPE);
	weft_process_free(child);
	weft_process_free(sibling);
	weft_signals_free(signals);
}

Test(process, child_inherits_no_descriptor_mask_or_pinning)
{
	weft_process *child = shell(SHOW_INHERITANCE, OPTIONS(.out = PIPED));
	FILE *out = fdopen(weft_process_pipe(child, STDOUT_FILENO), "r");

	cr_assert(fread(inheritance_before, 1, sizeof inheritance_before - 1, out));
	cr_assert(strstr(inheritance_before, "SigBlk:\t0000000000000000\nCpus_allowed:"));
	fclose(out);
	weft_process_free(child);
	run_in_task(&(weft_config){.size = sizeof(weft_config), .pinning = WEFT_PIN_CPU},
		    compare_inheritance);
}
