/*
 * The encrypted bytes between OpenSSL and the transport.
 *
 * OpenSSL sees only memory, through a BIO, so no task ever parks inside it. The session moves those
 * bytes to and from the transport once OpenSSL has returned.
 */
#pragma once

#include <openssl/bio.h>
#include <weft/buffer.h>

struct byte_queue {
	char *data;
	size_t start, end, capacity;
};

struct wire {
	weft_byte_stream transport;
	/* Only the task that may read: filled by it when empty, emptied by its OpenSSL calls. */
	struct byte_queue received;
	/* Under the session's engine lock: what OpenSSL has produced. */
	struct byte_queue queued;
	/* Only the task that may write: what is on its way to the transport. */
	struct byte_queue sending;
};

/* A BIO of this method takes a struct wire as its data. Returns NULL if memory is short. */
BIO_METHOD *wf_wire_method_new(void);

/* Reads from the transport once. Returns 0, -ECONNABORTED at its end, or -errno. */
int wf_wire_receive(struct wire *wire, int64_t deadline);

/* Makes room for the records that len bytes will become. Returns false if memory is short. */
bool wf_wire_expect(struct wire *wire, size_t len);

/* Starts sending what is queued, once the last lot has gone. Returns false if there is none. */
bool wf_wire_take_queued(struct wire *wire);

/* Writes what was taken to the transport. Returns 0 or -errno. */
int wf_wire_send(struct wire *wire, int64_t deadline);

void wf_wire_release(struct wire *wire);
