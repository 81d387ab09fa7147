/* Files under load, and what deadlines, closes and shortages leave behind. */
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/file/helpers.h"

TestSuite(strain, .init = enter_folder, .fini = remove_folder);

struct load {
	int fd;
	int reads_each;
	_Atomic int reads;
};

/* Returns the first error. */
static int read_blocks(void *arg)
{
	struct load *load = arg;
	uint64_t random = test_seed() + weft_task_id();
	_Alignas(BLOCK) uint32_t words[BLOCK_WORDS];

	for (int i = 0; i < load->reads_each; i++) {
		size_t block = next_random(&random) % BLOCKS;
		ssize_t count = weft_pread(load->fd, words, BLOCK, block * BLOCK, EVER);

		if (count < 0)
			return (int)count;
		CHECK_EQ(count, BLOCK);
		check_block(words, block);
		load->reads++;
	}
	return 0;
}

static void await_reads(struct load *load, int count)
{
	for (int target = load->reads + count; load->reads < target;)
		CHECK_EQ(weft_sleep(100 * WEFT_MICROSECOND), 0);
}

TASK_TEST(strain, more_requests_than_the_ring_holds_all_finish_on_few_threads, )
{
	bool has_ring = weft_netpoll_in_use(NULL) == WEFT_NETPOLL_URING;
	int tasks = rounds(has_ring ? 2500 : 100);
	struct load load = {.fd = open_numbered_direct(), .reads_each = 1};

	CHECK_EQ(finish(start_tasks(tasks, read_blocks, &load)), 0);
	CHECK_EQ(load.reads, tasks);
	if (has_ring)
		CHECK_OP(count_threads(), <, 200);
	CHECK_EQ(weft_close(load.fd), 0);
}

static int poison_after_hasty_reads(void *arg)
{
	_Alignas(BLOCK) unsigned char buffer[2 * BLOCK];
	uint64_t random = test_seed() + weft_task_id();

	for (int round = 0; round < rounds(20); round++) {
		int64_t deadline = weft_after((int64_t)(next_random(&random) % 200000));
		ssize_t count = weft_pread(*(int *)arg, buffer, BLOCK, BLOCK, deadline);

		if (count == BLOCK)
			check_block((void *)buffer, 1);
		else
			CHECK_EQ(count, -ETIMEDOUT);
		memset(buffer, POISON, BLOCK);
		CHECK_EQ(weft_pread(*(int *)arg, buffer + BLOCK, BLOCK, 0, EVER), BLOCK);
		CHECK(buffer[0] == POISON && !memcmp(buffer, buffer + 1, BLOCK - 1));
	}
	return 0;
}

TASK_TEST(strain, timed_out_read_leaves_the_buffer_alone, )
{
	int fd = open_numbered_direct();

	CHECK_EQ(finish(start_tasks(16, poison_after_hasty_reads, &fd)), 0);
	CHECK_EQ(weft_close(fd), 0);
}

static int create_hastily(void *arg)
{
	uint64_t random = test_seed() + weft_task_id();
	char name[32];

	(void)arg;
	snprintf(name, sizeof name, "hasty-%llu", (unsigned long long)weft_task_id());
	for (int round = 0; round < rounds(20); round++) {
		int64_t deadline = weft_after((int64_t)(next_random(&random) % 300000));
		int fd = weft_open(name, O_WRONLY | O_CREAT | O_EXCL, 0600, deadline);

		CHECK(fd >= 0 ? !weft_close(fd) : fd == -ETIMEDOUT);
		CHECK_EQ(weft_unlink(name, EVER), fd >= 0 ? 0 : -ENOENT);
	}
	return 0;
}

static void create_many_hastily(void)
{
	CHECK_EQ(finish(start_tasks(16, create_hastily, NULL)), 0);
}

/* Counts outside the runtime, in which each node opens a disk ring when it first needs one. */
Test(strain, timed_out_open_makes_no_file_and_loses_no_descriptor)
{
	int descriptors = count_descriptors();

	run_in_task(NULL, create_many_hastily);
	CHECK_EQ(count_descriptors(), descriptors);
}

TASK_TEST(strain, close_never_lets_a_read_meet_a_recycled_number, )
{
	struct load load = {.fd = open_numbered_direct(), .reads_each = INT_MAX};
	weft_group *readers = start_tasks(16, read_blocks, &load);

	await_reads(&load, 50);
	CHECK_EQ(weft_close(load.fd), 0);
	CHECK_EQ(finish(readers), -EBADF);
}

static _Alignas(BLOCK) uint32_t block_read[BLOCK_WORDS];

static int read_uncached_block(void *fd)
{
	CHECK_EQ(weft_pread(*(int *)fd, block_read, BLOCK, BLOCK, EVER), BLOCK);
	return 0;
}

/* The first read of a file is counted in its entry, and a later one may be noted on its P alone. */
TASK_TEST(strain, close_waits_for_a_read_that_is_not_the_first, .procs = 1, .flags = WEFT_NO_SYSMON)
{
	for (int round = 0; round < rounds(10); round++) {
		int fd = open_numbered_direct();

		read_uncached_block(&fd);
		memset(block_read, POISON, BLOCK);

		weft_group *reader = start_tasks(1, read_uncached_block, &fd);

		weft_yield();
		CHECK_EQ(weft_close(fd), 0);
		check_block(block_read, 1);
		CHECK_EQ(finish(reader), 0);
	}
}

static void stop_amid_reads(void)
{
	static struct load load = {.reads_each = INT_MAX};

	load.fd = open_numbered_direct();
	for (int i = 0; i < 16; i++)
		CHECK_EQ(weft_go(read_blocks, &load), 0);
	await_reads(&load, 50);
}

Test(strain, stopping_amid_reads_leaves_only_the_users_descriptor)
{
	run_in_task(NULL, stop_amid_reads);

	int threads = count_threads(), descriptors = count_descriptors();

	run_in_task(NULL, stop_amid_reads);
	cr_assert_eq(count_descriptors(), descriptors + 1);
	/* A thread is still listed for a moment after it has been joined. */
	for (int64_t end = weft_after(patiently(5 * WEFT_SECOND)); count_threads() > threads;)
		cr_assert_lt(weft_now(), end);
}

static void *drain_slowly(void *arg)
{
	char buffer[1 << 16];

	while (read(*(int *)arg, buffer, sizeof buffer) > 0)
		usleep(500);
	return NULL;
}

TASK_TEST(strain, library_blocked_unannounced_is_not_disturbed_by_busy_files, )
{
	static char large[1 << 20];
	struct load load = {.fd = open_numbered_direct(), .reads_each = INT_MAX};
	weft_group *readers = start_tasks(8, read_blocks, &load);
	int epoll = epoll_create1(EPOLL_CLOEXEC), ends[2];
	struct epoll_event event;
	pthread_t drainer;

	await_reads(&load, 20);
	/* More reads than were under way, so they go on while this thread is blocked. */
	for (int target = load.reads + 50; load.reads < target;)
		CHECK_EQ(epoll_wait(epoll, &event, 1, 10), 0);
	CHECK(!pipe(ends) && !pthread_create(&drainer, NULL, drain_slowly, ends));
	await_reads(&load, 20);
	CHECK_EQ(write(ends[1], large, sizeof large), sizeof large);
	CHECK(!close(ends[1]) && !pthread_join(drainer, NULL) && !close(ends[0]) && !close(epoll));
	weft_group_free(readers);
	CHECK_EQ(weft_close(load.fd), 0);
}

TASK_TEST(strain, fork_under_load_leaves_the_parent_unharmed, )
{
	struct load load = {.fd = open_numbered_direct(), .reads_each = INT_MAX};
	weft_group *readers = start_tasks(8, read_blocks, &load);
	int status;

	for (int round = 0; round < 4; round++) {
		await_reads(&load, 20);

		pid_t child = fork();

		if (!child && round % 2)
			execl("/bin/sh", "sh", "-c", "exit 7", NULL);
		if (!child)
			_exit(6);
		CHECK_EQ(waitpid(child, &status, 0), child);
		CHECK_EQ(status, W_EXITCODE(6 + round % 2, 0));
	}
	await_reads(&load, 20);
	weft_group_cancel(readers);
	CHECK_EQ(finish(readers), -ECANCELED);
	CHECK_EQ(weft_close(load.fd), 0);
}

TASK_TEST(strain, no_descriptor_left_for_the_ring_still_works, )
{
	int fd = open("file", O_RDWR | O_CREAT, 0600), lowest = dup(0);
	struct rlimit before;

	CHECK(!close(lowest) && !getrlimit(RLIMIT_NOFILE, &before));
	CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){lowest, before.rlim_max}), 0);
	CHECK_EQ(weft_fsync(fd, EVER), 0);
	CHECK_EQ(weft_open("file", O_RDONLY, 0, EVER), -EMFILE);
	CHECK_EQ(weft_rename("file", "moved", EVER), 0);
	CHECK(!setrlimit(RLIMIT_NOFILE, &before) && !weft_close(fd));
}

TASK_TEST(strain, full_disk_gives_an_error_and_the_count_written, )
{
	static char data[3 * BLOCK];
	int full = weft_open("/dev/full", O_WRONLY, 0, EVER), fd = create("limited");
	struct rlimit before;
	size_t written;

	CHECK_EQ(weft_pwrite(full, data, sizeof data, 0, &written, EVER), -ENOSPC);
	CHECK_EQ(written, 0);

	/* A size limit fills up part-way through a write, as a disk does. */
	CHECK(signal(SIGXFSZ, SIG_IGN) != SIG_ERR && !getrlimit(RLIMIT_FSIZE, &before));
	CHECK_EQ(setrlimit(RLIMIT_FSIZE, &(struct rlimit){2 * BLOCK, before.rlim_max}), 0);
	CHECK_EQ(weft_pwrite(fd, data, sizeof data, 100, &written, EVER), -EFBIG);
	CHECK_EQ(written, 2 * BLOCK - 100);
	CHECK_EQ(weft_write(fd, data, sizeof data, &written, EVER), -EFBIG);
	CHECK_EQ(written, 2 * BLOCK);
	CHECK(!setrlimit(RLIMIT_FSIZE, &before) && !weft_close(full) && !weft_close(fd));
}
