/*
 * Reading, writing and syncing files.
 *
 * The page cache is asked on the task's own thread, outside the runtime, and only real waits for a
 * device go to the disk thread. Buffered writes seldom wait, and few file systems can say whether
 * one would, so they are made hopefully; so are reads where RWF_NOWAIT is refused, as on tmpfs.
 *
 * A file's own position can be shared with other processes. The kernel keeps it straight for plain
 * calls and not for a ring, so the call that moves it is always a plain one.
 */
#include <limits.h>
#include <unistd.h>
#include <weft/file.h>

#include "runtime/disk/disk.h"
#include "runtime/io/hold.h"
#include "runtime/io/table.h"
#include "syscall/file/file.h"

/* Kept in a descriptor's entry. They only choose the route, so stale ones cost time alone. */
enum file_traits {
	FILE_KNOWN = 0x1,
	FILE_UNCACHED = 0x2,    /* O_DIRECT, or a device: every transfer may wait */
	FILE_WRITES_WAIT = 0x4, /* O_SYNC or O_DSYNC */
	FILE_NO_NOWAIT = 0x8,
};

/* How far a transfer has got through the caller's buffers. */
struct cursor {
	const struct iovec *iov;
	int count;
	size_t skip; /* of the first */
	size_t total;
};

static void remember_traits(int fd, int traits)
{
	POKE(wf_table_find(fd)->file_traits, (uint8_t)traits);
}

SLOW_PATH static int learn_traits(int fd)
{
	struct fd_traits general;
	int error = wf_fd_classify(fd, &general), flags = fcntl(fd, F_GETFL), traits = FILE_KNOWN;

	if (error)
		return error;
	/* A ring would ignore the offset. */
	if (general.kind != FD_FILE && (general.kind != FD_DEVICE || lseek(fd, 0, SEEK_CUR) < 0))
		return -ESPIPE;
	if (flags & O_DIRECT || general.kind == FD_DEVICE)
		traits |= FILE_UNCACHED;
	if (flags & O_DSYNC)
		traits |= FILE_WRITES_WAIT;
	remember_traits(fd, traits);
	return traits;
}

/* Returns the traits of a descriptor that the caller holds, or -errno. */
static int traits_of(int fd)
{
	int traits = PEEK(wf_table_find(fd)->file_traits);

	return likely(traits) ? traits : learn_traits(fd);
}

/* Returns a count, -EAGAIN if nothing is cached, or -EOPNOTSUPP if the kernel cannot tell. */
static ssize_t read_cached(struct disk_op *op, int traits)
{
	if (traits & FILE_NO_NOWAIT)
		return -EOPNOTSUPP;
	op->flags = RWF_NOWAIT;

	ssize_t result = wf_disk_perform(op);

	op->flags = 0;
	if (result == -EOPNOTSUPP)
		remember_traits(op->fd, traits | FILE_NO_NOWAIT);
	return result;
}

/* Waits for the disk through the ring, so that the call which moves the position need not. */
static ssize_t prefetch_and_read(struct disk_op *op, int64_t deadline)
{
	struct disk_op ahead = *op;

	ahead.offset = lseek(op->fd, 0, SEEK_CUR);

	ssize_t result = ahead.offset < 0 ? 0 : wf_disk_run(&ahead, deadline);

	return result < 0 ? result : wf_disk_run_here(op);
}

static ssize_t transfer_once(struct disk_op *op, int traits, int64_t deadline)
{
	bool positioned = op->offset != OWN_POSITION;
	bool waits = traits & (FILE_UNCACHED | (op->kind == DISK_WRITE ? FILE_WRITES_WAIT : 0));

	if (op->kind == DISK_READ && !waits) {
		ssize_t result = read_cached(op, traits);

		if (likely(result != -EAGAIN && result != -EOPNOTSUPP))
			return result;
		waits = result == -EAGAIN;
		if (waits && !positioned)
			return prefetch_and_read(op, deadline);
	}
	if (!positioned)
		return wf_disk_run_here(op);
	return waits ? wf_disk_run(op, deadline) : wf_disk_run_hopefully(op, deadline);
}

static void advance(struct cursor *cursor, size_t bytes)
{
	cursor->total += bytes;
	for (cursor->skip += bytes; cursor->count && cursor->skip >= cursor->iov->iov_len;
	     cursor->iov++, cursor->count--)
		cursor->skip -= cursor->iov->iov_len;
}

/*
 * Whether a read that stopped short has met the end. RWF_NOWAIT also stops where the cache does,
 * and the kernel's own files give a page at a time; but O_DIRECT could not go on from an odd
 * offset.
 */
static bool met_end(const struct disk_op *op, int traits, const struct cursor *cursor)
{
	enum {
		SMALLEST_SECTOR = 512
	};

	if (traits & FILE_UNCACHED)
		return cursor->total % SMALLEST_SECTOR;
	/* Such a file may be a stream, in which another read would wait for news. */
	return op->offset == OWN_POSITION && traits_of(op->fd) & FILE_NO_NOWAIT;
}

/* Goes on until the buffers are done or the file ends. Returns 0 or -errno. */
static int transfer_all(enum disk_op_kind kind, int fd, struct cursor *cursor, int64_t offset,
			int64_t deadline)
{
	int traits = traits_of(fd);

	if (traits < 0)
		return traits;
	for (advance(cursor, 0); cursor->count;) {
		struct disk_op op = {.kind = kind, .fd = fd, .iov = cursor->iov, .offset = offset};
		struct iovec rest;

		op.count = LESSER(cursor->count, IOV_MAX);
		if (offset != OWN_POSITION)
			op.offset += (int64_t)cursor->total;
		if (cursor->skip) {
			rest = (struct iovec){(char *)op.iov->iov_base + cursor->skip,
					      op.iov->iov_len - cursor->skip};
			op.iov = &rest;
			op.count = 1;
		}

		ssize_t result = transfer_once(&op, traits, deadline);

		if (result <= 0)
			return result || kind == DISK_READ ? (int)result : -ENOSPC;
		advance(cursor, result);
		if (cursor->count && kind == DISK_READ && met_end(&op, traits, cursor))
			break;
	}
	return 0;
}

static ssize_t transfer_at_own_position(enum disk_op_kind kind, int fd, const struct iovec *iov,
					int count, int64_t deadline)
{
	struct cursor cursor = {.iov = iov, .count = count};
	int error = transfer_all(kind, fd, &cursor, OWN_POSITION, deadline);

	/* The position has moved, so these bytes count. The next call meets the error again. */
	return cursor.total ? (ssize_t)cursor.total : error;
}

ssize_t wf_file_read(int fd, const struct iovec *iov, int count, int64_t deadline)
{
	return transfer_at_own_position(DISK_READ, fd, iov, count, deadline);
}

ssize_t wf_file_write(int fd, const struct iovec *iov, int count, int64_t deadline)
{
	return transfer_at_own_position(DISK_WRITE, fd, iov, count, deadline);
}

/* A request names a number, so weft_close() has to wait for it. */
static int transfer_at(enum disk_op_kind kind, int fd, struct cursor *cursor, int64_t offset,
		       int64_t deadline)
{
	struct hold hold;
	int error = offset < 0 || cursor->count < 0 ? -EINVAL : wf_hold(&hold, fd);

	if (error)
		return error;
	error = transfer_all(kind, fd, cursor, offset, deadline);
	wf_hold_release(&hold);
	wf_disk_spend();
	return error;
}

ssize_t weft_preadv(int fd, const struct iovec *iov, int count, int64_t offset, int64_t deadline)
{
	struct cursor cursor = {.iov = iov, .count = count};
	int error = transfer_at(DISK_READ, fd, &cursor, offset, deadline);

	return error ? error : (ssize_t)cursor.total;
}

ssize_t weft_pread(int fd, void *buf, size_t len, int64_t offset, int64_t deadline)
{
	return weft_preadv(fd, &(struct iovec){buf, len}, 1, offset, deadline);
}

int weft_pwritev(int fd, const struct iovec *iov, int count, int64_t offset, size_t *written,
		 int64_t deadline)
{
	struct cursor cursor = {.iov = iov, .count = count};
	int error = transfer_at(DISK_WRITE, fd, &cursor, offset, deadline);

	if (written)
		*written = cursor.total;
	return error;
}

int weft_pwrite(int fd, const void *buf, size_t len, int64_t offset, size_t *written,
		int64_t deadline)
{
	return weft_pwritev(fd, &(struct iovec){(void *)buf, len}, 1, offset, written, deadline);
}

static int sync_file(enum disk_op_kind kind, int fd, int64_t deadline)
{
	struct hold hold;
	int error = wf_hold(&hold, fd);

	if (error)
		return error;
	error = (int)wf_disk_run(&(struct disk_op){.kind = kind, .fd = fd}, deadline);
	wf_hold_release(&hold);
	return error;
}

int weft_fsync(int fd, int64_t deadline)
{
	return sync_file(DISK_SYNC, fd, deadline);
}

int weft_fdatasync(int fd, int64_t deadline)
{
	return sync_file(DISK_DATASYNC, fd, deadline);
}
