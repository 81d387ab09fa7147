/* Datagrams with addresses, and messages that carry descriptors. */
#include <string.h>
#include <unistd.h>

#include "runtime/io/retry.h"
#include "syscall/net/address.h"
#include "syscall/net/socket.h"
#include "syscall/net/transfer.h"

/* Room for the most descriptors, and for the credentials that SO_PASSCRED adds. */
struct control {
	alignas(struct cmsghdr) char bytes[CMSG_SPACE(WEFT_MAX_FDS * sizeof(int)) +
					   CMSG_SPACE(sizeof(struct ucred))];
};

/*
 * Messages join no batch. One task serves all the peers of a datagram socket, and it would get one
 * message for each round of its P's queue, so the socket would overflow.
 */
struct datagram {
	void *buf;
	size_t len;
	weft_address sender;
};

static ssize_t receive_datagram(struct io_call *call, void *argument)
{
	struct datagram *datagram = argument;
	weft_address *sender = &datagram->sender;

	sender->length = sizeof sender->storage;
	return wf_count_or_errno(recvfrom(call->fd, datagram->buf, datagram->len,
					  MSG_TRUNC | MSG_DONTWAIT,
					  (struct sockaddr *)&sender->storage, &sender->length));
}

/* The kernel takes longer over sendmsg(), so that is only for descriptors. */
static ssize_t send_attempt(struct io_call *call, void *argument)
{
	const struct msghdr *message = argument;
	const struct iovec *iov = message->msg_iov;
	int flags = MSG_DONTWAIT | MSG_NOSIGNAL;

	return wf_count_or_errno(message->msg_control
					 ? sendmsg(call->fd, message, flags)
					 : sendto(call->fd, iov->iov_base, iov->iov_len, flags,
						  message->msg_name, message->msg_namelen));
}

ssize_t weft_recv_from(int fd, void *buf, size_t len, weft_address *from, int64_t deadline)
{
	struct io_call call = wf_read_call(fd, deadline);
	struct datagram datagram = {.buf = buf, .len = len};
	ssize_t result = wf_call_begin(&call);

	if (result)
		return result;
	/* To TCP, MSG_TRUNC means to throw the bytes away. */
	if (call.traits.kind == FD_MESSAGES)
		result = wf_call_retry(&call, receive_datagram, &datagram);
	else
		result = wf_is_socket(call.traits) ? -EPROTOTYPE : -ENOTSOCK;
	wf_call_end(&call);
	if (result >= 0 && from)
		*from = datagram.sender;
	return result;
}

/* Sends one message. With only_try, returns -EAGAIN in place of waiting for room. */
static ssize_t send_message(struct io_call *call, struct msghdr *message, bool only_try)
{
	ssize_t result = wf_call_begin(call);

	if (result)
		return result;
	/* Only bytes that carry descriptors may go to a stream, where a send can be partial. */
	if (!message->msg_control && wf_is_socket(call->traits) && call->traits.kind != FD_MESSAGES)
		result = -EPROTOTYPE;
	else if (only_try)
		result = send_attempt(call, message);
	else
		result = wf_call_retry(call, send_attempt, message);
	wf_call_end(call);
	return result < 0 ? wf_write_error(result) : result;
}

int weft_send_to(int fd, const void *buf, size_t len, const weft_address *to, int64_t deadline)
{
	struct io_call call = wf_write_call(fd, deadline);
	struct iovec iov = {(void *)buf, len};
	struct msghdr message = {.msg_name = to ? (void *)&to->storage : NULL,
				 .msg_namelen = to ? to->length : 0,
				 .msg_iov = &iov,
				 .msg_iovlen = 1};
	/* No event says when a Unix socket that this one is not connected to has room. */
	bool unsignalled = to && to->storage.ss_family == AF_UNIX;
	int64_t pause_ns = 0;
	ssize_t result;

	while ((result = send_message(&call, &message, unsignalled)) == -EAGAIN &&
	       !(result = wf_retry_pause(&pause_ns, deadline)))
		;
	return (int)LESSER(result, 0);
}

ssize_t weft_send_fds(int fd, const void *buf, size_t len, const int *fds, int count,
		      int64_t deadline)
{
	if (!wf_in_task())
		return -EPERM;
	if (!len || count < 0 || count > WEFT_MAX_FDS)
		return -EINVAL;

	weft_address local;
	int error = weft_local_address(fd, &local);

	/* Other families would send the bytes and drop the descriptors without a word. */
	if (error || local.storage.ss_family != AF_UNIX)
		return error ? error : -EAFNOSUPPORT;

	struct io_call call = wf_write_call(fd, deadline);
	struct control control = {0};
	struct iovec iov = {(void *)buf, len};
	struct msghdr message = {.msg_iov = &iov,
				 .msg_iovlen = 1,
				 .msg_control = control.bytes,
				 .msg_controllen = CMSG_SPACE(count * sizeof(int))};
	struct cmsghdr header = {.cmsg_len = CMSG_LEN(count * sizeof(int)),
				 .cmsg_level = SOL_SOCKET,
				 .cmsg_type = SCM_RIGHTS};

	memcpy(control.bytes, &header, sizeof header);
	for (int index = 0; index < count; index++) {
		memcpy(control.bytes + CMSG_LEN(index * sizeof(int)), &fds[index], sizeof(int));
		wf_fd_mark_shared(fds[index]);
	}
	return send_message(&call, &message, false);
}

/* Finds the descriptors in a received message. They may be unaligned. */
static int find_descriptors(struct msghdr *message, const unsigned char **data)
{
	for (struct cmsghdr *header = CMSG_FIRSTHDR(message); header;
	     header = CMSG_NXTHDR(message, header)) {
		if (header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
			*data = CMSG_DATA(header);
			return (int)((header->cmsg_len - CMSG_LEN(0)) / sizeof(int));
		}
	}
	return 0;
}

struct delivery {
	struct iovec iov;
	int *fds;
	int room;
	int count;
};

/*
 * The kernel drops descriptors that do not fit. So this peeks, which makes copies of them, and only
 * when it has them all takes the bytes, which drops the originals.
 */
static ssize_t receive_attempt(struct io_call *call, void *argument)
{
	struct delivery *delivery = argument;
	struct control control;
	struct msghdr message = {.msg_iov = &delivery->iov,
				 .msg_iovlen = 1,
				 .msg_control = control.bytes,
				 .msg_controllen = sizeof control.bytes};
	ssize_t result = wf_count_or_errno(
		recvmsg(call->fd, &message, MSG_PEEK | MSG_CMSG_CLOEXEC | MSG_DONTWAIT));
	const unsigned char *data = NULL;

	if (result < 0)
		return result;

	int count = find_descriptors(&message, &data);

	if (message.msg_flags & MSG_CTRUNC)
		result = -EMFILE;
	else if (count > delivery->room)
		result = -EMSGSIZE;
	else if (result || call->traits.kind == FD_MESSAGES)
		result = wf_count_or_errno(
			recv(call->fd, delivery->iov.iov_base, result, MSG_DONTWAIT));
	for (int index = 0; index < count; index++) {
		int fd;

		memcpy(&fd, data + index * sizeof fd, sizeof fd);
		if (result < 0)
			close(fd);
		else
			delivery->fds[delivery->count++] = fd;
	}
	return result;
}

ssize_t weft_recv_fds(int fd, void *buf, size_t len, int *fds, int *count, int64_t deadline)
{
	if (!len || !count || *count < 0)
		return -EINVAL;

	struct io_call call = wf_read_call(fd, deadline);
	struct delivery delivery = {.iov = {buf, len}, .fds = fds, .room = *count};
	ssize_t result = wf_call_begin(&call);

	*count = 0;
	if (result)
		return result;
	result = wf_call_take_turn(&call);
	if (!result)
		result = call.has_unread ? wf_read_some(&call, &delivery.iov, 1)
					 : wf_call_retry(&call, receive_attempt, &delivery);
	wf_call_end(&call);
	for (; *count < delivery.count; ++*count)
		wf_fd_reset(fds[*count]);
	return result;
}
