#include "syscall/net/transfer.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <weft/io.h>

#include "syscall/file/file.h"

static ssize_t socket_attempt(struct io_call *call, const struct iovec *iov, int count,
			      size_t length)
{
	bool reading = call->direction == READING;
	struct socket_request request = {.fd = call->fd, .length = length};

	if (likely(count == 1)) {
		request.op = reading ? SOCKET_RECV : SOCKET_SEND;
		request.data = iov->iov_base;
		return wf_call_request(call, &request);
	}

	struct msghdr message = {.msg_iov = (struct iovec *)iov, .msg_iovlen = count};

	request.op = reading ? SOCKET_RECVMSG : SOCKET_SENDMSG;
	request.data = &message;
	return wf_call_request(call, &request);
}

static ssize_t file_attempt(struct io_call *call, const struct iovec *iov, int count)
{
	wf_call_step_out(call);

	ssize_t result = call->direction == READING
				 ? wf_file_read(call->fd, iov, count, call->deadline)
				 : wf_file_write(call->fd, iov, count, call->deadline);

	wf_call_step_in(call);
	return result;
}

static ssize_t attempt(struct io_call *call, const struct iovec *iov, int count, size_t length)
{
	if (likely(wf_is_socket(call->traits)))
		return socket_attempt(call, iov, count, length);
	if (call->traits.kind == FD_FILE)
		return file_attempt(call, iov, count);
	return wf_device_attempt(call, iov, count);
}

/* Reads what weft_copy() put back, or returns 0 if another reader was first. */
static SLOW_PATH size_t read_unread(struct io_call *call, const struct iovec *iov, int count)
{
	struct unread *unread = wf_descriptor_take_unread(call->entry);
	size_t total = 0;

	if (!unread)
		return 0;
	for (int index = 0; index < count && unread->start < unread->end; index++) {
		size_t length = LESSER(iov[index].iov_len, unread->end - unread->start);

		if (length)
			memcpy(iov[index].iov_base, unread->bytes + unread->start, length);
		unread->start += length;
		total += length;
	}
	if (unread->start < unread->end) {
		wf_descriptor_put_unread(call->m, call->entry, unread);
	} else {
		wf_call_step_out(call);
		free(unread);
		wf_call_step_in(call);
	}
	return total;
}

static ssize_t read_once(struct io_call *call, const struct iovec *iov, int count, size_t length)
{
	ssize_t result = unlikely(call->has_unread) ? (ssize_t)read_unread(call, iov, count) : 0;

	if (result)
		return result;
	result = attempt(call, iov, count, length);
	call->drained = call->traits.kind == FD_TCP && result > 0 && (size_t)result < length;
	return result;
}

ssize_t wf_read_some(struct io_call *call, const struct iovec *iov, int count)
{
	for (; count && !iov->iov_len; count--)
		iov++;
	if (unlikely(!count))
		return 0;
	count = LESSER(count, IOV_MAX);

	size_t length = wf_iov_length(iov, count);

	/*
	 * A short read emptied the socket, so asking again before the next edge is all but futile.
	 * That edge may be waiting to be collected, though, so a read never times out unasked.
	 */
	if (call->known_dry && !call->has_unread) {
		int error = wf_call_wait(call);

		if (unlikely(error == -ETIMEDOUT)) {
			ssize_t result = read_once(call, iov, count, length);

			return result == -EAGAIN ? error : result;
		}
		if (unlikely(error))
			return error;
	}

	ssize_t result;

	while ((result = read_once(call, iov, count, length)) == -EAGAIN &&
	       !(result = wf_call_wait(call)))
		;
	return result;
}

static ssize_t write_once(struct io_call *call, const struct iovec *iov, int count)
{
	size_t length = wf_iov_length(iov, count);
	ssize_t result;

	while ((result = attempt(call, iov, count, length)) == -EAGAIN &&
	       !(result = wf_call_wait(call)))
		;
	return result;
}

/* Writes whole buffers from *iov on, or what is left of the first after done bytes. */
static ssize_t write_rest(struct io_call *call, const struct iovec *iov, int count, size_t done)
{
	if (likely(!done))
		return write_once(call, iov, LESSER(count, IOV_MAX));

	struct iovec rest = {(char *)iov->iov_base + done, iov->iov_len - done};

	return write_once(call, &rest, 1);
}

int wf_write_all(struct io_call *call, const struct iovec *iov, int count, size_t *written)
{
	ssize_t result;

	/* A message goes whole or not at all, and may be empty. */
	if (unlikely(call->traits.kind == FD_MESSAGES)) {
		result = write_once(call, iov, count);
		*written += GREATER(result, 0);
		return wf_write_error(LESSER(result, 0));
	}
	for (size_t done = 0;; done += result) {
		for (; count && done >= iov->iov_len; count--)
			done -= iov++->iov_len;
		if (!count)
			return 0;
		result = write_rest(call, iov, count, done);
		if (unlikely(result <= 0))
			return result ? wf_write_error(result) : -EIO;
		*written += result;
	}
}

ssize_t weft_readv(int fd, const struct iovec *iov, int count, int64_t deadline)
{
	struct io_call call = wf_read_call(fd, deadline);
	ssize_t result = count < 0 ? -EINVAL : wf_call_begin(&call);

	if (unlikely(result))
		return result;
	result = wf_read_some(&call, iov, count);
	wf_call_end(&call);
	return result;
}

ssize_t weft_read(int fd, void *buf, size_t len, int64_t deadline)
{
	return weft_readv(fd, &(struct iovec){buf, len}, 1, deadline);
}

int weft_writev(int fd, const struct iovec *iov, int count, size_t *written, int64_t deadline)
{
	struct io_call call = wf_write_call(fd, deadline);
	size_t total = 0;
	int error = count < 0 ? -EINVAL : wf_call_begin(&call);

	if (likely(!error)) {
		error = wf_write_all(&call, iov, count, &total);
		wf_call_end(&call);
	}
	if (written)
		*written = total;
	return error;
}

int weft_write(int fd, const void *buf, size_t len, size_t *written, int64_t deadline)
{
	return weft_writev(fd, &(struct iovec){(void *)buf, len}, 1, written, deadline);
}
