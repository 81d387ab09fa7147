/* weft-load, as a user runs it. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/load/harness.h"
#include "tools/load/text.h"

#define MS WEFT_MILLISECOND
/* For runs in which nothing should time out, however slow the machine. */
#define PATIENT_JSON "--timeout=1m", "--json"

static atomic_long connections, served;
static _Atomic int64_t stop_from, stop_until;

Test(load, quantities_are_read_as_people_type_them)
{
	static const struct {
		enum quantity kind;
		const char *text;
		double value; /* or -1 if it is refused */
	} cases[] = {
		{QUANTITY_COUNT, "10k", 1e4},      {QUANTITY_COUNT, " 10,000\r\n", 1e4},
		{QUANTITY_COUNT, "1.5M", 1.5e6},   {QUANTITY_COUNT, "1e3", 1e3},
		{QUANTITY_COUNT, "1,5", -1},       {QUANTITY_COUNT, "-1", -1},
		{QUANTITY_COUNT, "nan", -1},       {QUANTITY_COUNT, "0x10", -1},
		{QUANTITY_COUNT, "", -1},          {QUANTITY_COUNT, "1.2.3", -1},
		{QUANTITY_BYTES, "4KiB", 4096},    {QUANTITY_BYTES, "4 kb", 4096},
		{QUANTITY_BYTES, "1g", 0x1p30},    {QUANTITY_BYTES, "4s", -1},
		{QUANTITY_TIME, "1.5s", 1.5e9},    {QUANTITY_TIME, "2", 2e9},
		{QUANTITY_TIME, "250MS", 2.5e8},   {QUANTITY_TIME, "2m", 120e9},
		{QUANTITY_TIME, "5\u00b5s", 5e3},  {QUANTITY_TIME, "1m30s", 90e9},
		{QUANTITY_TIME, "1h 1 s", 3601e9}, {QUANTITY_TIME, "1h30", -1},
		{QUANTITY_TIME, "1s1m", -1},       {QUANTITY_TIME, "1 5ms", -1},
		{QUANTITY_RATE, "10K/s", 1e4},     {QUANTITY_RATE, "30 / min", 0.5},
		{QUANTITY_RATE, "5/day", -1},      {QUANTITY_PERCENT, "30%", 30},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		double value;

		if (!parse_quantity(cases[i].text, cases[i].kind, &value))
			value = -1;
		cr_assert(value == cases[i].value, "'%s' gave %g", cases[i].text, value);
	}
	cr_assert(!strcmp(show(QUANTITY_COUNT, 1234567).text, "1,234,567"));
	cr_assert(!strcmp(show(QUANTITY_TIME, 1234567).text, "1.23 ms"));
	cr_assert(!strcmp(show(QUANTITY_BYTES, 1023).text, "1023 B"));
}

/* Nothing listens on an abstract socket with this name. */
#define NOWHERE "unix:@weft-load-test-nowhere"
#define TO_NOWHERE "--connect-to=unix:@weft-load-test-nowhere"

TASK_TEST(load, bad_command_lines_name_the_cause)
{
	static const char *const cases[][6] = {
		{"there is no default", "echo"},
		{"expected echo, http or file", "http://x/"},
		{"no flag --conections", "echo", NOWHERE, "--conections=3"},
		{"--duration takes a time", "echo", NOWHERE, "-d5x"},
		{"--connections must be from 1", "echo", NOWHERE, "-c", "0"},
		{"whole number", "echo", NOWHERE, "-c1.5"},
		{"--rate needs a value", "echo", NOWHERE, "-R"},
		{"--direct does not apply to echo", "echo", NOWHERE, "--direct"},
		{"scripts are not supported", "echo", NOWHERE, "-s", "x.lua"},
		{"must begin with http", "http", "ftp://x/", TO_NOWHERE},
		{"needs a host", "http", "http://:80/", TO_NOWHERE},
		{"port must be", "http", "x:65536", TO_NOWHERE},
		{"line break", "http", "x", TO_NOWHERE, "-HA: b\r\nC: d"},
		{"not an HTTP method", "http", "x", TO_NOWHERE, "-XGET /"},
		{"disagrees", "http", "x", TO_NOWHERE, "-HContent-Length: 3"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		int status = LOAD(cases[i][1], cases[i][2], cases[i][3], cases[i][4]);

		CHECK_SAYS(cases[i][0]);
		CHECK_EQ(status, 2);
	}
}

TASK_TEST(load, refusal_and_too_few_descriptors_name_the_cause)
{
	CHECK_EQ(LOAD("echo", NOWHERE), 1);
	CHECK_SAYS("refused");
	CHECK_EQ(finish_load(start_load((const char *[]){"sh", "-c", "ulimit -n 200 && exec \"$@\"",
							 "sh", load_path(), "echo", NOWHERE, "-c1k",
							 NULL})),
		 1);
	CHECK_SAYS("but the limit is 200");
}

static void echo(int fd)
{
	char buffer[16384];

	connections++;
	for (ssize_t count; (count = weft_read(fd, buffer, sizeof buffer, WEFT_FOREVER)) > 0;) {
		served += count;
		if (weft_now() >= stop_from)
			weft_sleep_until(stop_until);
		if (weft_write(fd, buffer, (size_t)count, NULL, WEFT_FOREVER))
			break;
	}
}

static void await_traffic(long bytes)
{
	for (int64_t end = weft_after(patiently(20 * WEFT_SECOND)); served < bytes; weft_sleep(MS))
		CHECK_OP(weft_now(), <, end);
}

TASK_TEST(load, echo_counts_agree_with_the_server)
{
	const char *address = serve(echo);

	CHECK_EQ(LOAD("echo", address, "-c5", "-n1k", "-p3", "--size=100", PATIENT_JSON), 0);
	CHECK(figure("requests") == 1000 && figure("bytes_read") == 100000);
	CHECK(atomic_exchange(&served, 0) == 100000 && atomic_exchange(&connections, 0) == 5);

	CHECK_EQ(LOAD("echo", address, "-w20ms", "-d50ms", PATIENT_JSON), 0);
	CHECK_EQ(served, 64 * (figure("requests") + figure("warmup_requests")));

	connections = 0;
	CHECK_EQ(LOAD("ECHO", address, "--churn", "-n50", "-T1m"), 0);
	CHECK_SAYS("requests/s (50 in");
	CHECK_SAYS("p99.99");
	CHECK_SAYS("####");
	CHECK_EQ(connections, 50);
}

TASK_TEST(load, echo_beyond_the_socket_buffers_does_not_deadlock)
{
	const char *address = serve(echo);

	CHECK_EQ(LOAD("echo", address, "-c1", "-n2", "--size=16MiB", PATIENT_JSON), 0);
	CHECK_EQ(served, 32 << 20);
	CHECK_EQ(LOAD("echo", address, "--bulk", "-n100", PATIENT_JSON), 0);
	CHECK_OP(figure("bytes_read"), >=, 100 << 16);
}

static void repeat_first_message(int fd)
{
	char first[64], later[64];

	for (char *into = first; weft_read(fd, into, 64, WEFT_FOREVER) == 64; into = later)
		weft_write(fd, first, 64, NULL, WEFT_FOREVER);
}

static void stay_silent(int fd)
{
	weft_wait_fd(fd, POLLRDHUP, WEFT_FOREVER);
}

TASK_TEST(load, wrong_bytes_and_silence_are_errors)
{
	CHECK_EQ(LOAD("echo", serve(repeat_first_message), "-c1", "-n10", PATIENT_JSON), 1);
	CHECK(figure("requests") == 5 && figure("wrong bytes") == 5);
	CHECK_EQ(LOAD("echo", serve(stay_silent), "-c2", "-n8", "-p4", "-T30ms", "--json"), 1);
	CHECK(figure("timeout") == 8 && figure("min") >= 30000);
}

/*
 * Of requests spread evenly over a run, those due in a stop wait until its end. So the slowest
 * share s of all of them waited at least stop - s * run.
 */
TASK_TEST(load, open_loop_percentiles_match_the_arithmetic_of_a_stopped_server)
{
	const double run_ms = 1500, stop_ms = 900;
	weft_process *load = START_LOAD("echo", serve(echo), "-c4", "-R400", "-n600", PATIENT_JSON);
	static const struct {
		const char *name;
		double share;
	} percentiles[] = {{"p50", 0.5}, {"p75", 0.25}, {"p90", 0.1}, {"p99", 0.01}, {"max", 0}};

	await_traffic(1);
	stop_from = weft_after(100 * MS);
	stop_until = stop_from + (int64_t)stop_ms * MS;
	CHECK_EQ(finish_load(load), 0);
	for (size_t i = 0; i < COUNT_OF(percentiles); i++) {
		double expected = stop_ms - percentiles[i].share * run_ms;
		double found = figure(percentiles[i].name) / 1000;

		CHECK_OP(found, >=, expected * 0.99 - 10);
		CHECK_OP(found, <=, expected + 140 * slowdown());
	}
	CHECK_EQ(figure("requests"), 600);
	CHECK_SAYS("waited for a free connection");
}

TASK_TEST(load, interrupt_still_prints_the_report)
{
	weft_process *load = START_LOAD("echo", serve(echo), "-c1", "-d1h", PATIENT_JSON);

	await_traffic(640);
	CHECK_EQ(weft_process_kill(load, SIGINT), 0);
	CHECK_EQ(finish_load(load), 128 + SIGINT);
	CHECK_SAYS("\"interrupted\": true");
	CHECK(figure("requests") >= 9 && figure("failed") == 0);
}

/* What the HTTP server does. A '|' in the reply is a pause, and a final '$' closes. */
static _Atomic(const char *) reply;
static char request[1024];
static weft_mutex request_lock = WEFT_MUTEX_INIT;

static bool take_request(weft_reader *reader)
{
	char text[sizeof request], *line;
	size_t length = 0, body = 0;
	ssize_t count;

	while ((count = weft_reader_line(reader, &line, WEFT_FOREVER)) > 0) {
		length += (size_t)snprintf(text + length, sizeof text - length, "%s\n", line);
		if (!strncmp(line, "Content-Length:", 15))
			body = strtoul(line + 15, NULL, 10);
	}
	if (count || weft_reader_exact(reader, body, &line, WEFT_FOREVER))
		return false;
	weft_mutex_lock(&request_lock);
	snprintf(request, sizeof request, "%.*s\n%.*s", (int)length, text, (int)body, line);
	weft_mutex_unlock(&request_lock);
	served++;
	return true;
}

static void answer(weft_byte_stream stream)
{
	weft_reader *reader = weft_reader_new(stream, 0);
	const char *next = "";

	connections++;
	while (*next != '$' && take_request(reader)) {
		for (next = reply; *next && *next != '$';) {
			size_t length = strcspn(next, "|$");

			stream.write(stream.context, next, length, NULL, WEFT_FOREVER);
			next += length;
			if (*next == '|' && !weft_sleep(MS))
				next++;
			else
				break;
		}
	}
	weft_reader_free(reader);
}

/* Closing with requests unread would reset the connection. */
static void http(int fd)
{
	answer(weft_fd_stream(fd));
	weft_shutdown(fd, SHUT_WR);
	stay_silent(fd);
}

#define OK "HTTP/1.1 200 OK\r\n"
#define HELLO OK "Content-Length: 5\r\n\r\nhello"

TASK_TEST(load, http_responses_are_framed_and_judged)
{
	static const struct {
		const char *reply, *flag, *outcome;
		int connections;
	} cases[] = {
		{HELLO, "--expect=hello", "requests", 1},
		{HELLO, "--expect=hell", "wrong bytes", 1},
		{HELLO, "--expect=hello!", "wrong bytes", 1},
		{"HTTP/1.|1 200\ncontent-LENGTH:5 \n|\nhe|llo", "--expect=hello", "requests", 1},
		{OK "Transfer-Encoding: gzip, Chunked\r\n\r\n1;a=b\r\nh\r|\nA\r\nello|, all!\r\n"
		    "0\r\nTrailer: x\r\n\r\n",
		 "--expect=hello, all!", "requests", 1},
		{"HTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\n" HELLO, "-L", "requests", 1},
		{OK "Content-Length: 5\r\n\r\n", "-Xhead", "requests", 1},
		{"HTTP/1.1 204 No Content\r\n\r\n", "-L", "requests", 1},
		{"HTTP/1.0 200 OK\r\n\r\nhel|lo$", "--expect=hello", "requests", 4},
		{OK "Connection: Close\r\nContent-Length: 0\r\n\r\n$", "-L", "requests", 4},
		{"HTTP/1.1 404 No\r\nContent-Length: 0\r\n\r\n", "-L", "HTTP 404", 1},
		{"HTTP/1.1 404 No\r\nContent-Length: 0\r\n\r\n", "--status=404", "requests", 1},
		{OK "Content-Length: 6\r\n\r\nhello$", "-L", "closed by the server", 2},
		{OK "Content-Length: -1\r\n\r\n", "-L", "malformed response", 2},
		{OK "Content-Length: 99999999999999999999\r\n\r\n", "-L", "malformed response", 2},
		{"SSH-2.0-OpenSSH\r\n", "-L", "malformed response", 2},
	};
	const char *address = serve(http);

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		reply = cases[i].reply;
		connections = 0;

		int status =
			LOAD("http", address, "-c1", "-n4", "-p2", cases[i].flag, PATIENT_JSON);

		CHECK(figure(cases[i].outcome) == 4 || says(cases[i].reply));
		CHECK_EQ(status, strcmp(cases[i].outcome, "requests") != 0);
		CHECK_EQ(connections, cases[i].connections);
	}
}

TASK_TEST(load, http_request_is_what_was_typed)
{
	reply = HELLO;
	CHECK_EQ(LOAD("http", " HTTP://Site.test:81?a b=\"\xff\n\xc3\xa9#part", "--connect-to",
		      serve(http), "-n1", "-X", "put", "-H", "Accept:  */* \r\n", "--body", "%s",
		      PATIENT_JSON),
		 0);
	weft_mutex_lock(&request_lock);
	CHECK(!strcmp(request, "PUT /?a%20b=\"%FF%0A%C3%A9 HTTP/1.1\nAccept: */*\n"
			       "Host: Site.test:81\nContent-Length: 2\n\n%s"));
	weft_mutex_unlock(&request_lock);
	CHECK_SAYS("?a b=\\\"\\ufffd\\u000a\xc3\xa9#part\"");
}

TASK_TEST(load, idle_connection_that_the_server_closed_is_no_error)
{
	reply = HELLO "$";
	CHECK_EQ(LOAD("http", serve(http), "-c1", "-n2", "-R1", PATIENT_JSON), 0);
	CHECK_EQ(served, 2);
}

static char folder[] = "/tmp/weft-load-XXXXXX";

/* Moves to an empty folder. */
static void enter_folder(void)
{
	CHECK(mkdtemp(folder) && !chdir(folder));
}

#if WITH_TLS
#include <weft/tls.h>

static weft_tls_context *context;

static void https(int fd)
{
	weft_tls *tls = weft_tls_new(context, weft_fd_stream(fd), NULL);

	answer(weft_tls_stream(tls));
	weft_tls_free(tls);
}

TASK_TEST(load, https_verifies_the_server_unless_told_not_to)
{
	enter_folder();
	CHECK_EQ(finish_load(start_load((const char *[]){"openssl", "req", "-x509", "-newkey",
							 "ed25519", "-nodes", "-subj", "/CN=t",
							 "-addext", "subjectAltName=DNS:site.test",
							 "-keyout", "key", "-out", "cert", NULL})),
		 0);
	context = weft_tls_server_context(&(weft_tls_options){.certificate = "cert", .key = "key"},
					  NULL);
	CHECK(context);
	reply = HELLO;

	const char *address = serve(https);

	CHECK_EQ(LOAD("http", "https://site.test", "--connect-to", address, "--ca-file=cert", "-c3",
		      "-n30", "-p4", "--expect=hello", PATIENT_JSON),
		 0);
	CHECK_EQ(served, 30);
	CHECK_EQ(LOAD("http", "https://other.test", "--connect-to", address, "--ca-file=cert"), 1);
	CHECK_SAYS("mismatch");
	CHECK_EQ(LOAD("http", "https://other.test", "--connect-to", address, "-kn1", "-T1m"), 0);
	CHECK(!unlink("key") && !unlink("cert") && !rmdir(folder));
}
#else
TASK_TEST(load, https_says_that_it_was_not_built)
{
	CHECK_EQ(LOAD("http", "https://site.test", TO_NOWHERE), 2);
	CHECK_SAYS("built without libweft-tls");
}
#endif

static void read_file(char *into, size_t size)
{
	int fd = weft_open("data", O_RDONLY, 0, WEFT_FOREVER);

	CHECK_EQ(weft_pread(fd, into, size + 1, 0, WEFT_FOREVER), size);
	weft_close(fd);
}

TASK_TEST(load, file_is_overwritten_only_when_allowed_and_only_within_size)
{
	enum {
		SIZE = 65536
	};
	static char before[SIZE + 1], after[SIZE + 1];

	enter_folder();
	CHECK_EQ(LOAD("file", "data"), 1);
	CHECK_SAYS("give --size");
	CHECK_EQ(LOAD("file", "data", "--size=64k", "--writes=50", "-n400", PATIENT_JSON), 0);
	CHECK(figure("bytes_read") + figure("bytes_written") == 400 * 4096);
	CHECK(figure("bytes_read") > 100 * 4096 && figure("bytes_written") > 100 * 4096);
	read_file(before, SIZE);

	CHECK_EQ(LOAD("file", "data", "--size=64k", "--writes=1"), 1);
	CHECK_SAYS("--overwrite");
	CHECK_EQ(LOAD("file", "data", "--size=1M", "--overwrite"), 1);
	CHECK_SAYS("has 65,536 bytes");
	CHECK_EQ(LOAD("file", "data", "--overwrite", "-n100", "-T1m"), 0);
	read_file(after, SIZE);
	CHECK(!memcmp(before, after, SIZE));

	CHECK_EQ(LOAD("file", "data", "--size=32k", "--writes=100", "--overwrite", "--sequential",
		      "-b1k", "-n32", "-T1m"),
		 0);
	read_file(after, SIZE);
	for (int at = 0; at < SIZE; at += 1024)
		CHECK_EQ(!memcmp(before + at, after + at, 1024), at >= SIZE / 2);
	CHECK(!unlink("data") && !rmdir(folder));
}

TASK_TEST(load, says_when_it_was_itself_the_bottleneck)
{
	weft_process *load = START_LOAD("echo", serve(echo), "-c50", "-R200", "-n60", PATIENT_JSON);

	await_traffic(1);
	CHECK_EQ(weft_process_kill(load, SIGSTOP), 0);
	weft_sleep(100 * MS);
	CHECK_EQ(weft_process_kill(load, SIGCONT), 0);
	CHECK_EQ(finish_load(load), 0);
	CHECK_SAYS("\"tool_limited\": true");
	CHECK_SAYS("weft-load itself");
}
