/* The buffered writer. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/buffer.h>

#include "base/compiler.h"

/* One full TLS record. */
#define DEFAULT_CAPACITY ((size_t)16 * 1024)
#define SMALLEST_BUFFER ((size_t)512)

struct weft_writer {
	char *data; /* allocated bytes, and one more for the terminator that vsnprintf() writes */
	size_t start, end, allocated;
	size_t capacity;
	bool unsettled; /* the last write failed, so a stream like TLS may hold bytes of its own */
	weft_byte_stream stream;
};

weft_writer *weft_writer_new(weft_byte_stream stream, size_t capacity)
{
	if (!stream.write) {
		errno = EINVAL;
		return NULL;
	}
	capacity = capacity ? LESSER(capacity, SIZE_MAX / 4) : DEFAULT_CAPACITY;

	size_t allocated = LESSER(capacity, SMALLEST_BUFFER);
	weft_writer *writer = malloc(sizeof *writer);
	char *data = malloc(allocated + 1);

	if (!writer || !data) {
		free(writer);
		free(data);
		errno = ENOMEM;
		return NULL;
	}
	*writer = (weft_writer){
		.data = data, .allocated = allocated, .capacity = capacity, .stream = stream};
	return writer;
}

void weft_writer_free(weft_writer *writer)
{
	if (writer)
		free(writer->data);
	free(writer);
}

size_t weft_writer_buffered(const weft_writer *writer)
{
	return writer->end - writer->start;
}

static int write_stream(weft_writer *writer, const void *buf, size_t len, size_t *written,
			int64_t deadline)
{
	int error = writer->stream.write(writer->stream.context, buf, len, written, deadline);

	writer->unsettled = error != 0;
	return error;
}

int weft_writer_flush(weft_writer *writer, int64_t deadline)
{
	size_t held = weft_writer_buffered(writer), written = 0;

	if (!held && !writer->unsettled)
		return 0;

	int error = write_stream(writer, writer->data + writer->start, held, &written, deadline);

	writer->start += written;
	if (writer->start == writer->end)
		writer->start = writer->end = 0;
	return error;
}

/* Makes room for len bytes, which is at most the capacity. */
static int make_room(weft_writer *writer, size_t len, int64_t deadline)
{
	if (len > writer->capacity - writer->end) {
		int error = weft_writer_flush(writer, deadline);

		if (error)
			return error;
	}
	if (len <= writer->allocated - writer->end)
		return 0;

	size_t allocated = CLAMP(2 * writer->allocated, writer->end + len, writer->capacity);
	char *data = realloc(writer->data, allocated + 1);

	if (!data)
		return -ENOMEM;
	writer->data = data;
	writer->allocated = allocated;
	return 0;
}

static int write_through(weft_writer *writer, const void *buf, size_t len, size_t *written,
			 int64_t deadline)
{
	int error = weft_writer_flush(writer, deadline);

	return error ? error : write_stream(writer, buf, len, written, deadline);
}

int weft_writer_write(weft_writer *writer, const void *buf, size_t len, size_t *taken,
		      int64_t deadline)
{
	size_t count = 0;
	int error;

	if (len > writer->capacity) {
		error = write_through(writer, buf, len, &count, deadline);
	} else {
		error = make_room(writer, len, deadline);
		if (!error && len) {
			memcpy(writer->data + writer->end, buf, len);
			writer->end += len;
			count = len;
		}
	}
	if (taken)
		*taken = count;
	return error;
}

int weft_writer_printf(weft_writer *writer, int64_t deadline, const char *format, ...)
{
	for (;;) {
		size_t room = writer->allocated - writer->end;
		va_list args;

		va_start(args, format);
		int length = vsnprintf(writer->data + writer->end, room + 1, format, args);
		va_end(args);

		if (length < 0)
			return -errno;
		if ((size_t)length <= room) {
			writer->end += (size_t)length;
			return 0;
		}
		if ((size_t)length > writer->capacity)
			return -EMSGSIZE;

		int error = make_room(writer, (size_t)length, deadline);

		if (error)
			return error;
	}
}
