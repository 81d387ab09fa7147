/* File operations, and the two ways to perform one: a plain system call, or a ring. */
#pragma once

#include <liburing.h>
#include <linux/openat2.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/uio.h>

/* The offset that stands for the file's own position. */
#define OWN_POSITION (-1)

enum disk_op_kind {
	DISK_READ,
	DISK_WRITE,
	DISK_SYNC,
	DISK_DATASYNC,
	DISK_OPEN,
	DISK_STAT,
	DISK_RENAME,
	DISK_UNLINK,
	DISK_MKDIR,
};

struct disk_op {
	enum disk_op_kind kind;
	int fd;    /* the file, or the directory that path starts from */
	int flags; /* RWF_, AT_ or RENAME_ flags, as the kind takes */
	const char *path;
	union {
		struct {
			const struct iovec *iov;
			int count;
			int64_t offset;
		};
		struct {
			int to_dir;
			const char *to_path;
		};
		struct open_how *how;
		struct statx *info;
		mode_t mode;
	};
};

/* Performs op on this thread, which may block. Returns its result or -errno. */
ssize_t wf_disk_perform(const struct disk_op *op);

/* The most operations that a ring may hold at once; more than a fast device can use. */
#define DISK_RING_DEPTH 1024

/* Only the thread that opened a ring may use it, but for wf_disk_ring_wake(). */
struct disk_ring {
	struct io_uring uring;
	int wake_fd;
	bool listening; /* the ring is polling wake_fd */
};

struct disk_completion {
	void *tag;
	int result;
};

/* Returns 0 or -errno. */
int wf_disk_ring_open(struct disk_ring *ring);
/* No operation may be in flight. */
void wf_disk_ring_close(struct disk_ring *ring);

/* How many operations and cancels can be added before the next wf_disk_ring_turn(). */
unsigned wf_disk_ring_room(const struct disk_ring *ring);
/* What op points to must last until its completion, which carries tag. */
void wf_disk_ring_add(struct disk_ring *ring, const struct disk_op *op, void *tag);
/* Asks the kernel to give up an operation. It completes all the same, perhaps with success. */
void wf_disk_ring_cancel(struct disk_ring *ring, void *tag);

/*
 * Submits what was added and, if asked to, sleeps until a completion or a wake. Returns how many
 * completions it put in done.
 */
unsigned wf_disk_ring_turn(struct disk_ring *ring, bool sleep, struct disk_completion *done,
			   unsigned capacity);

/* Ends the present sleep, or the next. Any thread. */
void wf_disk_ring_wake(const struct disk_ring *ring);
