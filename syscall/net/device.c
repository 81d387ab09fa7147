/*
 * Pipes, terminals and devices, which have no MSG_DONTWAIT.
 *
 * O_NONBLOCK belongs to the open file, which a shell or a parent may share, so it is never set
 * here. Pipes take RWF_NOWAIT from Linux 6.4. Failing that, a descriptor is polled first and then
 * given no more than a ready one is sure to take. Another process can still get in between, so that
 * transfer is announced as one that may block.
 */
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <weft/thread.h>

#include "runtime/io/watch.h"
#include "syscall/net/transfer.h"

enum {
	/* What a terminal that polls writable can be trusted to take. */
	TERMINAL_CHUNK = 256,
};

static sigset_t only_sigpipe(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGPIPE);
	return set;
}

struct sigpipe_guard wf_sigpipe_block(void)
{
	sigset_t sigpipe = only_sigpipe(), set;
	struct sigpipe_guard guard = {0};

	pthread_sigmask(SIG_BLOCK, &sigpipe, &set);
	guard.was_blocked = sigismember(&set, SIGPIPE);
	guard.was_pending = guard.was_blocked && !sigpending(&set) && sigismember(&set, SIGPIPE);
	return guard;
}

void wf_sigpipe_unblock(struct sigpipe_guard guard, bool may_have_been_raised)
{
	sigset_t sigpipe = only_sigpipe();

	if (may_have_been_raised && !guard.was_pending)
		sigtimedwait(&sigpipe, NULL, &(struct timespec){0});
	if (!guard.was_blocked)
		pthread_sigmask(SIG_UNBLOCK, &sigpipe, NULL);
}

bool wf_is_nonblocking(const struct io_call *call)
{
	/* On an error the transfer itself will report it, and at once. */
	return call->traits.nonblocking || fcntl(call->fd, F_GETFL) & O_NONBLOCK;
}

bool wf_is_ready(const struct io_call *call)
{
	return wf_watch_check(call->fd, call->direction == READING ? POLLIN : POLLOUT);
}

static ssize_t transfer(const struct io_call *call, const struct iovec *iov, int count, int flags)
{
	bool reading = call->direction == READING;
	ssize_t result;

	do {
		if (flags)
			result = (reading ? preadv2 : pwritev2)(call->fd, iov, count, -1, flags);
		else
			result = (reading ? readv : writev)(call->fd, iov, count);
	} while (result < 0 && errno == EINTR);
	return wf_count_or_errno(result);
}

static ssize_t transfer_quietly(const struct io_call *call, const struct iovec *iov, int count,
				int flags)
{
	if (call->direction == READING || call->traits.kind != FD_PIPE)
		return transfer(call, iov, count, flags);

	struct sigpipe_guard guard = wf_sigpipe_block();
	ssize_t result = transfer(call, iov, count, flags);

	/* A reader that leaves midway raises the signal too, and the write comes back short. */
	wf_sigpipe_unblock(guard, result == -EPIPE || (result >= 0 &&
						       (size_t)result < wf_iov_length(iov, count)));
	return result;
}

static size_t sure_to_take(const struct io_call *call)
{
	if (call->direction == READING || call->traits.kind == FD_DEVICE)
		return SIZE_MAX;
	return call->traits.kind == FD_PIPE ? PIPE_BUF : TERMINAL_CHUNK;
}

static ssize_t transfer_blocking(struct io_call *call, const struct iovec *iov, int count)
{
	size_t room = sure_to_take(call);
	struct iovec part = {iov->iov_base, room};
	int whole = 0;

	for (; whole < count && iov[whole].iov_len <= room; whole++)
		room -= iov[whole].iov_len;

	wf_call_step_out(call);
	weft_syscall_enter();

	ssize_t result =
		whole ? transfer_quietly(call, iov, whole, 0) : transfer_quietly(call, &part, 1, 0);

	weft_syscall_exit();
	wf_call_step_in(call);
	return result;
}

/* Whether fd is open for the call's direction: the wrong end of a pipe never polls ready. */
static bool can_transfer(const struct io_call *call)
{
	int wrong_mode = call->direction == READING ? O_WRONLY : O_RDONLY;

	return (fcntl(call->fd, F_GETFL) & O_ACCMODE) != wrong_mode;
}

ssize_t wf_device_attempt(struct io_call *call, const struct iovec *iov, int count)
{
	bool is_pipe = call->traits.kind == FD_PIPE;

	if (is_pipe) {
		ssize_t result = transfer_quietly(call, iov, count, RWF_NOWAIT);

		if (result != -EOPNOTSUPP)
			return result;
	}
	if (wf_is_nonblocking(call)) {
		wf_call_step_out(call);

		/* A device may ignore the flag, so the P must be free to go. */
		ssize_t result = transfer_quietly(call, iov, count, 0);

		wf_call_step_in(call);
		return result;
	}
	if (wf_is_ready(call))
		return transfer_blocking(call, iov, count);
	return can_transfer(call) ? -EAGAIN : -EBADF;
}
