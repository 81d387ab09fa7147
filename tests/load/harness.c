#include "tests/load/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char output[1 << 18];

const char *load_path(void)
{
	const char *path = getenv("WEFT_LOAD");

	CHECK(path);
	return path;
}

weft_process *start_load(const char *const *argv)
{
	weft_process_options options = {
		.size = sizeof options,
		.out.kind = WEFT_STREAM_PIPE,
		.err.kind = WEFT_STREAM_OUT,
	};
	weft_process *process = weft_process_start(argv, &options);

	CHECK(process);
	return process;
}

int finish_load(weft_process *process)
{
	int64_t deadline = weft_after(patiently(20 * WEFT_SECOND));
	int pipe = weft_process_pipe(process, 1);
	size_t length = 0;
	ssize_t count;
	weft_exit result;

	while ((count = weft_read(pipe, output + length, sizeof output - 1 - length, deadline)) > 0)
		length += (size_t)count;
	output[length] = '\0';
	CHECK_EQ(count, 0);
	CHECK_EQ(weft_process_wait(process, &result, deadline), 0);
	/* A sanitizer exits with the status of a run that had failures. */
	CHECK(!strstr(output, "Sanitizer") || says("no sanitizer's report"));
	weft_close(pipe);
	weft_process_free(process);
	return result.code;
}

bool says(const char *text)
{
	if (strstr(output, text))
		return true;
	fprintf(stderr, "no \"%s\" in:\n%.3000s\n", text, output);
	return false;
}

double figure(const char *name)
{
	char key[64];

	snprintf(key, sizeof key, "\"%s\": ", name);
	CHECK_SAYS(key);
	return strtod(strstr(output, key) + strlen(key), NULL);
}

/* Each test is a process of its own, with few servers. */
static struct mock {
	void (*handle)(int fd);
	int listener;
	char address[WEFT_ADDRESS_MAX];
} mocks[4];

static int handle_connection(void *arg)
{
	int fd = (int)((uintptr_t)arg / 4);

	mocks[(uintptr_t)arg % 4].handle(fd);
	return weft_close(fd);
}

static int accept_connections(void *arg)
{
	uintptr_t index = (uintptr_t)arg;

	for (int fd; (fd = weft_accept(mocks[index].listener, WEFT_FOREVER)) >= 0;)
		CHECK_EQ(weft_go(handle_connection, (void *)((uintptr_t)fd * 4 + index)), 0);
	return weft_close(mocks[index].listener);
}

const char *serve(void (*handle)(int fd))
{
	static uintptr_t count;
	weft_address address;

	CHECK_OP(count, <, 4);

	struct mock *mock = &mocks[count];

	mock->handle = handle;
	mock->listener = weft_listen("127.0.0.1:0");
	CHECK_EQ(weft_local_address(mock->listener, &address), 0);
	CHECK_EQ(weft_go(accept_connections, (void *)count++), 0);
	return weft_address_format(&address, mock->address, sizeof mock->address);
}
