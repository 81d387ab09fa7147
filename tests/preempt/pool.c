/* The pool of threads grows on demand, shrinks when idle, and copes with every limit. */
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/sched/helpers.h"

static int gate[2];
static _Atomic int blocked, finished;

/* Half of them announce it. */
static int block_until_gate_closes(void *index)
{
	blocked++;
	if (as_int(index) % 2)
		weft_syscall_enter();
	CHECK_EQ(read(gate[0], &(char){0}, 1), 0);
	if (as_int(index) % 2)
		weft_syscall_exit();
	finished++;
	return 0;
}

static weft_group *block_many(int count)
{
	blocked = finished = 0;
	CHECK_EQ(pipe(gate), 0);
	return start_many(count, block_until_gate_closes);
}

static void release(weft_group *group, int count)
{
	CHECK_EQ(close(gate[1]), 0);
	finish(group);
	CHECK_EQ(finished, count);
	CHECK_EQ(close(gate[0]), 0);
}

TASK_TEST(pool, grows_on_demand_and_shrinks_when_idle, .procs = 2)
{
	int before = count_threads(), count = rounds(200) + 10, peer = start_echo();
	weft_group *group = block_many(count);

	EVENTUALLY(blocked == count);
	CHECK_OP(count_threads(), <=, before + count + 16);
	release(group, count);
	REPEAT_UNTIL(count_threads() <= before + 2, weft_sleep(50 * MS));
	put_byte(peer);
	CHECK_EQ(weft_read(peer, &(char){0}, 1, WEFT_FOREVER), 1);
	group = block_many(20);
	EVENTUALLY(blocked == 20);
	release(group, 20);
	CHECK_EQ(weft_close(peer), 0);
}

static int meet(void *unused)
{
	(void)unused;
	finished++;
	REPEAT_UNTIL(finished == weft_procs(), sched_yield());
	return 0;
}

/* With an endless slice, these meet only if every P still works. */
static void check_no_proc_is_lost(void)
{
	finished = 0;
	finish(start_many(weft_procs(), meet));
}

Test(pool, work_queues_at_the_limit)
{
	CHECK_EQ(weft_start(CONFIG(.procs = 3, .max_threads = 12, .slice_ns = ENDLESS_SLICE)), 0);

	weft_group *group = block_many(100);

	EVENTUALLY(blocked == 12);
	block_for(50 * MS);
	CHECK_EQ(blocked, 12);
	release(group, 100);
	check_no_proc_is_lost();
	CHECK_EQ(weft_stop(), 0);
}

static int spin_until_all_have_begun(void *unused)
{
	(void)unused;
	blocked++;
	SPIN_UNTIL(blocked >= 4);
	spin_for(3 * MS);
	return weft_sleep(MS);
}

TASK_TEST(pool, hogs_share_the_threads_that_there_are, .procs = 1, .max_threads = 4, .slice_ns = MS)
{
	finish(start_many(20, spin_until_all_have_begun));
}

static int do_a_bit_of_everything(void *index)
{
	int peer = start_echo();

	spin_for(2 * MS);
	block_for(MS);
	CHECK_EQ(weft_sleep(as_int(index) * MS), 0);
	put_byte(peer);
	CHECK_EQ(weft_read(peer, &(char){0}, 1, WEFT_FOREVER), 1);
	CHECK_EQ(weft_set_procs(1 + as_int(index) % 4), 0);
	return weft_close(peer);
}

TASK_TEST(pool, one_thread_serves_several_procs, .procs = 4, .max_threads = 1, .slice_ns = MS)
{
	finish(start_many(12, do_a_bit_of_everything));
}

static _Atomic bool is_back;

static int count_finished(void *unused)
{
	(void)unused;
	finished++;
	return 0;
}

static int come_back_and_spin(void *unused)
{
	(void)unused;
	/* The third thread runs this, and stays to watch its timer. */
	CHECK_EQ(weft_go(sleep_until_cancelled, NULL), 0);
	weft_syscall_enter();
	block_for(5 * MS);
	weft_syscall_exit();
	is_back = true;
	SPIN_UNTIL(finished);
	return 0;
}

/* The task that comes back borrows an idle P, and leaves the third thread asleep on it. */
TASK_TEST(pool, thread_asleep_on_a_borrowed_proc_is_put_to_work, .procs = 2, .max_threads = 3,
	  .slice_ns = 50 * MS)
{
	weft_group *group = start_many(1, come_back_and_spin);

	SPIN_UNTIL(is_back);
	CHECK_EQ(weft_group_go(group, count_finished, NULL), 0);
	SPIN_UNTIL(finished);
	finish(group);
}

static int block_briefly(void *index)
{
	if (as_int(index) % 2)
		weft_syscall_enter();
	block_for(3 * MS);
	if (as_int(index) % 2)
		weft_syscall_exit();
	finished++;
	return 0;
}

Test(pool, survives_the_kernel_refusing_threads_past_32)
{
	CHECK_EQ(weft_start(CONFIG(.procs = 3, .slice_ns = ENDLESS_SLICE)), 0);

	weft_group *group = block_many(24);

	EVENTUALLY(blocked == 24);

	bool refused = refuse_syscall(SYS_clone3, ANY_ARGUMENT, EAGAIN) &&
		       refuse_syscall(SYS_clone, ANY_ARGUMENT, EAGAIN);

	release(group, 24);
	finish(start_many(500, block_briefly));
	CHECK_EQ(finished, 524);
	check_no_proc_is_lost();
	CHECK_EQ(weft_stop(), 0);
	if (!refused)
		cr_skip_test("no seccomp here");
}

Test(pool, grows_again_once_threads_can_be_made)
{
	struct rlimit usual;

	SKIP_UNLESS_NATIVE();
	CHECK_EQ(getrlimit(RLIMIT_AS, &usual), 0);
	CHECK_EQ(weft_start(CONFIG(.procs = 2)), 0);
	/* This reserves the stacks. */
	finish(start_many(100, do_nothing));

	rlim_t limit = (rlim_t)process_status("VmSize") * 1024 + (4 << 20);

	CHECK_EQ(setrlimit(RLIMIT_AS, &(struct rlimit){limit, usual.rlim_max}), 0);

	weft_group *group = block_many(50);

	block_for(50 * MS);
	CHECK_OP(blocked, <, 50);
	CHECK_EQ(setrlimit(RLIMIT_AS, &usual), 0);
	EVENTUALLY(blocked == 50);
	release(group, 50);
	CHECK_EQ(weft_stop(), 0);
}

static int end_locked(void *unused)
{
	(void)unused;
	weft_thread_lock();
	return weft_sleep(1000);
}

TASK_TEST(pool, replaces_threads_that_end_with_their_tasks, .procs = 2, .max_threads = 3)
{
	finish(start_many(rounds(200), end_locked));
}
