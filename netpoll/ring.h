/*
 * Socket requests that never wait, made one by one or many to a system call.
 *
 * Every request carries MSG_DONTWAIT, so it finishes inside the io_uring_enter() that submits it.
 * Between calls a ring is therefore empty: it holds no buffer, no file and no work that the kernel
 * would later run on the submitting thread, and any one thread at a time may use it.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

enum socket_op {
	SOCKET_RECV,
	SOCKET_SEND,
	SOCKET_RECVMSG,
	SOCKET_SENDMSG,
};

struct socket_request {
	struct socket_request *next;
	enum socket_op op;
	int fd;
	void *data;     /* the buffer, or a struct msghdr */
	size_t length;  /* of the buffer */
	ssize_t result; /* a count or -errno */
};

struct ring;

/* Returns 0 or -errno. Allocates. */
int wf_ring_open(struct ring **ring, unsigned entries);
void wf_ring_close(struct ring *ring);

/*
 * Gives every request of a list its result, in order. What the ring does not take is done by plain
 * calls, and so is everything if ring is NULL. Returns 0, or the -errno with which it refused.
 */
int wf_ring_perform(struct ring *ring, struct socket_request *first);

/* Makes one request as a plain system call, and returns its result. */
ssize_t wf_request_perform(const struct socket_request *request);
