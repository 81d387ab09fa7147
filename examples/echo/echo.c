/* An echo server, with one task per connection: echo [ADDRESS] */
#include <stdio.h>
#include <weft.h>

static int echo(void *arg)
{
	int fd = (int)(intptr_t)arg;
	char buf[2048];
	ssize_t n;

	while ((n = weft_read(fd, buf, sizeof buf, WEFT_FOREVER)) > 0)
		if (weft_write(fd, buf, n, NULL, WEFT_FOREVER) < 0)
			break;
	return weft_close(fd);
}

static int serve(void *address)
{
	int listener = weft_listen(address);

	if (listener < 0) {
		fprintf(stderr, "%s: %s\n", (char *)address, weft_address_error(address, listener));
		return listener;
	}
	for (;;) {
		int fd = weft_accept(listener, WEFT_FOREVER);

		if (fd < 0)
			weft_sleep(10 * WEFT_MILLISECOND); /* out of descriptors, for now */
		else if (weft_go(echo, (void *)(intptr_t)fd) < 0)
			weft_close(fd);
	}
}

int main(int argc, char **argv)
{
	return weft_run(NULL, serve, argc > 1 ? argv[1] : (char *)"127.0.0.1:7000") < 0;
}
