/*
 * Opening files.
 *
 * open(2) can wait for another party without end: for the other side of a FIFO, or for the holder
 * of a lease. A thread in that wait has no deadline, and a ring skips the wait in some cases and
 * not in others. So every open is made with O_NONBLOCK, the waiting is done here, and the flag is
 * taken off afterwards.
 */
#include <unistd.h>
#include <weft/file.h>
#include <weft/io.h>

#include "runtime/disk/disk.h"
#include "runtime/io/descriptor.h"
#include "runtime/io/retry.h"

#define PATH_ONLY_FLAGS (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
#define PERMISSION_BITS 07777

static bool creates(int flags)
{
	return flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
}

/* openat2(2) refuses the flags and the mode that open(2) ignores. */
static struct open_how how_for(int flags, mode_t mode, uint64_t resolve)
{
	flags |= O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
	if (flags & O_PATH)
		flags &= PATH_ONLY_FLAGS;
	return (struct open_how){(unsigned)flags, creates(flags) ? mode & PERMISSION_BITS : 0,
				 resolve};
}

static int open_once(int dir, const char *path, struct open_how how, int64_t deadline)
{
	struct disk_op op = {.kind = DISK_OPEN, .fd = dir, .path = path, .how = &how};

	if (!creates((int)how.flags) && !(how.flags & O_TRUNC)) {
		how.resolve |= RESOLVE_CACHED;

		int fd = (int)wf_disk_run_hopefully(&op, deadline);

		/* The path is not cached, or openat2(2) is forbidden or dislikes a flag. */
		if (fd != -EAGAIN && fd != -ENOSYS && fd != -EPERM && fd != -EINVAL)
			return fd;
		how.resolve &= ~RESOLVE_CACHED;
	}
	return (int)wf_disk_run(&op, deadline);
}

/* Whether open(2) without O_NONBLOCK would have waited where this one failed with error. */
static bool would_wait(int error, int dir, const char *path)
{
	struct stat info;

	return error == -EAGAIN ||
	       (error == -ENXIO && !weft_statat(dir, path, &info, 0, WEFT_FOREVER) &&
		S_ISFIFO(info.st_mode));
}

/*
 * Until a writer comes, a read would report the end of the stream. No event marks its coming, but
 * tee(2) consumes nothing, and returns 0 only for an empty FIFO without writers. POLLHUP tells of
 * one that has come and gone.
 */
static int await_writer(int fifo, int64_t deadline)
{
	struct pollfd hangup = {.fd = fifo};
	int64_t pause_ns = 0;
	int scratch[2], error = 0;

	if (pipe2(scratch, O_CLOEXEC))
		return -errno;
	while (!error && !tee(fifo, scratch[1], 1, SPLICE_F_NONBLOCK) && poll(&hangup, 1, 0) <= 0)
		error = wf_retry_pause(&pause_ns, deadline);
	close(scratch[0]);
	close(scratch[1]);
	return error;
}

static int make_blocking(int fd, int flags, int64_t deadline)
{
	if ((flags & O_ACCMODE) == O_RDONLY && fcntl(fd, F_GETPIPE_SZ) > 0) {
		int error = await_writer(fd, deadline);

		if (error)
			return error;
	}
	return fcntl(fd, F_SETFL, flags & ~O_ASYNC) ? -errno : 0;
}

static int open_file(int dir, const char *path, int flags, struct open_how how, int64_t deadline)
{
	bool patient = !(flags & (O_NONBLOCK | O_PATH));
	int error = path ? wf_io_refusal() : -EFAULT, fd = -1;
	int64_t pause_ns = 0;

	while (!error && (fd = open_once(dir, path, how, deadline)) < 0)
		error = patient && would_wait(fd, dir, path) ? wf_retry_pause(&pause_ns, deadline)
							     : fd;
	if (error)
		return error;
	wf_fd_reset(fd);
	error = patient ? make_blocking(fd, flags, deadline) : 0;
	if (error)
		close(fd);
	return error ? error : fd;
}

int weft_openat(int dir, const char *path, int flags, mode_t mode, int64_t deadline)
{
	return open_file(dir, path, flags, how_for(flags, mode, 0), deadline);
}

int weft_open(const char *path, int flags, mode_t mode, int64_t deadline)
{
	return weft_openat(AT_FDCWD, path, flags, mode, deadline);
}

int weft_open_beneath(int dir, const char *path, int flags, mode_t mode, int64_t deadline)
{
	struct open_how how = how_for(flags, mode, RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS);

	return open_file(dir, path, flags, how, deadline);
}
