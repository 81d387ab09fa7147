/* Files: what is read, written and named. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/file/helpers.h"

TestSuite(file, .init = enter_folder, .fini = remove_folder);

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
