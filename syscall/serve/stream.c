/* A descriptor as a stream of bytes. */
#include <weft/buffer.h>
#include <weft/io.h>

static ssize_t read_descriptor(void *context, void *buf, size_t len, int64_t deadline)
{
	return weft_read((int)(intptr_t)context, buf, len, deadline);
}

static int write_descriptor(void *context, const void *buf, size_t len, size_t *written,
			    int64_t deadline)
{
	return weft_write((int)(intptr_t)context, buf, len, written, deadline);
}

weft_byte_stream weft_fd_stream(int fd)
{
	return (weft_byte_stream){read_descriptor, write_descriptor, (void *)(intptr_t)fd};
}
