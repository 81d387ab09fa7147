#include "tests/file/helpers.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char folder[] = "weft-test-XXXXXX";

void enter_folder(void)
{
	const char *temporary = getenv("TMPDIR");

	CHECK(!chdir(temporary ? temporary : "/tmp") && mkdtemp(folder) && !chdir(folder));
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
	(void)info, (void)type, (void)walk;
	return remove(path);
}

void remove_folder(void)
{
	CHECK(!chdir("..") && !nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS));
}

int create(const char *path)
{
	int fd = weft_open(path, O_RDWR | O_CREAT | O_TRUNC, 0600, EVER);

	CHECK_OP(fd, >=, 0);
	return fd;
}

void evict(int fd)
{
	CHECK_EQ(weft_fdatasync(fd, EVER), 0);
	CHECK_EQ(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED), 0);
}

int create_numbered(void)
{
	static uint32_t words[BLOCKS * BLOCK_WORDS];
	int fd = create("numbered");

	for (uint32_t i = 0; i < BLOCKS * BLOCK_WORDS; i++)
		words[i] = i;
	CHECK_EQ(weft_pwrite(fd, words, sizeof words, 0, NULL, EVER), 0);
	return fd;
}

void check_block(const uint32_t *words, size_t block)
{
	for (size_t i = 0; i < BLOCK_WORDS; i += 31)
		CHECK_EQ(words[i], block * BLOCK_WORDS + i);
}

int open_direct(const char *path)
{
	int fd = weft_open(path, O_RDWR | O_DIRECT, 0, EVER);

	if (fd == -EINVAL)
		fd = weft_open(path, O_RDWR, 0, EVER);
	CHECK_OP(fd, >=, 0);
	return fd;
}

int open_numbered_direct(void)
{
	CHECK_EQ(weft_close(create_numbered()), 0);
	return open_direct("numbered");
}

weft_group *start_tasks(int count, weft_fn *fn, void *arg)
{
	weft_group *group = weft_group_new(0);

	CHECK(group);
	for (int i = 0; i < count; i++)
		CHECK_EQ(weft_group_go(group, fn, arg), 0);
	return group;
}

int finish(weft_group *group)
{
	int error;

	CHECK_EQ(weft_group_wait(group, &error, weft_after(patiently(30 * WEFT_SECOND))), 0);
	weft_group_free(group);
	return error;
}
