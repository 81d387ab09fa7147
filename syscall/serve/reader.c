/*
 * The buffered reader.
 *
 * The buffer is sized by what the peer has sent, never by what it announces. It doubles while a
 * line or a count outgrows it, or while reads fill it, and is cut back when it runs empty. Bytes
 * are moved to its front only when that frees half of it, so each is moved a bounded number of
 * times.
 */
#include "syscall/serve/reader.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"
#include "base/report.h"

#define DEFAULT_LIMIT ((size_t)64 * 1024)
/* Holds most requests, and is all that a quiet connection costs. */
#define SMALLEST_BUFFER ((size_t)4096)
/* Larger reads are no faster, so an empty buffer is never kept larger. */
#define STREAMING_BUFFER ((size_t)64 * 1024)

struct weft_reader {
	char *data; /* capacity bytes, and one more to terminate a line */
	size_t start, end, capacity;
	size_t scanned; /* bytes from start that are known to hold no newline */
	size_t limit;
	bool line_ended;
	weft_writer *tied;
	weft_byte_stream stream;
};

weft_reader *weft_reader_new(weft_byte_stream stream, size_t limit)
{
	if (!stream.read) {
		errno = EINVAL;
		return NULL;
	}

	weft_reader *reader = malloc(sizeof *reader);
	char *data = malloc(SMALLEST_BUFFER + 1);

	if (!reader || !data) {
		free(reader);
		free(data);
		errno = ENOMEM;
		return NULL;
	}
	*reader = (weft_reader){
		.data = data,
		.capacity = SMALLEST_BUFFER,
		.limit = limit ? LESSER(limit, (size_t)SSIZE_MAX / 4) : DEFAULT_LIMIT,
		.stream = stream,
	};
	return reader;
}

void weft_reader_free(weft_reader *reader)
{
	if (reader)
		free(reader->data);
	free(reader);
}

void weft_reader_tie(weft_reader *reader, weft_writer *writer)
{
	reader->tied = writer;
}

int wf_reader_flush_tied(weft_reader *reader, int64_t deadline)
{
	return reader->tied ? weft_writer_flush(reader->tied, deadline) : 0;
}

static size_t buffered(const weft_reader *reader)
{
	return reader->end - reader->start;
}

static char *take(weft_reader *reader, size_t count)
{
	char *taken = reader->data + reader->start;

	reader->start += count;
	reader->scanned -= LESSER(count, reader->scanned);
	return taken;
}

static int resize(weft_reader *reader, size_t capacity)
{
	char *data = realloc(reader->data, capacity + 1);

	if (!data)
		return -ENOMEM;
	reader->data = data;
	reader->capacity = capacity;
	return 0;
}

/* Fits an empty buffer to how much of it was last used. If that fails, the old one will do. */
static void rewind_empty(weft_reader *reader)
{
	size_t capacity = reader->capacity;

	if (reader->end == capacity)
		capacity *= 2;
	else if (reader->end && reader->end < capacity / 4)
		capacity /= 2;
	capacity = CLAMP(capacity, SMALLEST_BUFFER, STREAMING_BUFFER);
	reader->start = reader->end = 0;
	if (capacity != reader->capacity)
		(void)resize(reader, capacity);
}

/* At most limit bytes are buffered. */
static int make_room(weft_reader *reader)
{
	size_t held = buffered(reader);

	if (!held)
		rewind_empty(reader);
	if (reader->end < reader->capacity)
		return 0;
	if (held > reader->capacity / 2)
		return resize(reader, 2 * LESSER(reader->capacity, reader->limit));
	memmove(reader->data, reader->data + reader->start, held);
	reader->start = 0;
	reader->end = held;
	return 0;
}

static ssize_t read_stream(weft_reader *reader, void *buf, size_t len, int64_t deadline)
{
	int error = wf_reader_flush_tied(reader, deadline);

	return error ? error : reader->stream.read(reader->stream.context, buf, len, deadline);
}

/* Reads once. Returns as the stream does. */
static ssize_t fill(weft_reader *reader, int64_t deadline)
{
	int error = make_room(reader);

	if (error)
		return error;

	ssize_t count = read_stream(reader, reader->data + reader->end,
				    reader->capacity - reader->end, deadline);

	if (count > 0)
		reader->end += (size_t)count;
	return count;
}

ssize_t weft_reader_read(weft_reader *reader, void *buf, size_t len, int64_t deadline)
{
	if (!len)
		return 0;
	if (!buffered(reader)) {
		if (len >= reader->capacity)
			return read_stream(reader, buf, len, deadline);

		ssize_t count = fill(reader, deadline);

		if (count <= 0)
			return count;
	}
	len = LESSER(len, buffered(reader));
	memcpy(buf, take(reader, len), len);
	return (ssize_t)len;
}

/* Returns the length of the next line, with its end if it has one, or -errno. */
static ssize_t buffer_line(weft_reader *reader, int64_t deadline)
{
	for (;;) {
		const char *first = reader->data + reader->start;
		size_t span = LESSER(buffered(reader), reader->limit);
		const char *newline = memchr(first + reader->scanned, '\n', span - reader->scanned);

		if (newline)
			return newline + 1 - first;
		reader->scanned = span;
		if (buffered(reader) > reader->limit)
			return -EMSGSIZE;

		ssize_t count = fill(reader, deadline);

		if (count < 0)
			return count;
		if (!count)
			return span ? (ssize_t)span : -ENODATA;
	}
}

ssize_t weft_reader_line(weft_reader *reader, char **line, int64_t deadline)
{
	ssize_t length = buffer_line(reader, deadline);

	if (length < 0)
		return length;

	char *text = take(reader, (size_t)length);

	reader->line_ended = length && text[length - 1] == '\n';
	if (reader->line_ended)
		length -= length > 1 && text[length - 2] == '\r' ? 2 : 1;
	text[length] = '\0';
	if (line)
		*line = text;
	return length;
}

bool weft_reader_line_ended(const weft_reader *reader)
{
	return reader->line_ended;
}

ssize_t weft_reader_peek(weft_reader *reader, size_t count, char **data, int64_t deadline)
{
	if (count > reader->limit)
		return -EMSGSIZE;
	while (buffered(reader) < count) {
		ssize_t got = fill(reader, deadline);

		if (got <= 0)
			return got ? got : -ENODATA;
	}
	if (data)
		*data = reader->data + reader->start;
	return (ssize_t)buffered(reader);
}

int weft_reader_exact(weft_reader *reader, size_t count, char **data, int64_t deadline)
{
	ssize_t held = weft_reader_peek(reader, count, data, deadline);

	if (held < 0)
		return (int)held;
	take(reader, count);
	return 0;
}

void weft_reader_consume(weft_reader *reader, size_t count)
{
	if (count > buffered(reader))
		wf_fatal("weft_reader_consume: %zu bytes asked for, but %zu are buffered", count,
			 buffered(reader));
	take(reader, count);
}
