/* Activities on files, child processes, signals and the runtime's reports. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/soak/activity.h"

struct transfer {
	int from, to, back;
	size_t length;
};

static int read_back(void *arg)
{
	const struct transfer *transfer = arg;

	return read_pattern(weft_fd_stream(transfer->back), transfer->length);
}

static int send_file(void *arg)
{
	const struct transfer *transfer = arg;

	return weft_sendfile(transfer->to, transfer->from, 0, transfer->length, NULL,
			     at_the_latest());
}

static int check_file(int file, size_t length)
{
	unsigned char byte;
	int fds[2];
	ssize_t result = weft_pread(file, &byte, 1, 100, at_the_latest());

	if (result < 0)
		return (int)result;
	CHECK(result == 1 && byte == 100);

	int error = weft_socketpair(SOCK_STREAM, fds);

	if (error)
		return error;
	error = TOGETHER(1, (&(struct transfer){file, fds[0], fds[1], length}), send_file,
			 read_back);
	close_if_open(fds[0]);
	close_if_open(fds[1]);
	return error;
}

int use_files(int size)
{
	const char *folder = getenv("TMPDIR");
	size_t length = (size_t)size * 1000;
	char path[4096];

	(void)snprintf(path, sizeof path, "%s/weft-soak-%d-%lu", folder ? folder : "/tmp", getpid(),
		       (unsigned long)weft_task_id());

	int file = weft_open(path, O_RDWR | O_CREAT | O_EXCL, 0600, at_the_latest());

	if (file < 0)
		return file;

	int error = weft_unlink(path, at_the_latest());

	if (error)
		unlink(path);
	else if (!(error = write_pattern(weft_fd_stream(file), length)) &&
		 !(error = weft_fdatasync(file, at_the_latest())))
		error = check_file(file, length);
	close_if_open(file);
	return error;
}

static int write_and_close(void *arg)
{
	struct transfer *transfer = arg;
	int error = write_pattern(weft_fd_stream(transfer->to), transfer->length);

	close_if_open(transfer->to);
	transfer->to = -1;
	return error;
}

int use_children(int size)
{
	weft_process_options options = {
		.size = sizeof options, .in.kind = WEFT_STREAM_PIPE, .out.kind = WEFT_STREAM_PIPE};
	weft_process *child = weft_process_start((const char *[]){"cat", NULL}, &options);
	weft_exit end = {0};

	if (!child)
		return -errno;

	struct transfer transfer = {.to = weft_process_pipe(child, 0),
				    .back = weft_process_pipe(child, 1),
				    .length = (size_t)size * 2000};
	int error = TOGETHER(1, &transfer, write_and_close, read_back);

	if (!error)
		error = weft_process_wait(child, &end, at_the_latest());
	CHECK_EQ(end.code, 0);
	weft_process_free(child);
	close_if_open(transfer.to);
	close_if_open(transfer.back);
	return error;
}

int use_signals(int size)
{
	weft_signals *signals = weft_signals_new((int[]){SIGUSR1}, 1);

	(void)size;
	if (!signals)
		return -errno;
	/* To this thread, so that it has arrived before a failure can end the subscription. */
	CHECK_EQ(raise(SIGUSR1), 0);

	int result = weft_signals_wait(signals, at_the_latest());

	weft_signals_free(signals);
	CHECK(result < 0 || result == SIGUSR1);
	return result < 0 ? result : 0;
}

int use_statistics(int size)
{
	char *text = weft_stats_prometheus();

	(void)size;
	if (!text)
		return -errno;
	CHECK(strstr(text, "\nweft_tasks "));
	free(text);
	return 0;
}

int use_dump(int size)
{
	int sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
	int error = sink < 0 ? -errno : weft_dump(sink, 0);

	(void)size;
	if (sink >= 0)
		close(sink);
	return error;
}
