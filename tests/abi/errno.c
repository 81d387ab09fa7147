/*
 * errno is right after a task changes thread, however hard the compiler optimises. The C library
 * declares its errno function const, which invites a compiler to keep the old thread's address.
 *
 * This is a plain program, so that it can also be built against an installed library.
 */
#include <weft.h>

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	TASKS = 8,
	MOVES = 200
};

static atomic_int moves;

static void expect(int got, int wanted, const char *what)
{
	if (got == wanted)
		return;
	fprintf(stderr, "%s: got %d, wanted %d\n", what, got, wanted);
	abort();
}

static int fail_calls_while_moving(void *mark)
{
	int64_t give_up = weft_after(30 * WEFT_SECOND);

	while (moves < MOVES && weft_now() < give_up) {
		long thread = syscall(SYS_gettid);

		errno = *(int *)mark;
		weft_sleep(10 * WEFT_MICROSECOND);
		weft_yield();
		expect(errno, *(int *)mark, "errno across a wait");
		expect(close(-1), -1, "close");
		expect(errno, EBADF, "errno from a call after the wait");
		if (syscall(SYS_gettid) != thread)
			moves++;
		/* Holds this thread a while, so that others take its tasks. */
		usleep(50);
	}
	return 0;
}

static int run_tasks(void *unused)
{
	static int marks[TASKS];
	weft_group *group = weft_group_new(0);

	(void)unused;
	expect(group != NULL, true, "weft_group_new");
	for (int i = 0; i < TASKS; i++) {
		marks[i] = 1000 + i;
		expect(weft_group_go(group, fail_calls_while_moving, &marks[i]), 0,
		       "weft_group_go");
	}
	expect(weft_group_wait(group, NULL, WEFT_FOREVER), 0, "weft_group_wait");
	weft_group_free(group);
	return 0;
}

int main(void)
{
	weft_config config = {.size = sizeof config, .procs = 4};

	expect(weft_run(&config, run_tasks, NULL), 0, "weft_run");
	expect(moves >= MOVES, true, "enough tasks changed thread");
	return 0;
}
