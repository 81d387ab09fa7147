/* Describing, renaming and removing files. */
#include <sys/sysmacros.h>
#include <weft/file.h>

#include "runtime/disk/disk.h"

static struct timespec timespec_from(struct statx_timestamp time)
{
	return (struct timespec){.tv_sec = time.tv_sec, .tv_nsec = time.tv_nsec};
}

static struct stat stat_from(const struct statx *info)
{
	return (struct stat){
		.st_dev = makedev(info->stx_dev_major, info->stx_dev_minor),
		.st_ino = info->stx_ino,
		.st_mode = info->stx_mode,
		.st_nlink = info->stx_nlink,
		.st_uid = info->stx_uid,
		.st_gid = info->stx_gid,
		.st_rdev = makedev(info->stx_rdev_major, info->stx_rdev_minor),
		.st_size = info->stx_size,
		.st_blksize = info->stx_blksize,
		.st_blocks = info->stx_blocks,
		.st_atim = timespec_from(info->stx_atime),
		.st_mtim = timespec_from(info->stx_mtime),
		.st_ctim = timespec_from(info->stx_ctime),
	};
}

int weft_statat(int dir, const char *path, struct stat *info, int flags, int64_t deadline)
{
	struct statx full = {0};
	struct disk_op op = {.kind = DISK_STAT, .fd = dir, .path = path, .info = &full};
	int error = path ? wf_io_refusal() : -EFAULT;

	/* fstatat(2) implies this flag, and statx(2) does not. */
	op.flags = flags | AT_NO_AUTOMOUNT;
	if (!error)
		error = (int)wf_disk_run_hopefully(&op, deadline);
	if (!error && info)
		*info = stat_from(&full);
	return error;
}

int weft_stat(const char *path, struct stat *info, int64_t deadline)
{
	return weft_statat(AT_FDCWD, path, info, 0, deadline);
}

int weft_fstat(int fd, struct stat *info, int64_t deadline)
{
	return fd < 0 ? -EBADF : weft_statat(fd, "", info, AT_EMPTY_PATH, deadline);
}

static int change_name(struct disk_op op, int64_t deadline)
{
	return op.path ? (int)wf_disk_run(&op, deadline) : -EFAULT;
}

int weft_renameat(int from_dir, const char *from, int to_dir, const char *to, unsigned flags,
		  int64_t deadline)
{
	struct disk_op op = {DISK_RENAME, from_dir, flags, from, .to_dir = to_dir, .to_path = to};

	return to ? change_name(op, deadline) : -EFAULT;
}

int weft_rename(const char *from, const char *to, int64_t deadline)
{
	return weft_renameat(AT_FDCWD, from, AT_FDCWD, to, 0, deadline);
}

int weft_unlinkat(int dir, const char *path, int flags, int64_t deadline)
{
	struct disk_op op = {.kind = DISK_UNLINK, .fd = dir, .flags = flags, .path = path};

	return change_name(op, deadline);
}

int weft_unlink(const char *path, int64_t deadline)
{
	return weft_unlinkat(AT_FDCWD, path, 0, deadline);
}

int weft_mkdirat(int dir, const char *path, mode_t mode, int64_t deadline)
{
	struct disk_op op = {.kind = DISK_MKDIR, .fd = dir, .path = path, .mode = mode};

	return change_name(op, deadline);
}

int weft_mkdir(const char *path, mode_t mode, int64_t deadline)
{
	return weft_mkdirat(AT_FDCWD, path, mode, deadline);
}
