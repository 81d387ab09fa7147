/* Workloads for sockets and files, and the variants of the echo server. */
#include "bench.h"

#include <inttypes.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#if HAVE_TLS
#include <weft/tls.h>
#endif

enum {
	ECHO_BUFFER = 2048,
	BULK_BUFFER = 64 << 10,
	MESSAGE_WORDS = 8,
	CLIENTS = 64,
	TRIPS_EACH = 500,
	READERS = 64,
	BLOCK = 4096,
};

static int64_t timeout; /* for each call of an echo, or 0 */
static weft_fn *handler;

static int64_t deadline(void)
{
	return timeout ? weft_after(timeout) : WEFT_FOREVER;
}

static void echo(weft_byte_stream stream, char *buffer, size_t size)
{
	ssize_t count;

	while ((count = stream.read(stream.context, buffer, size, deadline())) > 0)
		if (stream.write(stream.context, buffer, count, NULL, deadline()))
			break;
}

static int echo_socket(void *arg, char *buffer, size_t size)
{
	int fd = (int)(intptr_t)arg;

	echo(weft_fd_stream(fd), buffer, size);
	return weft_close(fd);
}

static int echo_small(void *arg)
{
	char buffer[ECHO_BUFFER];

	return echo_socket(arg, buffer, sizeof buffer);
}

static int echo_bulk(void *arg)
{
	char buffer[BULK_BUFFER];

	return echo_socket(arg, buffer, sizeof buffer);
}

/* Runs until the runtime ends. */
static int accept_all(void *listener)
{
	intptr_t fd;

	while ((fd = weft_accept((int)(intptr_t)listener, WEFT_FOREVER)) != -ECANCELED)
		CHECK(weft_go(handler, (void *)checked(fd, "weft_accept")));
	return 0;
}

static double serve(weft_fn *fn)
{
	handler = fn;
	return accept_all((void *)checked(weft_listen(arguments[0]), arguments[0]));
}

static double serve_bulk(void)
{
	return serve(echo_bulk);
}

static double serve_deadlines(void)
{
	timeout = 60 * WEFT_SECOND;
	return serve(echo_small);
}

/* Answers each line of input with the hogs' laps and the time. */
static int report_laps(void *arg)
{
	char byte;

	(void)arg;
	while (weft_read(STDIN_FILENO, &byte, 1, WEFT_FOREVER) > 0)
		if (byte == '\n')
			dprintf(STDOUT_FILENO, "%" PRId64 " %" PRId64 "\n", hog_laps(), weft_now());
	return 0;
}

static double serve_mixed(void)
{
	start_hogs(2);
	CHECK(weft_go(report_laps, NULL));
	return serve(echo_small);
}

static weft_byte_stream clients[CLIENTS];

static int make_trips(void *arg)
{
	weft_byte_stream stream = clients[(intptr_t)arg];
	int64_t request[MESSAGE_WORDS] = {0}, reply[MESSAGE_WORDS];

	for (; request[0] < TRIPS_EACH; request[0]++) {
		CHECK(stream.write(stream.context, request, sizeof request, NULL, WEFT_FOREVER));
		expect(stream.read(stream.context, reply, sizeof reply, WEFT_FOREVER),
		       sizeof reply);
		expect(reply[0], request[0]);
	}
	return 0;
}

/* Starts server on a socket, and times numbered messages to it and back from every client. */
static double time_trips(intptr_t fd, weft_fn *server, weft_byte_stream (*dial)(const char *))
{
	char text[WEFT_ADDRESS_MAX];
	weft_address address;

	CHECK(weft_local_address((int)fd, &address));
	CHECK(weft_go(server, (void *)fd));
	MADE(weft_address_format(&address, text, sizeof text));
	for (int i = 0; i < CLIENTS; i++)
		clients[i] = dial(text);

	int64_t start = weft_now();

	together(CLIENTS, make_trips);
	return ns_each(start, CLIENTS * TRIPS_EACH);
}

static int echo_datagrams(void *arg)
{
	int fd = (int)(intptr_t)arg;
	char buffer[ECHO_BUFFER];
	weft_address from;
	ssize_t count;

	while ((count = weft_recv_from(fd, buffer, sizeof buffer, &from, WEFT_FOREVER)) >= 0)
		if (weft_send_to(fd, buffer, count, &from, WEFT_FOREVER))
			break;
	if (!weft_cancelled())
		fail("the datagram server stopped", EIO);
	return 0;
}

static weft_byte_stream dial_udp(const char *address)
{
	return weft_fd_stream((int)CHECK(weft_dial_datagram(address, WEFT_FOREVER)));
}

static double udp(void)
{
	return time_trips(CHECK(weft_listen_datagram("127.0.0.1:0", NULL, WEFT_FOREVER)),
			  echo_datagrams, dial_udp);
}

#if HAVE_TLS
static weft_tls_context *server_context, *client_context;
static weft_tls_why why;

static int echo_tls(void *arg)
{
	int fd = (int)(intptr_t)arg;
	weft_tls *session = MADE(weft_tls_new(server_context, weft_fd_stream(fd), NULL));
	char buffer[ECHO_BUFFER];

	echo(weft_tls_stream(session), buffer, sizeof buffer);
	weft_tls_free(session);
	return weft_close(fd);
}

static weft_byte_stream dial_tls(const char *address)
{
	return weft_tls_stream(
		made(weft_tls_dial(client_context, address, &why, WEFT_FOREVER), why.text));
}

static double tls(void)
{
	weft_tls_options server = {
		.size = sizeof server, .certificate = arguments[0], .key = arguments[1]};
	weft_tls_options client = {.size = sizeof client, .authorities = arguments[0]};

	server_context = made(weft_tls_server_context(&server, &why), why.text);
	client_context = made(weft_tls_client_context(&client, &why), why.text);
	handler = echo_tls;
	return time_trips(CHECK(weft_listen("127.0.0.1:0")), accept_all, dial_tls);
}
#endif

static int file;
static uint64_t blocks;
static int64_t reading_ends;
static weft_histogram *latencies; /* one for each reader, or none */

/* Each block of the file begins with its own number. */
static int read_blocks(void *arg)
{
	alignas(BLOCK) int64_t buffer[BLOCK / sizeof(int64_t)];
	int64_t reads = 0, now = weft_now();

	for (uint64_t x = (uintptr_t)arg + 1; now < reading_ends; reads++) {
		x = crunch(x, 1);

		int64_t number = (int64_t)(x % blocks), start = now;

		expect(CHECK(weft_pread(file, buffer, BLOCK, number * BLOCK, WEFT_FOREVER)), BLOCK);
		expect(buffer[0], number);
		now = weft_now();
		if (latencies)
			weft_histogram_record(&latencies[(intptr_t)arg], now - start);
	}
	total += reads;
	return 0;
}

static double reads_per_second(int flags)
{
	double seconds = strtod(arguments[1], NULL);
	struct stat info;

	file = (int)checked(weft_open(arguments[0], O_RDONLY | flags, 0, WEFT_FOREVER),
			    arguments[0]);
	CHECK(weft_fstat(file, &info, WEFT_FOREVER));
	blocks = info.st_size / BLOCK;
	if (!blocks)
		fail(arguments[0], ENODATA);
	if (!(seconds > 0 && seconds <= 3600))
		fail("SECONDS must be above 0 and at most 3600", EINVAL);

	int64_t start = weft_now();

	reading_ends = start + (int64_t)(seconds * WEFT_SECOND);
	together(READERS, read_blocks);
	CHECK(weft_close(file));
	return WEFT_SECOND / ns_each(start, total);
}

static double file_direct(void)
{
	latencies = MADE(calloc(READERS, sizeof *latencies));

	int64_t start = cpu_time();
	double rate = reads_per_second(O_DIRECT);

	printf("cpu_us %.2f\n", (double)(cpu_time() - start) / 1e3 / (double)total);
	for (int i = 1; i < READERS; i++)
		weft_histogram_merge(latencies, &latencies[i]);
	printf("p99_us %.2f\n", (double)weft_histogram_percentile(latencies, 99) / 1e3);
	free(latencies);
	return rate;
}

static double file_cached(void)
{
	return reads_per_second(0);
}

const struct workload io_workloads[] = {
	{"udp", "ns/trip", .run = udp},
#if HAVE_TLS
	{"tls", "ns/trip", .run = tls, .arguments = "CERTIFICATE KEY"},
#endif
	{"file", "reads/s", .run = file_direct, .arguments = "PATH SECONDS"},
	{"file-cached", "reads/s", .run = file_cached, .arguments = "PATH SECONDS"},
	{"serve-bulk", "", .run = serve_bulk, .arguments = "ADDRESS"},
	{"serve-deadlines", "", .run = serve_deadlines, .arguments = "ADDRESS"},
	{"serve-mixed", "", .run = serve_mixed, .arguments = "ADDRESS"},
	{0},
};
