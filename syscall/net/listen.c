/* Binding, listening and accepting. */
#include <limits.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weft/io.h>
#include <weft/thread.h>

#include "base/options.h"
#include "syscall/net/address.h"
#include "syscall/net/socket.h"
#include "syscall/net/transfer.h"

struct binding {
	weft_listen_options options;
	int type;
};

static int read_options(weft_listen_options *ours, const weft_listen_options *theirs)
{
	if (wf_options_copy(ours, sizeof *ours, theirs, SIZE_THROUGH(weft_listen_options, flags)) ||
	    ours->backlog < 0 || ours->receive_buffer < 0 || ours->send_buffer < 0 ||
	    ours->keepalive_s < -1 || ours->keepalive_s > LONGEST_KEEPALIVE_S ||
	    ours->mode & ~ACCESSPERMS ||
	    ours->flags & ~(WEFT_LISTEN_REUSE_PORT | WEFT_LISTEN_V6_ONLY))
		return -EINVAL;
	if (!ours->backlog)
		ours->backlog = INT_MAX;
	if (!ours->keepalive_s)
		ours->keepalive_s = DEFAULT_KEEPALIVE_S;
	return 0;
}

static int apply_options(int fd, int family, const struct binding *binding)
{
	const weft_listen_options *options = &binding->options;
	bool is_ip = family != AF_UNIX;
	const struct {
		bool wanted;
		int level, name, value;
	} settings[] = {
		/* For UDP this would let two servers share a port by accident. */
		{is_ip && binding->type == SOCK_STREAM, SOL_SOCKET, SO_REUSEADDR, 1},
		{is_ip && options->flags & WEFT_LISTEN_REUSE_PORT, SOL_SOCKET, SO_REUSEPORT, 1},
		{family == AF_INET6, IPPROTO_IPV6, IPV6_V6ONLY,
		 !!(options->flags & WEFT_LISTEN_V6_ONLY)},
		{options->receive_buffer, SOL_SOCKET, SO_RCVBUF, options->receive_buffer},
		{options->send_buffer, SOL_SOCKET, SO_SNDBUF, options->send_buffer},
	};
	int error = 0;

	for (size_t index = 0; !error && index < COUNT_OF(settings); index++)
		if (settings[index].wanted)
			error = wf_socket_set(fd, settings[index].level, settings[index].name,
					      settings[index].value);
	return error;
}

static int bind_to(int fd, const weft_address *address)
{
	return bind(fd, wf_sockaddr(address), address->length) ? -errno : 0;
}

/* A datagram socket asks, because a live listener would see a stream socket's probe. */
static bool is_abandoned_socket(const weft_address *address, const char *path)
{
	struct stat status;

	if (lstat(path, &status) || !S_ISSOCK(status.st_mode))
		return false;

	int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (probe < 0)
		return false;

	bool refused =
		connect(probe, wf_sockaddr(address), address->length) && errno == ECONNREFUSED;

	close(probe);
	return refused;
}

static int bind_to_file(int fd, const weft_address *address, const char *path, mode_t mode)
{
	/* The file is born with this less the umask, so it is never more open than was asked. */
	if (mode && fchmod(fd, mode))
		return -errno;

	int error = bind_to(fd, address);

	if (error == -EADDRINUSE && is_abandoned_socket(address, path) && !unlink(path))
		error = bind_to(fd, address);
	return !error && mode && chmod(path, mode) ? -errno : error;
}

static int open_bound(const weft_address *address, const void *argument)
{
	const struct binding *binding = argument;
	int fd = wf_socket_open(address, binding->type, binding->options.keepalive_s);
	char path[WEFT_ADDRESS_MAX];

	if (fd < 0)
		return fd;

	int error = apply_options(fd, address->storage.ss_family, binding);

	if (!error)
		error = wf_address_path(address, path)
				? bind_to_file(fd, address, path, binding->options.mode)
				: bind_to(fd, address);
	if (!error && binding->type == SOCK_STREAM && listen(fd, binding->options.backlog))
		error = -errno;
	return wf_socket_finish(fd, error);
}

/* The IPv6 wildcard covers both families. Otherwise IPv4 is the one that more clients reach. */
static int family_to_bind(const weft_address *addresses, int count)
{
	for (int index = 0; index < count; index++) {
		const struct sockaddr_in6 *v6 = (const void *)&addresses[index].storage;

		if (v6->sin6_family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&v6->sin6_addr))
			return AF_INET6;
	}
	return AF_INET;
}

static int listen_as(int type, const char *text, const weft_listen_options *options,
		     int64_t deadline)
{
	struct binding binding = {.type = type};
	weft_address addresses[CANDIDATES_MAX];
	int count = read_options(&binding.options, options);

	if (!count)
		count = wf_resolve(text, type, true, addresses, CANDIDATES_MAX, deadline);
	if (count < 0)
		return count;
	return wf_socket_open_first(addresses, count, family_to_bind(addresses, count), open_bound,
				    &binding);
}

int weft_listen(const char *address)
{
	return listen_as(SOCK_STREAM, address, NULL, WEFT_FOREVER);
}

int weft_listen_with(const char *address, const weft_listen_options *options, int64_t deadline)
{
	return listen_as(SOCK_STREAM, address, options, deadline);
}

int weft_listen_datagram(const char *address, const weft_listen_options *options, int64_t deadline)
{
	return listen_as(SOCK_DGRAM, address, options, deadline);
}

/* Errors that belong to one queued connection, and say nothing of the listener; see accept(2). */
static bool concerns_one_connection(int error)
{
	return error == ECONNABORTED || error == EPROTO || error == ENETDOWN ||
	       error == ENETUNREACH || error == EHOSTDOWN || error == EHOSTUNREACH ||
	       error == ENONET || error == ENOPROTOOPT || error == EINTR;
}

static int accept_next(int listener)
{
	int fd;

	while ((fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) < 0 &&
	       concerns_one_connection(errno))
		;
	return fd < 0 ? -errno : fd;
}

static bool is_listening(int fd)
{
	int value = 0;

	getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &value, &(socklen_t){sizeof value});
	return value;
}

/* Not through the ring: before Linux 6.10 an accept there cannot be kept from waiting. */
static ssize_t accept_attempt(struct io_call *call, void *unused)
{
	(void)unused;
	if (likely(wf_is_nonblocking(call)))
		return accept_next(call->fd);

	/* An inherited listener that blocks: one task at a time, and only once it polls ready. */
	int result = wf_call_take_turn(call);

	if (result)
		return result;
	if (!wf_is_ready(call) && is_listening(call->fd))
		return -EAGAIN;
	wf_call_step_out(call);
	weft_syscall_enter();
	result = accept_next(call->fd);
	weft_syscall_exit();
	wf_call_step_in(call);
	return result;
}

int weft_accept(int listener, int64_t deadline)
{
	struct io_call call = wf_read_call(listener, deadline);

	call.reason = "io accept";

	int fd = wf_call_begin(&call);

	if (fd)
		return fd;
	fd = (int)wf_call_retry(&call, accept_attempt, NULL);
	wf_call_end(&call);
	if (fd < 0)
		return fd;
	if (call.traits.kind == FD_TCP && !call.traits.made_here)
		wf_socket_tune_tcp(fd, -1);
	return wf_socket_install(fd, call.traits.kind);
}
