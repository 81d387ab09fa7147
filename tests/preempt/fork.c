/* A child of fork() has no runtime, and the parent's is unharmed. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/sched/helpers.h"

static _Atomic bool stop;

static void in_child(void (*body)(void))
{
	char output[1024];
	int status = run_in_child(body, output, sizeof output);

	if (status)
		(void)fputs(output, stderr);
	CHECK_EQ(status, 0);
}

static void find_no_runtime(void)
{
	CHECK(!weft_procs() && !weft_task_id());
	CHECK_EQ(weft_go(do_nothing, NULL), -ESRCH);
	CHECK_EQ(weft_set_procs(2), -ESRCH);
	CHECK_EQ(weft_world_stop(), -ESRCH);
	CHECK_EQ(weft_stop(), -ESRCH);
	CHECK_EQ(weft_start(NULL), -EBUSY);
	CHECK_EQ(weft_read(STDIN_FILENO, &(char){0}, 1, 0), -EPERM);
	CHECK_EQ(weft_sleep(1000), 0);
	spin_for(5 * MS);
}

static void run_true(void)
{
	execlp("true", "true", NULL);
	_exit(127);
}

/* fork() waits for the allocator's locks, which these hold when they are preempted. */
static int keep_allocating(void *unused)
{
	(void)unused;
	while (!stop) {
		void *volatile block = malloc(50000);

		free(block);
	}
	return 0;
}

TASK_TEST(fork, child_may_exit_or_exec_under_load, .procs = 1, .slice_ns = MS)
{
	weft_group *group = start_many(3, keep_allocating);
	struct client client = {0};

	client_start(&client);
	for (int i = 0; i < rounds(10); i++) {
		int answers = client.answers;

		in_child(find_no_runtime);
		in_child(run_true);
		EVENTUALLY(client.answers > answers);
	}
	stop = true;
	finish(group);
	client_stop(&client);
}

static int shared[2];

static void close_inherited(void)
{
	CHECK_EQ(weft_close(shared[0]), 0);
}

static int read_one(void *unused)
{
	(void)unused;
	CHECK_EQ(weft_read(shared[0], &(char){0}, 1, weft_after(patiently(5 * WEFT_SECOND))), 1);
	return 0;
}

/* The child shares the parent's epoll sets, and inherits a table that says a task is waiting. */
TASK_TEST(fork, close_in_the_child_leaves_the_parents_reader_alone, .procs = 1)
{
	weft_group *reader = start_many(!weft_socketpair(SOCK_STREAM, shared), read_one);

	weft_sleep(2 * MS);
	in_child(close_inherited);
	put_byte(shared[1]);
	finish(reader);
}

static void run_afresh(void)
{
	CHECK_EQ(weft_run(NULL, do_nothing, NULL), 0);
}

Test(fork, child_can_start_a_runtime_if_none_was_running)
{
	run_afresh();
	in_child(run_afresh);
}

static void fork_and_return(void)
{
	int status;
	pid_t child = fork();

	if (child && waitpid(child, &status, 0) == child && WIFSIGNALED(status))
		(void)raise(WTERMSIG(status));
}

static void run_fork_and_return(void)
{
	run_in_task(NULL, fork_and_return);
}

Test(fork, task_that_returns_in_the_child_is_reported)
{
	assert_aborts_with(run_fork_and_return, "forked child");
}
