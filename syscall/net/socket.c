#include "syscall/net/socket.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>
#include <weft/io.h>

int wf_socket_set(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof value) ? -errno : 0;
}

/* These fail only on a connection that has broken already, which its first use reports. */
void wf_socket_tune_tcp(int fd, int keepalive_s)
{
	wf_socket_set(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	if (keepalive_s < 0)
		return;
	wf_socket_set(fd, IPPROTO_TCP, TCP_KEEPIDLE, keepalive_s);
	wf_socket_set(fd, IPPROTO_TCP, TCP_KEEPINTVL, keepalive_s);
	wf_socket_set(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

int wf_socket_finish(int fd, int error)
{
	if (error)
		weft_close(fd);
	return error ? error : fd;
}

int wf_socket_install(int fd, enum fd_kind kind)
{
	struct fd_traits traits = {.kind = (uint8_t)kind, .nonblocking = true, .made_here = true};

	return wf_socket_finish(fd, wf_fd_install(fd, traits));
}

static enum fd_kind kind_of(int family, int type)
{
	if (type != SOCK_STREAM)
		return FD_MESSAGES;
	return family == AF_INET || family == AF_INET6 ? FD_TCP : FD_STREAM;
}

int wf_socket_open(const weft_address *address, int type, int keepalive_s)
{
	int family = address->storage.ss_family;
	int fd = socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -errno;
	if (kind_of(family, type) == FD_TCP)
		wf_socket_tune_tcp(fd, keepalive_s);
	return wf_socket_install(fd, kind_of(family, type));
}

int wf_socket_open_first(const weft_address *addresses, int count, int family,
			 int (*open)(const weft_address *, const void *), const void *argument)
{
	int first_error = 0;

	for (int index = 0; index < 2 * count; index++) {
		const weft_address *address = &addresses[index % count];

		if ((address->storage.ss_family == family) != (index < count))
			continue;

		int result = open(address, argument);

		if (result != -EAFNOSUPPORT && result != -EADDRNOTAVAIL && result != -ENETUNREACH)
			return result;
		if (!first_error)
			first_error = result;
	}
	return first_error;
}

int weft_socketpair(int type, int fds[2])
{
	int made[2];

	if (!wf_in_task())
		return -EPERM;
	type &= ~(SOCK_NONBLOCK | SOCK_CLOEXEC);
	if (socketpair(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, made))
		return -errno;
	for (int end = 0; end < 2; end++) {
		int result = wf_socket_install(made[end], kind_of(AF_UNIX, type));

		if (result < 0)
			return wf_socket_finish(made[!end], result);
		/* One end is often meant for a child. */
		wf_fd_mark_shared(made[end]);
	}
	fds[0] = made[0];
	fds[1] = made[1];
	return 0;
}

int weft_adopt(int fd)
{
	struct fd_traits traits;
	int error = wf_in_task() ? wf_fd_classify(fd, &traits) : -EPERM;

	if (error)
		return error;
	traits.nonblocking = wf_is_socket(traits);
	if (fcntl(fd, F_SETFD, FD_CLOEXEC) ||
	    (traits.nonblocking && fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK)))
		return -errno;
	/* Keep-alive stays as the socket's maker chose. */
	if (traits.kind == FD_TCP)
		wf_socket_tune_tcp(fd, -1);
	error = wf_fd_install(fd, traits);
	return error ? error : fd;
}

int weft_shutdown(int fd, int how)
{
	wf_sanitize_release(NULL, ORDER_IO);
	return shutdown(fd, how) ? -errno : 0;
}

int weft_local_address(int fd, weft_address *address)
{
	*address = (weft_address){.length = sizeof address->storage};
	return getsockname(fd, (struct sockaddr *)&address->storage, &address->length) ? -errno : 0;
}

int weft_peer_address(int fd, weft_address *address)
{
	*address = (weft_address){.length = sizeof address->storage};
	return getpeername(fd, (struct sockaddr *)&address->storage, &address->length) ? -errno : 0;
}
