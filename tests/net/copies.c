/* weft_copy() and weft_sendfile(). */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/net/support.h"

enum {
	TOTAL = 3000017,
	OFFSET = 4099,
};

static int send_all(void *fd)
{
	send_numbered(AS_INT(fd), 0, TOTAL);
	return weft_close(AS_INT(fd));
}

static int expect_all(void *fd)
{
	expect_numbered(AS_INT(fd), 0, TOTAL);
	return weft_close(AS_INT(fd));
}

static int numbered_file(void)
{
	int file = memfd_create("numbered", MFD_CLOEXEC);

	send_numbered(file, 0, TOTAL);
	CHECK_EQ(lseek(file, 0, SEEK_SET), 0);
	return file;
}

static struct pair source_of_kind(int kind)
{
	if (kind == 3)
		return (struct pair){numbered_file(), -1};
	if (kind == 2)
		return plain_pipe();
	return kind ? unix_pair(SOCK_STREAM) : tcp_pair();
}

TASK_TEST(copies, stopped_copy_is_carried_on_by_a_read_or_a_copy)
{
	for (int kind = 0; kind < 4; kind++) {
		int before = count_descriptors();
		struct pair in = source_of_kind(kind), out = unix_pair(SOCK_STREAM);
		weft_group *group = new_group();
		size_t done = 0, copied;
		int error, stops = 0;

		if (in.far >= 0)
			start(group, send_all, AS_ARG(in.far));
		/* Nobody reads while it copies, so it keeps stopping with bytes in flight. */
		do {
			error = weft_copy(out.far, in.near, SIZE_MAX, &copied, weft_after(500000));
			CHECK(!error || error == -ETIMEDOUT);
			expect_numbered(out.near, done, copied);
			done += copied;
			if (stops++ % 2 && done + 10 < TOTAL) {
				CHECK(weft_wait_fd(in.near, POLLIN, eventually()) & POLLIN);
				expect_numbered(in.near, done, 10);
				done += 10;
			}
		} while (error);
		CHECK(done == TOTAL && stops > 2);
		finish(group);
		close_pair(out);
		weft_close(in.near);
		CHECK_EQ(count_descriptors(), before);
	}
}

TASK_TEST(copies, copy_stops_at_its_limit)
{
	struct pair in = tcp_pair(), out = tcp_pair();
	weft_group *group = new_group();
	size_t copied;

	start(group, send_all, AS_ARG(in.far));
	start(group, expect_all, AS_ARG(out.near));
	CHECK_EQ(weft_copy(out.far, in.near, TOTAL - OFFSET, &copied, eventually()), 0);
	CHECK_EQ(copied, TOTAL - OFFSET);
	CHECK_EQ(weft_copy(out.far, in.near, SIZE_MAX, &copied, eventually()), 0);
	CHECK_EQ(copied, OFFSET);
	finish(group);
	close_pair((struct pair){in.near, out.far});
}

TASK_TEST(copies, endless_copy_keeps_its_deadline)
{
	struct pair ends = {open("/dev/zero", O_RDONLY), open("/dev/null", O_WRONLY)};
	size_t copied;

	CHECK_EQ(weft_copy(ends.far, ends.near, SIZE_MAX, &copied, soon()), -ETIMEDOUT);
	CHECK_OP(copied, >, 0);
	close_pair(ends);
}

static int read_some_and_leave(void *fd)
{
	expect_numbered(AS_INT(fd), 0, TOTAL / 3);
	return weft_close(AS_INT(fd));
}

TASK_TEST(copies, departed_reader_ends_a_copy_without_sigpipe)
{
	struct pair in = unix_pair(SOCK_STREAM), out = unix_pair(SOCK_STREAM);
	weft_group *group = new_group();
	int file = numbered_file();
	size_t copied;

	CHECK(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
	start(group, send_all, AS_ARG(in.far));
	start(group, read_some_and_leave, AS_ARG(out.near));
	CHECK_EQ(weft_copy(out.far, in.near, SIZE_MAX, &copied, eventually()), -EPIPE);
	expect_numbered(in.near, copied, TOTAL - copied);
	CHECK_EQ(weft_sendfile(out.far, file, 0, TOTAL, NULL, eventually()), -EPIPE);
	finish(group);
	close_pair((struct pair){in.near, out.far});
	weft_close(file);
}

TASK_TEST(copies, sendfile_sends_its_range_and_reports_a_stop)
{
	struct pair pairs[] = {tcp_pair(), unix_pair(SOCK_STREAM), plain_pipe()};
	int file = numbered_file();
	size_t sent;

	CHECK_EQ(weft_sendfile(pairs[1].far, file, OFFSET, TOTAL, &sent, soon()), -ETIMEDOUT);
	expect_numbered(pairs[1].near, OFFSET, sent);
	CHECK_EQ(weft_sendfile(pairs[1].far, file, -1, 1, NULL, eventually()), -EINVAL);
	CHECK_EQ(weft_sendfile(pairs[1].far, -1, 0, 1, NULL, eventually()), -EBADF);

	for (int index = 0; index < 3; index++) {
		weft_group *group = new_group();

		start(group, expect_all, AS_ARG(pairs[index].near));
		CHECK_EQ(weft_sendfile(pairs[index].far, file, 0, OFFSET, &sent, eventually()), 0);
		CHECK_EQ(sent, OFFSET);
		CHECK_EQ(weft_sendfile(pairs[index].far, file, OFFSET, TOTAL, &sent, eventually()),
			 -ENODATA);
		CHECK_EQ(sent, TOTAL - OFFSET);
		finish(group);
		weft_close(pairs[index].far);
	}
	CHECK_EQ(lseek(file, 0, SEEK_CUR), 0);
	weft_close(file);
}

TASK_TEST(copies, first_message_is_not_cut_short_or_in_two)
{
	static char message[10000];

	for (int kind = 0; kind < 2; kind++) {
		struct pair in = unix_pair(kind ? SOCK_STREAM : SOCK_DGRAM);
		struct pair out = unix_pair(kind ? SOCK_DGRAM : SOCK_STREAM);

		number_bytes(message, 0, sizeof message);
		CHECK_EQ(weft_write(in.far, message, sizeof message, NULL, eventually()), 0);
		CHECK_EQ(weft_copy(out.far, in.near, sizeof message, NULL, eventually()), 0);
		CHECK_EQ(weft_read(out.near, message, sizeof message, eventually()),
			 sizeof message);
		check_numbered(message, 0, sizeof message);
		close_pair(in);
		close_pair(out);
	}
}
