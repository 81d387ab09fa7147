/* Reading and writing any kind of descriptor, within a call that has been begun. */
#pragma once

#include <signal.h>
#include <sys/uio.h>

#include "runtime/io/call.h"

static inline struct io_call wf_read_call(int fd, int64_t deadline)
{
	return (struct io_call){
		.fd = fd, .direction = READING, .reason = "io read", .deadline = deadline};
}

static inline struct io_call wf_write_call(int fd, int64_t deadline)
{
	return (struct io_call){
		.fd = fd, .direction = WRITING, .reason = "io write", .deadline = deadline};
}

/* As weft_readv() and weft_writev(). The second adds to *written. */
ssize_t wf_read_some(struct io_call *call, const struct iovec *iov, int count);
int wf_write_all(struct io_call *call, const struct iovec *iov, int count, size_t *written);

/* TCP reports a reset to the first write as ECONNRESET and to later ones as EPIPE. */
static inline int wf_write_error(ssize_t error)
{
	return error == -ECONNRESET ? -EPIPE : (int)error;
}

/* One attempt on a pipe, a terminal or a device, as by readv(2) or writev(2). */
ssize_t wf_device_attempt(struct io_call *call, const struct iovec *iov, int count);

/* Whether fd has O_NONBLOCK, which another process may change unless weft set it. */
bool wf_is_nonblocking(const struct io_call *call);

/* Whether poll(2) finds the call's direction ready, or at an end. */
bool wf_is_ready(const struct io_call *call);

/* Keeps a write from raising SIGPIPE. The task must not park in between. */
struct sigpipe_guard {
	bool was_blocked;
	bool was_pending;
};

struct sigpipe_guard wf_sigpipe_block(void);
void wf_sigpipe_unblock(struct sigpipe_guard guard, bool may_have_been_raised);

static inline size_t wf_iov_length(const struct iovec *iov, int count)
{
	size_t length = 0;

	for (int index = 0; index < count; index++)
		length += iov[index].iov_len;
	return length;
}

/* A system call's result as a count or -errno. */
static inline ssize_t wf_count_or_errno(ssize_t result)
{
	return result < 0 ? -errno : result;
}
