/*
 * errno is right after a task changes thread, however hard the compiler optimises. The C library
 * declares its errno function const, which invites a compiler to keep the old thread's address.
 *
 * This is a plain program, so that it can also be built against an installed library.
 */
#include <weft.h>

#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	MOVES = 50,
	/* A lap can pass without a move if the task is preempted on its way to the wait. */
	MOST_LAPS = 10 * MOVES,
	MARK = 1000,
};

static sem_t moved;

static void expect(int got, int wanted, const char *what)
{
	if (got == wanted)
		return;
	fprintf(stderr, "%s: got %d, wanted %d\n", what, got, wanted);
	abort();
}

/*
 * The scheduler leaves a task where it is unless it has a reason. With one P this runs on the
 * thread that the other task has just left, and blocks it, so that task can only go on elsewhere.
 */
static int evict(void *go_on)
{
	expect(weft_chan_send(go_on, &(char){0}, WEFT_FOREVER), 0, "weft_chan_send");
	weft_syscall_enter();
	while (sem_wait(&moved))
		;
	weft_syscall_exit();
	return 0;
}

static int fail_calls_while_moving(void *go_on)
{
	weft_group *group = weft_group_new(0);
	int moves = 0;

	expect(group != NULL, true, "weft_group_new");
	for (int lap = 0; moves < MOVES && lap < MOST_LAPS; lap++) {
		long thread = syscall(SYS_gettid);

		expect(weft_group_go(group, evict, go_on), 0, "weft_group_go");
		errno = MARK + lap;
		expect(weft_chan_recv(go_on, &(char){0}, WEFT_FOREVER), 0, "weft_chan_recv");
		expect(errno, MARK + lap, "errno across a wait");
		expect(close(-1), -1, "close");
		expect(errno, EBADF, "errno from a call after the wait");
		moves += syscall(SYS_gettid) != thread;
		expect(sem_post(&moved), 0, "sem_post");
		expect(weft_group_wait(group, NULL, WEFT_FOREVER), 0, "weft_group_wait");
	}
	weft_group_free(group);
	return moves;
}

int main(void)
{
	weft_config config = {.size = sizeof config, .procs = 1};
	weft_chan *go_on = weft_chan_new(1, 0);

	expect(go_on && !sem_init(&moved, 0, 0), true, "setting up");
	expect(weft_run(&config, fail_calls_while_moving, go_on), MOVES, "changes of thread");
	weft_chan_free(go_on);
	return 0;
}
