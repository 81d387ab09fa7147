/* Only what frames a response is parsed, by the rules of RFC 9112, section 6. */
#include "response.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "workload.h"

#define SCRAP_SIZE ((size_t)64 * 1024)
/* A shorter rest of a body is read together with whatever follows it. */
#define LONG_BODY 4096
#define UNTIL_CLOSED INT64_MAX

struct head {
	int status;
	int64_t length; /* or UNTIL_CLOSED */
	bool coded, chunked, closes;
};

static int failure_of(ssize_t error)
{
	if (error == -ENODATA || !error)
		return FAILED_CLOSED;
	return error == -EMSGSIZE ? FAILED_BAD_RESPONSE : (int)error;
}

bool lists(const char *value, const char *token)
{
	size_t wanted = strlen(token);

	for (size_t length; *value; value += length) {
		value += strspn(value, ", \t\r\n");
		length = strcspn(value, ", \t\r\n");
		if (length == wanted && !strncasecmp(value, token, length))
			return true;
	}
	return false;
}

/* Returns -1 unless text is a number, followed by its end or one of ends. */
static int64_t parse_length(const char *text, int base, const char *ends)
{
	int64_t value = 0;
	const char *digits = text += strspn(text, " \t");

	for (; isdigit((unsigned char)*text) || (base == 16 && isxdigit((unsigned char)*text));
	     text++) {
		if (value >= INT64_MAX / 32)
			return -1;
		value = value * base + (*text <= '9' ? *text - '0' : (*text | 0x20) - 'a' + 10);
	}
	return text > digits && strchr(ends, text[strspn(text, " \t")]) ? value : -1;
}

static bool parse_status(struct head *head, const char *line, size_t length)
{
	if (length < 12 || memcmp(line, "HTTP/1.", 7) || !isdigit((unsigned char)line[7]) ||
	    line[8] != ' ' || (line[12] && line[12] != ' '))
		return false;
	*head = (struct head){.length = UNTIL_CLOSED, .closes = line[7] == '0'};
	for (int i = 9; i < 12; i++) {
		if (!isdigit((unsigned char)line[i]))
			return false;
		head->status = head->status * 10 + line[i] - '0';
	}
	return head->status >= 100;
}

static bool parse_header(struct head *head, const char *line, size_t length)
{
	const char *colon = memchr(line, ':', length);

	if (!colon)
		return *line == ' ' || *line == '\t';

	const char *value = colon + 1;

#define NAMED(name) (colon - line == sizeof(name) - 1 && !strncasecmp(line, name, sizeof(name) - 1))
	if (NAMED("content-length")) {
		int64_t earlier = head->length;

		head->length = parse_length(value, 10, "");
		return head->length >= 0 && (earlier == UNTIL_CLOSED || earlier == head->length);
	}
	if (NAMED("transfer-encoding")) {
		const char *last = strrchr(value, ',');

		head->coded = true;
		head->chunked = lists(last ? last : value, "chunked");
	} else if (NAMED("connection")) {
		head->closes =
			lists(value, "close") || (head->closes && !lists(value, "keep-alive"));
	}
	return true;
}

/* Reads headers or trailers, through the empty line. */
static int read_fields(weft_reader *reader, struct head *head, int64_t deadline)
{
	ssize_t length;
	char *line;

	while ((length = weft_reader_line(reader, &line, deadline)) > 0) {
		if (parse_header(head, line, (size_t)length))
			continue;
		/* A line that the server's close cut short is no fault of syntax. */
		return weft_reader_peek(reader, 1, &line, 0) == -ENODATA ? FAILED_CLOSED
									 : FAILED_BAD_RESPONSE;
	}
	return length ? failure_of(length) : 0;
}

static int read_head(weft_reader *reader, struct head *head, int64_t deadline)
{
	ssize_t length;
	char *line;

	while (!(length = weft_reader_line(reader, &line, deadline)))
		;
	if (length < 0)
		return failure_of(length);
	if (!parse_status(head, line, (size_t)length))
		return FAILED_BAD_RESPONSE;
	return read_fields(reader, head, deadline);
}

static void check_body(struct responses *responses, const char *data, size_t size)
{
	if (!responses->expected || responses->wrong)
		return;
	responses->wrong = size > responses->expected_size - responses->matched ||
			   memcmp(data, responses->expected + responses->matched, size);
	responses->matched += size;
}

/* Drops up to most bytes. Returns how many, or fails as a read does. */
static ssize_t drop_some(struct responses *responses, size_t most, int64_t deadline)
{
	char *data;
	ssize_t count = weft_reader_peek(responses->reader, most < LONG_BODY, &data, deadline);

	if (count > 0) {
		count = (size_t)count < most ? count : (ssize_t)most;
		check_body(responses, data, (size_t)count);
		weft_reader_consume(responses->reader, (size_t)count);
	}
	if (count)
		return count;
	if (!responses->scrap)
		responses->scrap = malloc(SCRAP_SIZE);
	if (!responses->scrap)
		return -ENOMEM;
	count = weft_reader_read(responses->reader, responses->scrap,
				 most < SCRAP_SIZE ? most : SCRAP_SIZE, deadline);
	if (count > 0)
		check_body(responses, responses->scrap, (size_t)count);
	return count;
}

static int drop(struct responses *responses, int64_t length, int64_t deadline)
{
	for (int64_t left = length; left;) {
		ssize_t count = drop_some(responses, (size_t)left, deadline);

		if (count <= 0)
			return !count && length == UNTIL_CLOSED ? 0 : failure_of(count);
		left -= count;
	}
	return 0;
}

static int drop_chunks(struct responses *responses, int64_t deadline)
{
	for (;;) {
		char *line;
		ssize_t length = weft_reader_line(responses->reader, &line, deadline);

		if (length < 0)
			return failure_of(length);

		int64_t size = parse_length(line, 16, ";");

		if (!size)
			return read_fields(responses->reader,
					   &(struct head){.length = UNTIL_CLOSED}, deadline);

		int error = size < 0 ? FAILED_BAD_RESPONSE : drop(responses, size, deadline);

		if (error)
			return error;
		length = weft_reader_line(responses->reader, &line, deadline);
		if (length)
			return length < 0 ? failure_of(length) : FAILED_BAD_RESPONSE;
	}
}

static int drop_body(struct responses *responses, const struct head *head, int64_t deadline)
{
	if (responses->bodiless || head->status == 204 || head->status == 304)
		return 0;
	if (head->chunked)
		return drop_chunks(responses, deadline);

	int64_t length = head->coded ? UNTIL_CLOSED : head->length;

	responses->last |= length == UNTIL_CLOSED;
	return drop(responses, length, deadline);
}

int read_response(struct responses *responses, int64_t deadline)
{
	struct head head = {0};
	int error = 0;

	while (!error && head.status < 200 && head.status != 101)
		error = read_head(responses->reader, &head, deadline);
	if (error)
		return error;
	/* After 101 the connection speaks something else. */
	responses->last = head.closes || head.status == 101;
	responses->wrong = false;
	responses->matched = 0;
	error = head.status == 101 ? 0 : drop_body(responses, &head, deadline);
	responses->wrong |= responses->matched != responses->expected_size;
	return error ? error : head.status;
}
