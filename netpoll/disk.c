#include "netpoll/disk.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <weft/base.h>

#include "base/report.h"
#include "netpoll/events.h"

/*
 * The device sees nothing of a submission until the kernel has prepared all of it, and may be idle
 * meanwhile. So a long queue goes in short runs.
 */
#define SUBMISSION_ENTRIES 8
/* Room for every operation, a cancel of each, and wakes. */
#define COMPLETION_ENTRIES (4 * DISK_RING_DEPTH)
/* Syncs, renames and the like each hold a kernel thread while they wait. The rest queue. */
#define MAX_KERNEL_WORKERS 32

/* Tags of the ring's own requests, which no object has for its address. */
enum {
	TAG_CANCEL = 1,
	TAG_WAKE
};

/*
 * These bypass the C library, whose wrappers are cancellation points: two atomic operations each,
 * on the path of a cached read.
 */
static long transfer(long number, const struct disk_op *op)
{
	long result = syscall(number, op->fd, op->iov, op->count, op->offset, 0L, op->flags);

	if (result >= 0 || errno != ENOSYS)
		return result;
	/* qemu-user lacks these calls. The wrappers use older ones, and refuse any flag. */
	return (number == SYS_preadv2 ? preadv2 : pwritev2)(op->fd, op->iov, op->count, op->offset,
							    op->flags);
}

static long call(const struct disk_op *op)
{
	switch (op->kind) {
	case DISK_READ:
		return transfer(SYS_preadv2, op);
	case DISK_WRITE:
		return transfer(SYS_pwritev2, op);
	case DISK_SYNC:
		return fsync(op->fd);
	case DISK_DATASYNC:
		return fdatasync(op->fd);
	case DISK_OPEN:
		if (op->how->resolve)
			return syscall(SYS_openat2, op->fd, op->path, op->how, sizeof *op->how);
		return openat(op->fd, op->path, (int)op->how->flags, (mode_t)op->how->mode);
	case DISK_STAT:
		return statx(op->fd, op->path, op->flags, STATX_BASIC_STATS, op->info);
	case DISK_RENAME:
		return renameat2(op->fd, op->path, op->to_dir, op->to_path, op->flags);
	case DISK_UNLINK:
		return unlinkat(op->fd, op->path, op->flags);
	case DISK_MKDIR:
		return mkdirat(op->fd, op->path, op->mode);
	}
	__builtin_unreachable();
}

ssize_t wf_disk_perform(const struct disk_op *op)
{
	long result;

	while ((result = call(op)) < 0 && errno == EINTR)
		;
	return result < 0 ? -errno : result;
}

static void prepare_transfer(struct io_uring_sqe *sqe, const struct disk_op *op, int single,
			     int vectored)
{
	if (op->count == 1 && op->iov->iov_len <= INT32_MAX)
		io_uring_prep_rw(single, sqe, op->fd, op->iov->iov_base, (unsigned)op->iov->iov_len,
				 op->offset);
	else
		io_uring_prep_rw(vectored, sqe, op->fd, op->iov, op->count, op->offset);
}

void wf_disk_ring_add(struct disk_ring *ring, const struct disk_op *op, void *tag)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(&ring->uring);

	switch (op->kind) {
	case DISK_READ:
		prepare_transfer(sqe, op, IORING_OP_READ, IORING_OP_READV);
		break;
	case DISK_WRITE:
		prepare_transfer(sqe, op, IORING_OP_WRITE, IORING_OP_WRITEV);
		break;
	case DISK_SYNC:
		io_uring_prep_fsync(sqe, op->fd, 0);
		break;
	case DISK_DATASYNC:
		io_uring_prep_fsync(sqe, op->fd, IORING_FSYNC_DATASYNC);
		break;
	case DISK_OPEN:
		if (op->how->resolve)
			io_uring_prep_openat2(sqe, op->fd, op->path, op->how);
		else
			io_uring_prep_openat(sqe, op->fd, op->path, (int)op->how->flags,
					     (mode_t)op->how->mode);
		break;
	case DISK_STAT:
		io_uring_prep_statx(sqe, op->fd, op->path, op->flags, STATX_BASIC_STATS, op->info);
		break;
	case DISK_RENAME:
		io_uring_prep_renameat(sqe, op->fd, op->path, op->to_dir, op->to_path, op->flags);
		break;
	case DISK_UNLINK:
		io_uring_prep_unlinkat(sqe, op->fd, op->path, op->flags);
		break;
	case DISK_MKDIR:
		io_uring_prep_mkdirat(sqe, op->fd, op->path, op->mode);
		break;
	}
	io_uring_sqe_set_data(sqe, tag);
}

/*
 * A tag needs no generation. The cancel is in the queue before the operation's completion is handed
 * out, so it reaches the kernel ahead of any later operation with the same tag.
 */
void wf_disk_ring_cancel(struct disk_ring *ring, void *tag)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(&ring->uring);

	io_uring_prep_cancel(sqe, tag, 0);
	io_uring_sqe_set_data64(sqe, TAG_CANCEL);
}

int wf_disk_ring_open(struct disk_ring *ring)
{
	struct io_uring_params params = {
		.flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN |
			 IORING_SETUP_SUBMIT_ALL | IORING_SETUP_CQSIZE,
		.cq_entries = COMPLETION_ENTRIES,
	};
	unsigned workers[2] = {MAX_KERNEL_WORKERS, MAX_KERNEL_WORKERS};

	*ring = (struct disk_ring){.wake_fd = wf_eventfd()};
	if (ring->wake_fd < 0)
		return -errno;

	int error = io_uring_queue_init_params(SUBMISSION_ENTRIES, &ring->uring, &params);

	if (error) {
		close(ring->wake_fd);
		return error;
	}
	error = io_uring_ring_dontfork(&ring->uring);
	if (!error)
		error = io_uring_register_iowq_max_workers(&ring->uring, workers);
	if (error)
		wf_disk_ring_close(ring);
	return error;
}

void wf_disk_ring_close(struct disk_ring *ring)
{
	io_uring_queue_exit(&ring->uring);
	close(ring->wake_fd);
}

/* One entry is kept back for listen_for_wakes(). */
unsigned wf_disk_ring_room(const struct disk_ring *ring)
{
	unsigned space = io_uring_sq_space_left(&ring->uring);

	return space ? space - 1 : 0;
}

/* Each write to the eventfd fires the poll anew, so its count is never read. */
static void listen_for_wakes(struct disk_ring *ring)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(&ring->uring);

	io_uring_prep_poll_multishot(sqe, ring->wake_fd, POLLIN);
	io_uring_sqe_set_data64(sqe, TAG_WAKE);
	ring->listening = true;
}

static void enter(struct disk_ring *ring, bool sleep)
{
	int result = sleep ? io_uring_submit_and_wait(&ring->uring, 1)
			   : io_uring_submit_and_get_events(&ring->uring);

	/* The kernel is short of memory or of room; what it did not take stays queued. */
	if (result == -EAGAIN || result == -ENOMEM || result == -EBUSY)
		sched_yield();
	else if (result < 0 && result != -EINTR)
		wf_fatal("the ring for files failed with error %d; was its descriptor closed?",
			 -result);
}

unsigned wf_disk_ring_turn(struct disk_ring *ring, bool sleep, struct disk_completion *done,
			   unsigned capacity)
{
	const struct io_uring_cqe *cqe;
	unsigned head, seen = 0, count = 0;

	if (!ring->listening && io_uring_sq_space_left(&ring->uring))
		listen_for_wakes(ring);
	enter(ring, sleep && ring->listening);
	io_uring_for_each_cqe(&ring->uring, head, cqe)
	{
		if (count == capacity)
			break;
		seen++;
		if (cqe->user_data == TAG_WAKE)
			ring->listening = cqe->flags & IORING_CQE_F_MORE;
		else if (cqe->user_data != TAG_CANCEL)
			done[count++] =
				(struct disk_completion){io_uring_cqe_get_data(cqe), cqe->res};
	}
	io_uring_cq_advance(&ring->uring, seen);
	return count;
}

void wf_disk_ring_wake(const struct disk_ring *ring)
{
	uint64_t one = 1;

	syscall(SYS_write, ring->wake_fd, &one, sizeof one);
}
