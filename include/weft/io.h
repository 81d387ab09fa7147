/*
 * Reading, writing and closing descriptors.
 *
 * These calls take any socket, pipe, terminal or file, whoever opened it, and leave its flags
 * alone. weft remembers what kind of thing a descriptor is, so end its use with weft_close(), or
 * with weft_fd_forget() to keep it open. None of them raises SIGPIPE. All fail with -EBADF if the
 * descriptor is not open or is closed meanwhile, with -EPERM outside a task, and with -ETIMEDOUT or
 * -ECANCELED, in which case no byte is lost and the kernel has let go of the buffer.
 */
#ifndef WEFT_IO_H
#define WEFT_IO_H

#include <poll.h>
#include <sys/uio.h>
#include <weft/base.h>

WEFT_BEGIN_DECLS

/**
 * Reads up to len bytes, parking until there is at least one. Tasks only. Returns the count, 0 at
 * the end of the stream, or -errno.
 */
WEFT_API ssize_t weft_read(int fd, void *buf, size_t len, int64_t deadline);

/** As weft_read(), into count buffers in turn. Fails with -EINVAL if count is negative. */
WEFT_API ssize_t weft_readv(int fd, const struct iovec *iov, int count, int64_t deadline);

/**
 * Writes all len bytes, parking while there is no room. Writes by several tasks to one descriptor
 * do not interleave. Tasks only. Returns 0 or -errno, such as -EPIPE once the reader has gone.
 * Either way *written receives the number of bytes that were sent.
 */
WEFT_API int weft_write(int fd, const void *buf, size_t len, size_t *written, int64_t deadline);

/**
 * As weft_write(), from count buffers in turn; count may exceed IOV_MAX. The array is not changed.
 * Fails with -EINVAL if count is negative.
 */
WEFT_API int weft_writev(int fd, const struct iovec *iov, int count, size_t *written,
			 int64_t deadline);

/**
 * Closes a descriptor. Tasks that wait on it fail with -EBADF, and the caller parks until every
 * call on it has returned, so none can meet a recycled number. Works in a cancelled task, and on a
 * plain thread. Returns 0, -EBADF, or an error from close(2), after which it is closed all the
 * same.
 */
WEFT_API int weft_close(int fd);

/**
 * As weft_close(), but leaves the descriptor open, for other code to use or close. That code does
 * not see bytes that weft_copy() put back. Any thread; may park. Returns 0 or -EBADF.
 */
WEFT_API int weft_fd_forget(int fd);

/**
 * Parks until a descriptor is ready for any of poll_events (POLLIN, POLLOUT, POLLPRI, POLLRDHUP).
 * Like poll(2) it reports the present state, and it remembers nothing of the descriptor, so it
 * suits one that a library owns and will close. Tasks only. Returns the events that are ready,
 * which is a positive number and may include POLLERR and POLLHUP; -EINVAL for other events; or
 * -errno.
 */
WEFT_API int weft_wait_fd(int fd, int poll_events, int64_t deadline);

/**
 * Writes len bytes of file, from offset on, to a socket or pipe without copying them through the
 * process. The file's position is not changed. Tasks only; parks, and holds a thread while it waits
 * for the disk. Returns 0, -ENODATA if the file ends first, or -errno. Either way *sent receives
 * the number of bytes that were sent.
 */
WEFT_API int weft_sendfile(int fd, int file, int64_t offset, size_t len, size_t *sent,
			   int64_t deadline);

/**
 * Copies from one descriptor to another until the end of the stream, or until limit bytes have been
 * copied (SIZE_MAX for no limit). Bulk traffic between weft's own sockets stays in the kernel.
 * Bytes that were taken from the source but not delivered are put back, so after a failure the next
 * weft_copy() or weft_read() carries on where this one stopped.
 *
 * Tasks only; parks. Returns 0 or -errno. Either way *copied receives the number of bytes copied.
 */
WEFT_API int weft_copy(int to, int from, size_t limit, size_t *copied, int64_t deadline);

WEFT_END_DECLS

#endif
