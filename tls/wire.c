#include "tls/wire.h"

#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"

/* Far above any handshake. Stops a peer that provokes replies and never reads them. */
#define MOST_QUEUED ((size_t)1024 * 1024)

/* An output buffer beyond this is freed once it is sent, so that idle sessions stay small. */
#define LARGEST_KEPT ((size_t)SSL3_RT_MAX_PACKET_SIZE)

static int give_received(BIO *bio, char *buf, size_t len, size_t *given)
{
	struct byte_queue *queue = &((struct wire *)BIO_get_data(bio))->received;

	BIO_clear_retry_flags(bio);
	*given = LESSER(len, queue->end - queue->start);
	if (!*given) {
		BIO_set_retry_read(bio);
		return 0;
	}
	memcpy(buf, queue->data + queue->start, *given);
	queue->start += *given;
	return 1;
}

static bool reserve(struct byte_queue *queue, size_t capacity)
{
	if (capacity <= queue->capacity)
		return true;

	char *data = realloc(queue->data, capacity);

	if (!data)
		return false;
	queue->data = data;
	queue->capacity = capacity;
	return true;
}

static int queue_output(BIO *bio, const char *buf, size_t len, size_t *taken)
{
	struct byte_queue *queue = &((struct wire *)BIO_get_data(bio))->queued;

	BIO_clear_retry_flags(bio);
	*taken = 0;
	if (!len || len > MOST_QUEUED - queue->end || !reserve(queue, queue->end + len))
		return 0;
	memcpy(queue->data + queue->end, buf, len);
	queue->end += len;
	*taken = len;
	return 1;
}

static long control(BIO *bio, int command, long number, void *pointer)
{
	(void)bio, (void)number, (void)pointer;
	return command == BIO_CTRL_FLUSH;
}

BIO_METHOD *wf_wire_method_new(void)
{
	BIO_METHOD *method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "weft");

	if (method) {
		BIO_meth_set_read_ex(method, give_received);
		BIO_meth_set_write_ex(method, queue_output);
		BIO_meth_set_ctrl(method, control);
	}
	return method;
}

int wf_wire_receive(struct wire *wire, int64_t deadline)
{
	struct byte_queue *queue = &wire->received;

	if (queue->start < queue->end)
		return 0;
	if (!reserve(queue, SSL3_RT_MAX_PACKET_SIZE))
		return -ENOMEM;

	ssize_t count = wire->transport.read(wire->transport.context, queue->data, queue->capacity,
					     deadline);

	if (count <= 0)
		return count ? (int)count : -ECONNABORTED;
	queue->start = 0;
	queue->end = (size_t)count;
	return 0;
}

bool wf_wire_expect(struct wire *wire, size_t len)
{
	size_t records = len / SSL3_RT_MAX_PLAIN_LENGTH + 1;
	size_t overhead = SSL3_RT_HEADER_LENGTH + SSL3_RT_SEND_MAX_ENCRYPTED_OVERHEAD;

	return reserve(&wire->queued, wire->queued.end + len + records * overhead);
}

static void trim_spent(struct byte_queue *queue)
{
	if (queue->capacity > LARGEST_KEPT) {
		free(queue->data);
		*queue = (struct byte_queue){0};
	}
}

bool wf_wire_take_queued(struct wire *wire)
{
	struct byte_queue spent = wire->sending;

	if (spent.start < spent.end)
		return true;
	if (!wire->queued.end) {
		trim_spent(&wire->queued);
		trim_spent(&wire->sending);
		return false;
	}
	wire->sending = wire->queued;
	wire->queued = (struct byte_queue){.data = spent.data, .capacity = spent.capacity};
	return true;
}

int wf_wire_send(struct wire *wire, int64_t deadline)
{
	struct byte_queue *queue = &wire->sending;
	size_t written = 0;
	int error = wire->transport.write(wire->transport.context, queue->data + queue->start,
					  queue->end - queue->start, &written, deadline);

	queue->start += written;
	return error;
}

void wf_wire_release(struct wire *wire)
{
	free(wire->received.data);
	free(wire->queued.data);
	free(wire->sending.data);
}
