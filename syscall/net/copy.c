/*
 * Copies from one descriptor to another.
 *
 * splice(2) needs a pipe, which costs two descriptors and is slower than a buffer for small
 * messages. So weft_copy() starts with a buffer, takes a pipe when a stream turns out to be bulky,
 * and gives it up when the stream goes quiet. Either way there is always a buffer big enough for
 * what is in flight, so that a failed write can put it back without allocating.
 *
 * A socket's buffer is small until a read fills it. Thousands of large ones that are barely used
 * would seem free, but each generation of them touches other pages of the heap, until all are.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <unistd.h>
#include <weft/io.h>
#include <weft/thread.h>

#include "base/clock.h"
#include "runtime/io/hold.h"
#include "syscall/net/transfer.h"

enum {
	FIRST_BUFFER_BYTES = 2 * 1024,
	BUFFER_BYTES = 64 * 1024,
	/* A read of this much makes a stream bulky. */
	BULKY_BYTES = 16 * 1024,
	PIPE_BYTES = 256 * 1024,
	/* Together a quarter of what a user may have before the kernel shrinks all new pipes. */
	MOST_PIPES = 64,
	/* Bounds the time for which one sendfile(2) holds its thread. */
	SENDFILE_BYTES = 1024 * 1024,
};

#define QUIET_AFTER_NS (100 * WEFT_MILLISECOND)

static _Atomic int pipes_in_use;

struct copy {
	struct io_call source;
	struct io_call sink;
	int64_t deadline;
	size_t left;
	size_t copied;
	struct unread *buffer; /* from start to end: what is in flight, here or in the pipe */
	size_t read_size;      /* at most what the buffer holds */
	int pipe[2];
	bool piped;
	bool pipe_refused;
};

static bool is_stream_socket(struct fd_traits traits)
{
	return traits.kind == FD_TCP || traits.kind == FD_STREAM;
}

static bool can_splice(struct fd_traits traits)
{
	return traits.nonblocking && is_stream_socket(traits);
}

static bool replace_buffer(struct copy *copy, size_t bytes)
{
	struct unread *buffer = malloc(sizeof *buffer + bytes);

	if (!buffer)
		return false;
	free(copy->buffer);
	*buffer = (struct unread){0};
	copy->buffer = buffer;
	copy->read_size = LESSER(bytes, (size_t)BUFFER_BYTES);
	return true;
}

static void close_pipe(struct copy *copy)
{
	close(copy->pipe[0]);
	close(copy->pipe[1]);
	copy->piped = false;
	pipes_in_use--;
}

static void try_pipe(struct copy *copy)
{
	if (copy->pipe_refused || !can_splice(copy->source.traits) ||
	    !can_splice(copy->sink.traits))
		return;
	if (++pipes_in_use > MOST_PIPES || pipe2(copy->pipe, O_CLOEXEC | O_NONBLOCK)) {
		pipes_in_use--;
		return;
	}
	copy->piped = true;
	if (fcntl(copy->pipe[0], F_SETPIPE_SZ, PIPE_BYTES) < 0 ||
	    !replace_buffer(copy, PIPE_BYTES)) {
		close_pipe(copy);
		copy->pipe_refused = true;
	}
}

static ssize_t splice_in(struct io_call *call, void *argument)
{
	const struct copy *copy = argument;

	if (call->has_unread)
		return 0;
	return wf_count_or_errno(splice(call->fd, NULL, copy->pipe[1], NULL,
					LESSER(copy->left, (size_t)PIPE_BYTES), SPLICE_F_NONBLOCK));
}

static ssize_t splice_out(struct io_call *call, void *argument)
{
	const struct copy *copy = argument;
	size_t length = copy->buffer->end - copy->buffer->start;
	struct sigpipe_guard guard = wf_sigpipe_block();
	ssize_t result = wf_count_or_errno(
		splice(copy->pipe[0], NULL, call->fd, NULL, length, SPLICE_F_NONBLOCK));

	wf_sigpipe_unblock(guard, result != (ssize_t)length);
	return result;
}

/*
 * Returns the count, 0 if the buffer should take over, or -errno. Only a read can tell the end of
 * the stream from urgent data, at which splice(2) stops too.
 */
static ssize_t fill_pipe(struct copy *copy)
{
	struct io_call *source = &copy->source;

	source->deadline = LESSER(copy->deadline, weft_after(QUIET_AFTER_NS));

	ssize_t result = wf_call_retry(source, splice_in, copy);
	/* The socket's own ETIMEDOUT comes at once, and must not be mistaken for a quiet stream. */
	bool gave_up = result == -ETIMEDOUT && wf_expired(source->deadline);

	source->deadline = copy->deadline;
	if (result == -EINVAL || result == -ENOSYS)
		copy->pipe_refused = true;
	return gave_up || copy->pipe_refused ? 0 : result;
}

/* Takes the next bytes from the source. Returns their count, 0 at the end, or -errno. */
static ssize_t fill(struct copy *copy)
{
	ssize_t result = wf_call_begin(&copy->source);

	if (result)
		return result;
	/* A stream that never runs dry never waits, which is where a deadline is noticed. */
	if (copy->copied)
		result = wf_call_check(&copy->source);
	if (!result && copy->piped && !(result = fill_pipe(copy)))
		close_pipe(copy);
	if (!result) {
		struct iovec room = {copy->buffer->bytes, LESSER(copy->left, copy->read_size)};

		result = wf_read_some(&copy->source, &room, 1);
	}
	wf_call_end(&copy->source);
	copy->buffer->start = 0;
	copy->buffer->end = GREATER(result, 0);
	return result;
}

static int drain(struct copy *copy)
{
	struct unread *buffer = copy->buffer;
	int error = wf_call_begin(&copy->sink);

	if (error)
		return error;
	if (!copy->piped)
		error = wf_write_all(&copy->sink, &(struct iovec){buffer->bytes, buffer->end}, 1,
				     &buffer->start);
	while (!error && buffer->start < buffer->end) {
		ssize_t result = wf_call_retry(&copy->sink, splice_out, copy);

		if (result > 0)
			buffer->start += result;
		else
			error = result ? wf_write_error(result) : -EIO;
	}
	wf_call_end(&copy->sink);
	copy->copied += buffer->start;
	copy->left -= buffer->start;
	return error;
}

/* Returns what is in flight to the source, unless that has been closed. */
static void put_back(struct copy *copy)
{
	struct unread *buffer = copy->buffer;
	size_t length = buffer->end - buffer->start;
	struct descriptor *entry;

	if (copy->piped)
		length = read(copy->pipe[0], buffer->bytes + buffer->start, length);

	struct machine *m = wf_enter();

	if (wf_descriptor_join(copy->source.fd, &entry)) {
		wf_leave(m);
		return;
	}

	bool same = entry->generation == copy->source.generation;

	wf_spin_unlock(&entry->lock);
	if (same && copy->source.traits.kind == FD_FILE) {
		lseek(copy->source.fd, -(off_t)length, SEEK_CUR);
	} else if (same && length) {
		wf_descriptor_put_unread(m, entry, buffer);
		copy->buffer = NULL;
	}
	wf_spin_lock(&entry->lock);
	wf_descriptor_part(m, entry);
	wf_leave(m);
}

/* Ties a call to the file that its number names now, and finds a bad one before any wait. */
static int tie(struct io_call *call)
{
	int error = wf_call_begin(call);

	if (!error)
		wf_call_end(call);
	return error;
}

/* Only where reads may be cut anywhere, which a datagram's may not. */
static bool may_start_small(const struct copy *copy)
{
	return is_stream_socket(copy->source.traits) && copy->sink.traits.kind != FD_MESSAGES;
}

static int copy_all(struct copy *copy)
{
	int error = tie(&copy->sink);

	if (error || !copy->left || (error = tie(&copy->source)))
		return error;
	if (!replace_buffer(copy, may_start_small(copy) ? FIRST_BUFFER_BYTES : BUFFER_BYTES))
		return -ENOMEM;

	while (copy->left) {
		ssize_t count = fill(copy);

		if (count <= 0)
			return (int)count;
		error = drain(copy);
		if (error) {
			put_back(copy);
			return error;
		}
		if (copy->read_size < BUFFER_BYTES && (size_t)count == copy->read_size)
			(void)replace_buffer(copy, BUFFER_BYTES); /* or the small one will do */
		if (!copy->piped && count >= BULKY_BYTES && copy->left >= PIPE_BYTES)
			try_pipe(copy);
	}
	return 0;
}

int weft_copy(int to, int from, size_t limit, size_t *copied, int64_t deadline)
{
	struct copy copy = {.source = wf_read_call(from, deadline),
			    .sink = wf_write_call(to, deadline),
			    .deadline = deadline,
			    .left = limit};
	int error = copy_all(&copy);

	if (copy.piped)
		close_pipe(&copy);
	free(copy.buffer);
	if (copied)
		*copied = copy.copied;
	return error;
}

/* The part of a file that has yet to be sent. */
struct extent {
	int file;
	off_t offset;
	size_t left;
	char *buffer; /* once sendfile(2) has turned out not to serve */
};

static ssize_t sendfile_attempt(struct io_call *call, void *argument)
{
	const struct extent *extent = argument;
	size_t length = LESSER(extent->left, (size_t)SENDFILE_BYTES);
	off_t offset = extent->offset;

	wf_call_step_out(call);

	struct sigpipe_guard guard = wf_sigpipe_block();

	weft_syscall_enter();

	ssize_t result = wf_count_or_errno(sendfile(call->fd, extent->file, &offset, length));

	weft_syscall_exit();
	wf_sigpipe_unblock(guard, result != (ssize_t)length);
	wf_call_step_in(call);
	return result;
}

static int send_through_kernel(struct io_call *call, struct extent *extent, size_t *sent)
{
	ssize_t result = wf_call_retry(call, sendfile_attempt, extent);

	if (result <= 0)
		return result ? wf_write_error(result) : -ENODATA;
	*sent = result;
	return 0;
}

static int send_through_buffer(struct io_call *call, struct extent *extent, size_t *sent)
{
	ssize_t result = -ENOMEM;

	wf_call_step_out(call);
	if (extent->buffer || (extent->buffer = malloc(BUFFER_BYTES))) {
		weft_syscall_enter();
		result = wf_count_or_errno(pread(extent->file, extent->buffer,
						 LESSER(extent->left, (size_t)BUFFER_BYTES),
						 extent->offset));
		weft_syscall_exit();
	}
	wf_call_step_in(call);
	if (result <= 0)
		return result ? (int)result : -ENODATA;
	return wf_write_all(call, &(struct iovec){extent->buffer, result}, 1, sent);
}

static int send_extent(struct io_call *call, struct extent *extent)
{
	/* sendfile(2) has no flag that keeps it from waiting for a blocking destination. */
	bool in_kernel = wf_is_nonblocking(call);
	int error = 0;

	while (!error && extent->left) {
		size_t sent = 0;

		if (in_kernel)
			error = send_through_kernel(call, extent, &sent);
		in_kernel &= error != -EINVAL && error != -ENOSYS;
		if (!in_kernel)
			error = send_through_buffer(call, extent, &sent);
		extent->offset += (off_t)sent;
		extent->left -= sent;
		if (!error && extent->left)
			error = wf_call_check(call);
	}
	return error;
}

int weft_sendfile(int fd, int file, int64_t offset, size_t len, size_t *sent, int64_t deadline)
{
	struct io_call call = wf_write_call(fd, deadline);
	struct extent extent = {.file = file, .offset = offset, .left = len};
	struct hold hold;
	int error = offset < 0 ? -EINVAL : wf_hold(&hold, file);

	if (!error) {
		error = wf_call_begin(&call);
		if (!error) {
			error = send_extent(&call, &extent);
			wf_call_end(&call);
		}
		wf_hold_release(&hold);
	}
	free(extent.buffer);
	if (sent)
		*sent = len - extent.left;
	return error;
}
