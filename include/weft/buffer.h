/*
 * Buffered reading and writing, over a descriptor, TLS or any other stream.
 *
 * A reader or a writer is for one task at a time. Their calls park only when they reach the stream,
 * and only then heed a deadline or a cancel; they pass on the stream's errors. No failure loses a
 * byte, so after a timeout the same call can be made again.
 */
#ifndef WEFT_BUFFER_H
#define WEFT_BUFFER_H

#include <weft/base.h>

WEFT_BEGIN_DECLS

/** A stream of bytes. Its functions behave as weft_read() and weft_write() do. */
typedef struct weft_byte_stream {
	ssize_t (*read)(void *context, void *buf, size_t len, int64_t deadline);
	int (*write)(void *context, const void *buf, size_t len, size_t *written, int64_t deadline);
	void *context;
} weft_byte_stream;

/** Returns the stream that reads and writes a descriptor. Any thread; never parks. */
WEFT_API weft_byte_stream weft_fd_stream(int fd);

/** Gathers small writes into large ones. */
typedef struct weft_writer weft_writer;

/**
 * Makes a writer that holds up to capacity bytes; 0 means 16 KiB. Its memory grows as it is used.
 * Any thread; never parks. Returns NULL with errno set to ENOMEM or EINVAL.
 */
WEFT_API weft_writer *weft_writer_new(weft_byte_stream stream, size_t capacity);

/**
 * Frees a writer, with whatever was not flushed, and leaves the stream open. NULL is ignored.
 * Any thread; never parks.
 */
WEFT_API void weft_writer_free(weft_writer *writer);

/**
 * Adds len bytes, first flushing if they do not fit. More than the capacity goes straight to the
 * stream. May park. Returns 0 or -errno. Either way *taken receives the number of bytes that were
 * sent or are held for the next flush.
 */
WEFT_API int weft_writer_write(weft_writer *writer, const void *buf, size_t len, size_t *taken,
			       int64_t deadline);

/**
 * Adds text formatted as by printf(3): all of it, or on failure none. May park. Returns 0,
 * -EMSGSIZE if the text is longer than the capacity, or -errno.
 */
WEFT_API int weft_writer_printf(weft_writer *writer, int64_t deadline, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/** Sends all that is held. May park. Returns 0, or -errno with the rest still held. */
WEFT_API int weft_writer_flush(weft_writer *writer, int64_t deadline);

/** Returns the number of bytes that await a flush. Never parks. */
WEFT_API size_t weft_writer_buffered(const weft_writer *writer);

/**
 * Reads ahead, and hands out lines and exact counts in place. What it hands out stays valid until
 * the next call that reads from it, and may be changed.
 */
typedef struct weft_reader weft_reader;

/**
 * Makes a reader whose longest line, with its end, or exact count is limit bytes; 0 means 64 KiB.
 * Its memory starts at 4 KiB, grows with the bytes that arrive and shrinks again. Any thread; never
 * parks. Returns NULL with errno set to ENOMEM or EINVAL.
 */
WEFT_API weft_reader *weft_reader_new(weft_byte_stream stream, size_t limit);

/** Frees a reader, and leaves the stream open. NULL is ignored. Any thread; never parks. */
WEFT_API void weft_reader_free(weft_reader *reader);

/**
 * Has the reader flush writer whenever it is about to read from its stream; NULL undoes that. So
 * replies to pipelined requests leave together, and none is held back while the task waits for the
 * peer. One task must use both. Never parks.
 */
WEFT_API void weft_reader_tie(weft_reader *reader, weft_writer *writer);

/** As weft_read(): takes up to len bytes, and returns the count, 0 at the end, or -errno. */
WEFT_API ssize_t weft_reader_read(weft_reader *reader, void *buf, size_t len, int64_t deadline);

/**
 * Takes a line. *line receives it as a string, without its "\n" or "\r\n"; the stream's last line
 * need not have one. May park. Returns the length; -ENODATA at the end of the stream; -EMSGSIZE if
 * the line is over the limit, in which case nothing is taken; or -errno.
 */
WEFT_API ssize_t weft_reader_line(weft_reader *reader, char **line, int64_t deadline);

/** Tells whether the last line taken had its end, or was cut off by the stream's. Never parks. */
WEFT_API bool weft_reader_line_ended(const weft_reader *reader);

/**
 * Takes exactly count bytes, or on failure none. *data receives their address. May park. Returns 0,
 * -ENODATA if the stream ends first, -EMSGSIZE if count is over the limit, or -errno.
 */
WEFT_API int weft_reader_exact(weft_reader *reader, size_t count, char **data, int64_t deadline);

/**
 * Shows all that is buffered without taking it, first reading until that is at least count bytes.
 * Never parks if count is 0. Returns the number of bytes at *data, or fails as weft_reader_exact()
 * does.
 */
WEFT_API ssize_t weft_reader_peek(weft_reader *reader, size_t count, char **data, int64_t deadline);

/** Takes count bytes that were peeked at. Aborts if fewer are buffered. Never parks. */
WEFT_API void weft_reader_consume(weft_reader *reader, size_t count);

WEFT_END_DECLS

#endif
