#include "netpoll/ring.h"

#include <liburing.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <weft/base.h>

#include "base/report.h"

struct ring {
	struct io_uring uring;
};

int wf_ring_open(struct ring **ring, unsigned entries)
{
	struct ring *made = malloc(sizeof *made);

	if (!made)
		return -ENOMEM;

	int error = io_uring_queue_init(entries, &made->uring, IORING_SETUP_SUBMIT_ALL);

	if (error) {
		free(made);
		return error;
	}
	/* A failure only lets a forked child see mappings that it never uses. */
	io_uring_ring_dontfork(&made->uring);
	*ring = made;
	return 0;
}

void wf_ring_close(struct ring *ring)
{
	if (ring)
		io_uring_queue_exit(&ring->uring);
	free(ring);
}

static bool is_send(const struct socket_request *request)
{
	return request->op == SOCKET_SEND || request->op == SOCKET_SENDMSG;
}

static int flags_of(const struct socket_request *request)
{
	return MSG_DONTWAIT | (is_send(request) ? MSG_NOSIGNAL : 0);
}

ssize_t wf_request_perform(const struct socket_request *request)
{
	int flags = flags_of(request);
	ssize_t result;

	if (request->op == SOCKET_RECV)
		result = recv(request->fd, request->data, request->length, flags);
	else if (request->op == SOCKET_SEND)
		result = send(request->fd, request->data, request->length, flags);
	else if (request->op == SOCKET_RECVMSG)
		result = recvmsg(request->fd, request->data, flags);
	else
		result = sendmsg(request->fd, request->data, flags);
	return result < 0 ? -errno : result;
}

static void prepare(struct io_uring_sqe *sqe, struct socket_request *request)
{
	/* An entry's length has 32 bits, and the kernel moves less than this in any case. */
	size_t length = LESSER(request->length, (size_t)INT_MAX);
	int flags = flags_of(request);

	if (request->op == SOCKET_RECV)
		io_uring_prep_recv(sqe, request->fd, request->data, length, flags);
	else if (request->op == SOCKET_SEND)
		io_uring_prep_send(sqe, request->fd, request->data, length, flags);
	else if (request->op == SOCKET_RECVMSG)
		io_uring_prep_recvmsg(sqe, request->fd, request->data, flags);
	else
		io_uring_prep_sendmsg(sqe, request->fd, request->data, flags);
	io_uring_sqe_set_data(sqe, request);
}

static void reap(struct io_uring *uring, unsigned expected)
{
	for (;;) {
		struct io_uring_cqe *cqe;
		unsigned head, seen = 0;

		io_uring_for_each_cqe(uring, head, cqe)
		{
			((struct socket_request *)io_uring_cqe_get_data(cqe))->result = cqe->res;
			seen++;
		}
		io_uring_cq_advance(uring, seen);
		expected -= seen;
		if (likely(!expected))
			return;

		/* Only its completion settles a request, should one ever come late. */
		int error = io_uring_wait_cqe(uring, &cqe);

		WF_ASSERT(!error || error == -EINTR || error == -EAGAIN || error == -EBUSY);
	}
}

/* Takes back the entries that the kernel has not read. */
static void withdraw(struct io_uring_sq *sq)
{
	sq->sqe_head = sq->sqe_tail = *sq->ktail = *sq->khead;
}

/* Performs a ringful at most, and moves *first past those done. Returns 0 or -errno. */
static int perform_some(struct io_uring *uring, struct socket_request **first)
{
	struct socket_request *request = *first;
	int prepared = 0;

	for (struct io_uring_sqe *sqe; request && (sqe = io_uring_get_sqe(uring)); prepared++) {
		prepare(sqe, request);
		request = request->next;
	}

	int submitted = io_uring_submit(uring);

	reap(uring, GREATER(submitted, 0));
	if (likely(submitted == prepared)) {
		*first = request;
		return 0;
	}
	withdraw(&uring->sq);
	for (int done = 0; done < submitted && *first; done++)
		*first = (*first)->next;
	return submitted < 0 ? submitted : -EAGAIN;
}

int wf_ring_perform(struct ring *ring, struct socket_request *first)
{
	int error = 0;

	while (ring && first && !error)
		error = perform_some(&ring->uring, &first);
	for (; first; first = first->next)
		first->result = wf_request_perform(first);
	return error;
}
