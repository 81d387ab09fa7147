#include <fcntl.h>
#include <string.h>

#include "tests/support/support.h"

/* A stream in memory that moves bytes in pieces of random size, and times out at random. */
struct script {
	char *data;
	size_t length, at;
	size_t longest_piece;
	bool stalls;
	uint64_t random;
	size_t calls, last_asked;
};

static size_t next_piece(struct script *script, size_t len)
{
	size_t piece = 1 + next_random(&script->random) % script->longest_piece;

	script->calls++;
	piece = piece < len ? piece : len;
	return piece < script->length - script->at ? piece : script->length - script->at;
}

static bool stalls_now(struct script *script)
{
	return script->stalls && next_random(&script->random) % 3 == 0;
}

static ssize_t script_read(void *context, void *buf, size_t len, int64_t deadline)
{
	struct script *script = context;
	size_t piece = next_piece(script, len);

	(void)deadline;
	CHECK(len > 0);
	script->last_asked = len;
	if (stalls_now(script))
		return -ETIMEDOUT;
	memcpy(buf, script->data + script->at, piece);
	script->at += piece;
	return (ssize_t)piece;
}

static int script_write(void *context, const void *buf, size_t len, size_t *written,
			int64_t deadline)
{
	struct script *script = context;
	bool stalled = stalls_now(script);
	size_t piece = next_piece(script, len);

	(void)deadline;
	*written = stalled ? piece : len;
	CHECK(*written <= script->length - script->at);
	memcpy(script->data + script->at, buf, *written);
	script->at += *written;
	return stalled ? -ETIMEDOUT : 0;
}

static weft_byte_stream stream_of(struct script *script)
{
	return (weft_byte_stream){script_read, script_write, script};
}

static struct script text_script(char *text, size_t longest_piece)
{
	return (struct script){
		.data = text, .length = strlen(text), .longest_piece = longest_piece};
}

static void expect_line(weft_reader *reader, const char *expected, bool ended)
{
	char *line = NULL;

	CHECK_EQ(weft_reader_line(reader, &line, 0), strlen(expected));
	CHECK(!strcmp(line, expected));
	CHECK_EQ(weft_reader_line_ended(reader), ended);
}

Test(buffer, lines_end_in_either_way_and_stop_at_the_limit)
{
	char text[] = "one\r\n\n\r\na\rb\n1234567\n12345678\n12345678", *data;
	struct script script = text_script(text, 1);
	weft_reader *reader = weft_reader_new(stream_of(&script), 8);

	expect_line(reader, "one", true);
	expect_line(reader, "", true);
	expect_line(reader, "", true);
	expect_line(reader, "a\rb", true);
	expect_line(reader, "1234567", true);
	CHECK_EQ(weft_reader_line(reader, NULL, 0), -EMSGSIZE);
	CHECK_EQ(weft_reader_exact(reader, 9, NULL, 0), -EMSGSIZE);
	CHECK_EQ(weft_reader_exact(reader, 8, &data, 0), 0);
	CHECK(!memcmp(data, "12345678", 8));
	expect_line(reader, "", true);
	expect_line(reader, "12345678", false);
	CHECK_EQ(weft_reader_line(reader, NULL, 0), -ENODATA);
	CHECK_EQ(weft_reader_exact(reader, 1, NULL, 0), -ENODATA);
	CHECK_EQ(weft_reader_read(reader, text, 1, 0), 0);
	weft_reader_free(reader);
}

enum {
	TEXT_SIZE = 400000
};

static char *random_text(uint64_t *random)
{
	static char text[TEXT_SIZE];

	for (size_t i = 0; i < TEXT_SIZE; i++)
		text[i] = (char)('a' + next_random(random) % 26);
	for (size_t i = 0; i < TEXT_SIZE; i += 1 + next_random(random) % (i % 8 ? 50 : 20000))
		text[i] = '\n';
	text[TEXT_SIZE - 1] = '\n';
	return text;
}

/* Reads in one of the three ways, and checks what it gets. Returns the bytes taken, or -errno. */
static ssize_t read_somehow(weft_reader *reader, const char *expected, size_t left, uint64_t choice)
{
	static char copy[20000];
	size_t size = 1 + (choice >> 8) % (choice & 0x70 ? 100 : sizeof copy);
	char *data = copy;
	ssize_t count;

	size = size < left ? size : left;
	if (choice % 3 == 0) {
		count = weft_reader_line(reader, &data, 0);
		if (count < 0)
			return count;
		CHECK(count == strchr(expected, '\n') - expected && !memcmp(data, expected, count));
		return count + 1;
	}
	if (choice % 3 == 1)
		count = weft_reader_read(reader, copy, size, 0);
	else if (!(count = weft_reader_exact(reader, size, &data, 0)))
		count = (ssize_t)size;
	CHECK(count < 0 || (count > 0 && !memcmp(data, expected, count)));
	return count;
}

Test(buffer, any_mix_of_reads_and_timeouts_gives_every_byte_once)
{
	uint64_t random = test_seed();
	char *text = random_text(&random);

	for (size_t piece = 10; piece <= 100000; piece *= 100) {
		struct script script = {text, TEXT_SIZE, 0, piece, true, random, 0, 0};
		weft_reader *reader = weft_reader_new(stream_of(&script), 20000);

		for (size_t at = 0; at < TEXT_SIZE;) {
			ssize_t count = read_somehow(reader, text + at, TEXT_SIZE - at,
						     next_random(&random));

			CHECK(count > 0 || count == -ETIMEDOUT);
			at += count > 0 ? (size_t)count : 0;
		}
		CHECK_EQ(weft_reader_peek(reader, 0, NULL, 0), 0);
		weft_reader_free(reader);
	}
}

Test(buffer, any_mix_of_writes_and_timeouts_sends_every_byte_once)
{
	static char sent[TEXT_SIZE];
	uint64_t random = test_seed();
	char *text = random_text(&random);
	struct script script = {sent, TEXT_SIZE, 0, 3000, true, random, 0, 0};
	weft_writer *writer = weft_writer_new(stream_of(&script), 2000);

	for (size_t at = 0, taken = 0; at < TEXT_SIZE; at += taken) {
		uint64_t choice = next_random(&random);
		size_t size = (choice >> 8) % (choice & 0x70 ? 100 : 4000);
		int error;

		size = size < TEXT_SIZE - at ? size : TEXT_SIZE - at;
		if (choice & 1) {
			error = weft_writer_write(writer, text + at, size, &taken, 0);
		} else {
			error = weft_writer_printf(writer, 0, "%.*s", (int)size, text + at);
			CHECK_EQ(error == -EMSGSIZE, size > 2000);
			taken = error ? 0 : size;
		}
		CHECK(error || taken == size);
		CHECK_EQ(script.at + weft_writer_buffered(writer), at + taken);
		CHECK_OP(weft_writer_buffered(writer), <=, 2000);
	}
	while (weft_writer_flush(writer, 0))
		;
	CHECK(script.at == TEXT_SIZE && !memcmp(sent, text, TEXT_SIZE));
	weft_writer_free(writer);
}

Test(buffer, memory_follows_what_arrives_and_is_given_back)
{
	uint64_t random = test_seed();
	struct script script = {random_text(&random), 10, 0, TEXT_SIZE, false, random, 0, 0};
	weft_reader *reader = weft_reader_new(stream_of(&script), SIZE_MAX);

	CHECK_EQ(weft_reader_exact(reader, (size_t)1 << 40, NULL, 0), -ENODATA);
	CHECK_OP(script.last_asked, <=, 4096);
	script.length = TEXT_SIZE - 100;
	CHECK_EQ(weft_reader_exact(reader, script.length, NULL, 0), 0);
	script.length = TEXT_SIZE;
	script.longest_piece = 1;
	for (int i = 0; i < 10; i++)
		CHECK_EQ(weft_reader_exact(reader, 1, NULL, 0), 0);
	CHECK_EQ(script.last_asked, 4096);
	weft_reader_free(reader);
}

Test(buffer, tied_writer_sends_pipelined_replies_together)
{
	char requests[] = "a\nb\nc\n", replies[16] = "", *line;
	struct script in = text_script(requests, SIZE_MAX);
	struct script out = {.data = replies, .length = sizeof replies, .longest_piece = 1};
	weft_reader *reader = weft_reader_new(stream_of(&in), 0);
	weft_writer *writer = weft_writer_new(stream_of(&out), 0);

	weft_reader_tie(reader, writer);
	while (weft_reader_line(reader, &line, 0) > 0)
		CHECK_EQ(weft_writer_printf(writer, 0, "<%s>", line), 0);
	cr_assert_str_eq(replies, "<a><b><c>");
	cr_assert_eq(out.calls, 1);
	weft_reader_free(reader);
	weft_writer_free(writer);
}

TASK_TEST(buffer, full_disk_is_reported_and_keeps_the_bytes)
{
	int full = weft_open("/dev/full", O_WRONLY, 0, WEFT_FOREVER);
	weft_writer *writer = weft_writer_new(weft_fd_stream(full), 0);

	CHECK_EQ(weft_writer_write(writer, "data", 4, NULL, WEFT_FOREVER), 0);
	CHECK_EQ(weft_writer_flush(writer, WEFT_FOREVER), -ENOSPC);
	CHECK_EQ(weft_writer_buffered(writer), 4);
	weft_writer_free(writer);
	CHECK_EQ(weft_close(full), 0);
}
