#include "tests/net/support.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
	CHUNK = 32 * 1024,
};

int64_t eventually(void)
{
	return weft_after(patiently(20 * WEFT_SECOND));
}

int64_t soon(void)
{
	return weft_after(2 * WEFT_MILLISECOND);
}

void settle(void)
{
	CHECK_EQ(weft_sleep(2 * WEFT_MILLISECOND), 0);
}

struct listener listen_on(const char *address, const weft_listen_options *options)
{
	struct listener listener = {.fd = weft_listen_with(address, options, eventually())};
	weft_address local;

	CHECK_OP(listener.fd, >=, 0);
	CHECK_EQ(weft_local_address(listener.fd, &local), 0);
	CHECK(weft_address_format(&local, listener.address, sizeof listener.address));
	return listener;
}

struct pair connect_to(const struct listener *listener)
{
	struct pair pair = {.near = weft_dial(listener->address, eventually())};

	CHECK_OP(pair.near, >=, 0);
	pair.far = weft_accept(listener->fd, eventually());
	CHECK_OP(pair.far, >=, 0);
	return pair;
}

struct pair tcp_pair(void)
{
	struct listener listener = listen_on("127.0.0.1:0", NULL);
	struct pair pair = connect_to(&listener);

	CHECK_EQ(weft_close(listener.fd), 0);
	return pair;
}

struct pair unix_pair(int type)
{
	int fds[2];

	CHECK_EQ(weft_socketpair(type, fds), 0);
	return (struct pair){fds[0], fds[1]};
}

struct pair plain_pipe(void)
{
	int fds[2];

	CHECK_EQ(pipe2(fds, O_CLOEXEC), 0);
	return (struct pair){fds[0], fds[1]};
}

void close_pair(struct pair pair)
{
	CHECK_EQ(weft_close(pair.near), 0);
	CHECK_EQ(weft_close(pair.far), 0);
}

weft_group *new_group(void)
{
	weft_group *group = weft_group_new(0);

	CHECK(group);
	return group;
}

void start(weft_group *group, weft_fn *fn, void *arg)
{
	CHECK_EQ(weft_group_go(group, fn, arg), 0);
}

void finish(weft_group *group)
{
	int error;

	CHECK_EQ(weft_group_wait(group, &error, eventually()), 0);
	CHECK_EQ(error, 0);
	weft_group_free(group);
}

void send_text(int fd, const char *text)
{
	CHECK_EQ(weft_write(fd, text, strlen(text), NULL, eventually()), 0);
}

void expect_text(int fd, const char *text)
{
	char buf[256];

	CHECK_EQ(weft_read(fd, buf, sizeof buf, eventually()), strlen(text));
	CHECK(!memcmp(buf, text, strlen(text)));
}

/* The period is prime, so that it matches no buffer's size. */
static const unsigned char *numbered_at(size_t offset)
{
	enum {
		PERIOD = 65521
	};
	static unsigned char bytes[PERIOD + CHUNK];
	static weft_mutex lock = WEFT_MUTEX_INIT;
	static bool filled;

	weft_mutex_lock(&lock);
	for (size_t index = 0; !filled && index < sizeof bytes; index++)
		bytes[index] = (unsigned char)next_random(&(uint64_t){index % PERIOD});
	filled = true;
	weft_mutex_unlock(&lock);
	return bytes + offset % PERIOD;
}

static size_t chunk_of(size_t length)
{
	return length < CHUNK ? length : CHUNK;
}

void number_bytes(void *buf, size_t offset, size_t length)
{
	for (size_t done = 0; done < length; done += CHUNK)
		memcpy((char *)buf + done, numbered_at(offset + done), chunk_of(length - done));
}

void check_numbered(const void *buf, size_t offset, size_t length)
{
	for (size_t done = 0; done < length; done += CHUNK)
		CHECK(!memcmp((const char *)buf + done, numbered_at(offset + done),
			      chunk_of(length - done)));
}

void send_numbered(int fd, size_t offset, size_t length)
{
	for (size_t done = 0; done < length; done += CHUNK)
		CHECK_EQ(weft_write(fd, numbered_at(offset + done), chunk_of(length - done), NULL,
				    eventually()),
			 0);
}

void expect_numbered(int fd, size_t offset, size_t length)
{
	char buf[CHUNK];

	for (size_t done = 0; done < length;) {
		ssize_t count = weft_read(fd, buf, chunk_of(length - done), eventually());

		CHECK_OP(count, >, 0);
		check_numbered(buf, offset + done, count);
		done += count;
	}
}

size_t fill_up(int fd)
{
	size_t total = 0, written;
	int error;

	do {
		error = weft_write(fd, numbered_at(total), CHUNK, &written, 0);
		total += written;
	} while (!error);
	CHECK_EQ(error, -ETIMEDOUT);
	return total;
}

int echo_until_end(void *fd)
{
	char buf[512];
	ssize_t count;

	while ((count = weft_read(AS_INT(fd), buf, sizeof buf, eventually())) > 0)
		CHECK_EQ(weft_write(AS_INT(fd), buf, count, NULL, eventually()), 0);
	CHECK_EQ(count, 0);
	return weft_close(AS_INT(fd));
}

int expect_x(void *fd)
{
	expect_text(AS_INT(fd), "x");
	return 0;
}
