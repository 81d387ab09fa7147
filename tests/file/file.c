/* Files: what is read, written and named, and what deadlines and cancels leave behind. */
#include <ftw.h>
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

#include "tests/support/support.h"

#define BLOCK 4096
#define BLOCKS 64
#define BLOCK_WORDS (BLOCK / sizeof(uint32_t))
#define POISON 0xa5
#define EVER WEFT_FOREVER

static char folder[] = "weft-test-XXXXXX";

static void enter_folder(void)
{
	const char *temporary = getenv("TMPDIR");

	CHECK(!chdir(temporary ? temporary : "/tmp") && mkdtemp(folder) && !chdir(folder));
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
	(void)info, (void)type, (void)walk;
	return remove(path);
}

static void remove_folder(void)
{
	CHECK(!chdir("..") && !nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS));
}

TestSuite(file, .init = enter_folder, .fini = remove_folder);

static int create(const char *path)
{
	int fd = weft_open(path, O_RDWR | O_CREAT | O_TRUNC, 0600, EVER);

	CHECK_OP(fd, >=, 0);
	return fd;
}

static void evict(int fd)
{
	CHECK_EQ(weft_fdatasync(fd, EVER), 0);
	CHECK_EQ(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED), 0);
}

/* Each word of this file holds its own index. */
static int create_numbered(void)
{
	static uint32_t words[BLOCKS * BLOCK_WORDS];
	int fd = create("numbered");

	for (uint32_t i = 0; i < BLOCKS * BLOCK_WORDS; i++)
		words[i] = i;
	CHECK_EQ(weft_pwrite(fd, words, sizeof words, 0, NULL, EVER), 0);
	return fd;
}

static void check_block(const uint32_t *words, size_t block)
{
	for (size_t i = 0; i < BLOCK_WORDS; i += 31)
		CHECK_EQ(words[i], block * BLOCK_WORDS + i);
}

/* Bypasses the page cache where the file system can. */
static int open_direct(const char *path)
{
	int fd = weft_open(path, O_RDWR | O_DIRECT, 0, EVER);

	if (fd == -EINVAL)
		fd = weft_open(path, O_RDWR, 0, EVER);
	CHECK_OP(fd, >=, 0);
	return fd;
}

static int open_numbered_direct(void)
{
	CHECK_EQ(weft_close(create_numbered()), 0);
	return open_direct("numbered");
}

static weft_group *start_tasks(int count, weft_fn *fn, void *arg)
{
	weft_group *group = weft_group_new(0);

	CHECK(group);
	for (int i = 0; i < count; i++)
		CHECK_EQ(weft_group_go(group, fn, arg), 0);
	return group;
}

/* Returns the group's first error. */
static int finish(weft_group *group)
{
	int error;

	CHECK_EQ(weft_group_wait(group, &error, weft_after(patiently(30 * WEFT_SECOND))), 0);
	weft_group_free(group);
	return error;
}

TASK_TEST(file, random_transfers_match_a_copy_in_memory, )
{
	enum {
		SIZE = 100000,
		MOST = 20000
	};
	static char model[SIZE + MOST], buffer[MOST];
	uint64_t random = test_seed();
	size_t end = 0, written;
	int fd = create("random");

	for (int round = 0; round < rounds(400); round++) {
		size_t at = next_random(&random) % SIZE, len = next_random(&random) % MOST;
		size_t cut = next_random(&random) % (len + 1);
		struct iovec parts[] = {{buffer, cut}, {NULL, 0}, {buffer + cut, len - cut}};

		if (round % 100 == 1)
			evict(fd);
		if (round % 2) {
			size_t expected = at >= end ? 0 : end - at < len ? end - at : len;

			CHECK_EQ(weft_preadv(fd, parts, 3, at, EVER), expected);
			CHECK(!memcmp(buffer, model + at, expected));
			continue;
		}
		for (size_t i = 0; i < len; i++)
			model[at + i] = buffer[i] = (char)(i * 7 + round);
		CHECK_EQ(weft_pwritev(fd, parts, 3, at, &written, EVER), 0);
		CHECK_EQ(written, len);
		end = len && at + len > end ? at + len : end;
	}
	CHECK_EQ(lseek(fd, 0, SEEK_CUR), 0);
	CHECK_EQ(weft_close(fd), 0);
}

TASK_TEST(file, vectors_may_exceed_iov_max, )
{
	enum {
		COUNT = 2 * IOV_MAX + 5
	};
	static struct iovec backwards[COUNT];
	static uint16_t out[COUNT], in[COUNT];
	int fd = create("vectors");

	for (int i = 0; i < COUNT; i++) {
		out[i] = (uint16_t)i;
		backwards[i] = (struct iovec){&out[COUNT - 1 - i], sizeof *out};
	}
	CHECK_EQ(weft_pwritev(fd, backwards, COUNT, 0, NULL, EVER), 0);
	for (int i = 0; i < COUNT; i++)
		backwards[i].iov_base = &in[COUNT - 1 - i];
	CHECK_EQ(weft_preadv(fd, backwards, COUNT, 0, EVER), sizeof in);
	CHECK(!memcmp(in, out, sizeof in));
	CHECK_EQ(weft_close(fd), 0);
}

TASK_TEST(file, own_position_advances_cached_or_not, )
{
	_Alignas(BLOCK) uint32_t words[BLOCK_WORDS];
	int fds[] = {create_numbered(), open_direct("numbered")};

	for (int i = 0; i < 2; i++) {
		evict(fds[0]);
		for (size_t block = 0; block < BLOCKS; block++) {
			CHECK_EQ(weft_read(fds[i], words, BLOCK, EVER), BLOCK);
			check_block(words, block);
		}
		CHECK_EQ(weft_read(fds[i], words, BLOCK, EVER), 0);
	}
	CHECK_EQ(weft_write(fds[1], words, BLOCK, NULL, EVER), 0);
	CHECK_EQ(lseek(fds[1], 0, SEEK_CUR), (BLOCKS + 1) * BLOCK);
	CHECK(!weft_close(fds[0]) && !weft_close(fds[1]));
}

TASK_TEST(file, half_cached_read_is_not_short, )
{
	static uint32_t words[BLOCKS * BLOCK_WORDS];
	int fd = create_numbered();

	CHECK_EQ(weft_fsync(fd, EVER), 0);
	for (int own_position = 0; own_position < 2; own_position++) {
		CHECK_EQ(posix_fadvise(fd, sizeof words / 2, 0, POSIX_FADV_DONTNEED), 0);
		memset(words, 0, sizeof words);
		CHECK_EQ(own_position ? weft_read(fd, words, sizeof words, EVER)
				      : weft_pread(fd, words, sizeof words, 0, EVER),
			 sizeof words);
		check_block(words + (BLOCKS - 1) * BLOCK_WORDS, BLOCKS - 1);
	}
	CHECK_EQ(weft_close(fd), 0);
}

TASK_TEST(file, what_is_cached_needs_no_wait, )
{
	uint32_t words[BLOCK_WORDS];
	struct stat info;
	int fd = create_numbered();

	CHECK_EQ(weft_pread(fd, words, BLOCK, 3 * BLOCK, 0), BLOCK);
	check_block(words, 3);
	CHECK_EQ(weft_stat("numbered", &info, 0), 0);
	CHECK_EQ(weft_fsync(fd, 0), -ETIMEDOUT);
	CHECK_EQ(weft_unlink("numbered", 0), -ETIMEDOUT);
	CHECK_EQ(access("numbered", F_OK), 0);
	CHECK_EQ(weft_close(fd), 0);
}

TASK_TEST(file, files_of_the_kernel_and_devices_can_be_read, )
{
	char text[8] = "xxxxxxx";
	int status = weft_open("/proc/self/status", O_RDONLY, 0, EVER);
	int zero = weft_open("/dev/zero", O_RDONLY, 0, EVER);

	CHECK_EQ(weft_read(status, text, 5, EVER), 5);
	CHECK(!memcmp(text, "Name:", 5));
	CHECK_EQ(weft_pread(status, text, 4, 1, EVER), 4);
	CHECK(!memcmp(text, "ame:", 4));
	CHECK_EQ(weft_pread(zero, text, 2, 100, EVER), 2);
	CHECK(!text[0] && !text[1]);
	CHECK(!weft_close(status) && !weft_close(zero));
}

TASK_TEST(file, names_are_made_described_moved_and_removed, )
{
	struct stat ours, theirs;

	CHECK_EQ(weft_mkdir("dir", 0700, EVER), 0);
	CHECK_EQ(weft_mkdir("dir", 0700, EVER), -EEXIST);

	int dir = weft_open("dir", O_PATH | O_DIRECTORY, 0, EVER);
	int fd = weft_openat(dir, "a", O_WRONLY | O_CREAT | O_APPEND, 0600, EVER);

	CHECK_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
	CHECK_EQ(fcntl(fd, F_GETFL) & (O_NONBLOCK | O_APPEND), O_APPEND);
	CHECK_EQ(weft_write(fd, "hello", 5, NULL, EVER), 0);
	CHECK(!weft_fstat(fd, &ours, EVER) && !stat("dir/a", &theirs));
	CHECK(ours.st_size == 5 && ours.st_mode == (S_IFREG | 0600) && ours.st_nlink == 1);
	CHECK(ours.st_ino == theirs.st_ino && ours.st_dev == theirs.st_dev);
	CHECK_EQ(ours.st_mtim.tv_nsec, theirs.st_mtim.tv_nsec);

	CHECK_EQ(symlink("b", "link"), 0);
	CHECK_EQ(weft_stat("link", &ours, EVER), -ENOENT);
	CHECK(!weft_statat(AT_FDCWD, "link", &ours, AT_SYMLINK_NOFOLLOW, EVER));
	CHECK(S_ISLNK(ours.st_mode));
	CHECK_EQ(weft_renameat(dir, "a", AT_FDCWD, "link", RENAME_NOREPLACE, EVER), -EEXIST);
	CHECK_EQ(weft_unlinkat(AT_FDCWD, "dir", AT_REMOVEDIR, EVER), -ENOTEMPTY);
	CHECK_EQ(weft_rename("dir/a", "b", EVER), 0);
	CHECK(!weft_stat("link", &ours, EVER) && ours.st_ino == theirs.st_ino);
	CHECK_EQ(weft_unlink("b", EVER), 0);
	CHECK_EQ(weft_unlink("b", EVER), -ENOENT);
	CHECK_EQ(weft_unlinkat(AT_FDCWD, "dir", AT_REMOVEDIR, EVER), 0);
	CHECK(!weft_close(fd) && !weft_close(dir));
}

TASK_TEST(file, open_beneath_stays_in_its_directory, )
{
	CHECK(!mkdir("root", 0700) && !symlink("../outside", "root/out"));
	CHECK(!symlink("inside", "root/in"));
	CHECK(!weft_close(create("outside")) && !weft_close(create("root/inside")));

	int root = weft_open("root", O_RDONLY | O_DIRECTORY, 0, EVER);
	int fd = weft_open_beneath(root, "in", O_RDONLY, 0644, EVER);

	CHECK_OP(fd, >=, 0);
	CHECK_EQ(weft_open_beneath(root, "../outside", O_RDONLY, 0, EVER), -EXDEV);
	CHECK_EQ(weft_open_beneath(root, "out", O_RDONLY, 0, EVER), -EXDEV);
	CHECK_EQ(weft_open_beneath(root, "/dev/null", O_RDONLY, 0, EVER), -EXDEV);
	CHECK_EQ(weft_open_beneath(root, "../new", O_WRONLY | O_CREAT, 0600, EVER), -EXDEV);
	CHECK(!weft_close(fd) && !weft_close(root));
}

TASK_TEST(file, bad_arguments_name_their_cause, )
{
	char byte;
	size_t written = 1;
	int fd = create("bad"), ends[2];

	CHECK_EQ(pipe(ends), 0);
	CHECK_EQ(weft_pread(fd, &byte, 1, -1, EVER), -EINVAL);
	CHECK_EQ(weft_preadv(fd, NULL, -1, 0, EVER), -EINVAL);
	CHECK_EQ(weft_pread(ends[0], &byte, 1, 0, EVER), -ESPIPE);
	CHECK_EQ(weft_pwrite(ends[1], "x", 1, 0, &written, EVER), -ESPIPE);
	CHECK_EQ(written, 0);
	CHECK(!weft_close(ends[0]) && !weft_close(ends[1]) && !weft_close(fd));
	CHECK_EQ(weft_pread(fd, &byte, 1, 0, EVER), -EBADF);
	CHECK_EQ(weft_fsync(-1, EVER), -EBADF);
	CHECK_EQ(weft_fstat(AT_FDCWD, NULL, EVER), -EBADF);
	CHECK_EQ(weft_open("missing", O_RDONLY, 0, EVER), -ENOENT);
	CHECK_EQ(weft_open(NULL, O_RDONLY, 0, EVER), -EFAULT);
	CHECK_EQ(weft_open(".", O_WRONLY, 0, EVER), -EISDIR);
	fd = weft_open("bad", O_RDONLY, 0, EVER);
	CHECK_EQ(weft_pwrite(fd, "x", 1, 0, NULL, EVER), -EBADF);
	CHECK_EQ(weft_close(fd), 0);
}

Test(file, plain_threads_are_refused)
{
	char byte;

	cr_assert_eq(weft_open("/dev/null", O_RDONLY, 0, EVER), -EPERM);
	cr_assert_eq(weft_pread(0, &byte, 1, 0, EVER), -EPERM);
	cr_assert_eq(weft_fsync(0, EVER), -EPERM);
	cr_assert_eq(weft_unlink("missing", EVER), -EPERM);
}

static int try_everything(void *arg)
{
	char byte;
	int fd = *(int *)arg;

	CHECK_EQ(weft_sleep(EVER), -ECANCELED);
	CHECK_EQ(weft_pread(fd, &byte, 1, 0, EVER), -ECANCELED);
	CHECK_EQ(weft_pwrite(fd, "x", 1, 0, NULL, EVER), -ECANCELED);
	CHECK_EQ(weft_open("numbered", O_RDONLY, 0, EVER), -ECANCELED);
	CHECK_EQ(weft_fstat(fd, NULL, EVER), -ECANCELED);
	CHECK_EQ(weft_unlink("numbered", EVER), -ECANCELED);
	weft_shield_begin();
	CHECK_EQ(weft_unlink("numbered", EVER), 0);
	weft_shield_end();
	return 0;
}

TASK_TEST(file, cancelled_task_does_nothing_unless_shielded, )
{
	int fd = create_numbered();

	weft_group_free(start_tasks(1, try_everything, &fd));
	CHECK_EQ(access("numbered", F_OK), -1);
	CHECK_EQ(weft_close(fd), 0);
}

static int write_to_fifo(void *arg)
{
	CHECK_EQ(weft_sleep(*(int64_t *)arg), 0);

	int fd = weft_open("fifo", O_WRONLY, 0, EVER);

	CHECK_EQ(weft_write(fd, "x", 1, NULL, EVER), 0);
	return weft_close(fd);
}

TASK_TEST(file, fifo_opens_wait_for_the_other_end_until_the_deadline, )
{
	CHECK_EQ(mkfifo("fifo", 0600), 0);
	CHECK_EQ(weft_open("fifo", O_WRONLY | O_NONBLOCK, 0, EVER), -ENXIO);
	CHECK_EQ(weft_open("fifo", O_RDONLY, 0, weft_after(2 * WEFT_MILLISECOND)), -ETIMEDOUT);
	CHECK_EQ(weft_open("fifo", O_WRONLY, 0, weft_after(2 * WEFT_MILLISECOND)), -ETIMEDOUT);
	for (int reader_first = 0; reader_first < 2; reader_first++) {
		int64_t delay = reader_first ? 5 * WEFT_MILLISECOND : 0;
		weft_group *writer = start_tasks(1, write_to_fifo, &delay);
		char byte;

		CHECK_EQ(weft_sleep(5 * WEFT_MILLISECOND - delay), 0);

		int fd = weft_open("fifo", O_RDONLY, 0, EVER);

		CHECK_EQ(weft_read(fd, &byte, 1, EVER), 1);
		CHECK_EQ(finish(writer), 0);
		CHECK_EQ(weft_close(fd), 0);
	}
}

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

TASK_TEST(file, more_requests_than_the_ring_holds_all_finish_on_few_threads, )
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

TASK_TEST(file, timed_out_read_leaves_the_buffer_alone, )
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
Test(file, timed_out_open_makes_no_file_and_loses_no_descriptor)
{
	int descriptors = count_descriptors();

	run_in_task(NULL, create_many_hastily);
	CHECK_EQ(count_descriptors(), descriptors);
}

TASK_TEST(file, close_never_lets_a_read_meet_a_recycled_number, )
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
TASK_TEST(file, close_waits_for_a_read_that_is_not_the_first, .procs = 1, .flags = WEFT_NO_SYSMON)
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

Test(file, stopping_amid_reads_leaves_only_the_users_descriptor)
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

TASK_TEST(file, library_blocked_unannounced_is_not_disturbed_by_busy_files, )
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

TASK_TEST(file, fork_under_load_leaves_the_parent_unharmed, )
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

TASK_TEST(file, no_descriptor_left_for_the_ring_still_works, )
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

TASK_TEST(file, full_disk_gives_an_error_and_the_count_written, )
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
