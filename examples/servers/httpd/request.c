#include "request.h"

#include <stdlib.h>
#include <string.h>

/* A body means nothing to GET or HEAD. It is read only to find the next request. */
enum {
	LONGEST_TARGET = 8 * 1024,
	LONGEST_HEAD = 32 * 1024,
	LONGEST_BODY = 1024 * 1024
};

/* The bit that tells ASCII's cases apart. */
#define LOWER_CASE 0x20

static int refuse(struct request *request, int status)
{
	request->refusal = status;
	return -1;
}

static int on_begin(llhttp_t *parser)
{
	((struct request *)parser->data)->begun = true;
	return 0;
}

static int on_target(llhttp_t *parser, const char *piece, size_t length)
{
	struct request *request = parser->data;
	size_t total = request->target_length + length;

	if (total > LONGEST_TARGET)
		return refuse(request, 414);
	if (total >= request->target_room) {
		char *target = realloc(request->target, 2 * total + 1);

		if (!target)
			return refuse(request, 503);
		request->target = target;
		request->target_room = 2 * total + 1;
	}
	memcpy(request->target + request->target_length, piece, length);
	request->target[total] = '\0';
	request->target_length = total;
	return 0;
}

static void spell(struct word *word, char letter)
{
	if (word->length < sizeof word->text)
		word->text[word->length] = (char)(letter | LOWER_CASE);
	word->length++;
}

static bool spells(const struct word *word, const char *text)
{
	return word->length == strlen(text) && !memcmp(word->text, text, word->length);
}

/* Only "Host" and "Expect" matter here, so a longer name is merely counted. */
static int on_field(llhttp_t *parser, const char *piece, size_t length)
{
	struct word *name = &((struct request *)parser->data)->word;

	if (name->length + length > strlen("expect"))
		name->length += length;
	else
		for (size_t i = 0; i < length; i++)
			spell(name, piece[i]);
	return 0;
}

static int on_field_end(llhttp_t *parser)
{
	struct request *request = parser->data;

	request->hosts += spells(&request->word, "host");
	request->in_expect = !request->in_body && spells(&request->word, "expect");
	request->word.length = 0;
	return 0;
}

static void end_expectation(struct request *request)
{
	if (spells(&request->word, "100-continue"))
		request->owes_continue = true;
	else if (request->word.length)
		request->expects_other = true;
	request->word.length = 0;
}

static int on_value(llhttp_t *parser, const char *piece, size_t length)
{
	struct request *request = parser->data;

	for (size_t i = 0; request->in_expect && i < length; i++)
		if (piece[i] == ',')
			end_expectation(request);
		else if (piece[i] != ' ' && piece[i] != '\t')
			spell(&request->word, piece[i]);
	return 0;
}

static int on_value_end(llhttp_t *parser)
{
	struct request *request = parser->data;

	if (request->in_expect)
		end_expectation(request);
	return 0;
}

static int on_head_end(llhttp_t *parser)
{
	struct request *request = parser->data;

	request->head_only = parser->method == HTTP_HEAD;
	request->old = parser->http_minor == 0;
	if (parser->http_major != 1)
		return refuse(request, 505);
	if (request->hosts > 1 || (!request->hosts && !request->old))
		return refuse(request, 400);
	if (parser->method != HTTP_GET && !request->head_only)
		return refuse(request, 405);
	if (parser->content_length > LONGEST_BODY)
		return refuse(request, 413);
	if (request->old) /* HTTP/1.0 has neither expectations nor interim responses */
		request->owes_continue = false;
	else if (request->expects_other)
		return refuse(request, 417);
	request->in_body = true;
	return 0;
}

/* Pauses, so that the parser stops short of a pipelined request. */
static int on_end(llhttp_t *parser)
{
	((struct request *)parser->data)->keep_alive = llhttp_should_keep_alive(parser);
	return HPE_PAUSED;
}

static const llhttp_settings_t callbacks = {
	.on_message_begin = on_begin,
	.on_url = on_target,
	.on_header_field = on_field,
	.on_header_field_complete = on_field_end,
	.on_header_value = on_value,
	.on_header_value_complete = on_value_end,
	.on_headers_complete = on_head_end,
	.on_message_complete = on_end,
};

/* Parses what the reader holds, up to the limit. Returns true if more is needed. */
static bool parse(struct request *request, weft_reader *reader, const char *data, size_t length)
{
	size_t *used = request->in_body ? &request->body_bytes : &request->head_bytes;
	size_t allowed = (request->in_body ? LONGEST_BODY : LONGEST_HEAD) - *used;

	if (!allowed) {
		refuse(request, request->in_body ? 413 : 431);
		return false;
	}
	length = length < allowed ? length : allowed;

	llhttp_errno_t outcome = llhttp_execute(&request->parser, data, length);

	if (outcome == HPE_PAUSED)
		length = (size_t)(llhttp_get_error_pos(&request->parser) - data);
	else if (outcome != HPE_OK && !request->refusal)
		refuse(request, 400);
	*used += length;
	weft_reader_consume(reader, length);
	return outcome == HPE_OK && request->begun;
}

/* Field by field, since clearing the whole struct takes as long as parsing a header. */
static void reset(struct request *request)
{
	request->begun = request->head_only = request->keep_alive = request->old = false;
	request->refusal = 0;
	request->in_body = request->in_expect = false;
	request->owes_continue = request->expects_other = false;
	request->head_bytes = request->body_bytes = request->word.length = request->hosts = 0;
	request->target_length = 0;
	llhttp_init(&request->parser, HTTP_REQUEST, &callbacks);
	request->parser.data = request;
}

/* Only once the head has been accepted and the body has to be waited for. */
static int invite_body(struct request *request, weft_writer *writer, int64_t deadline)
{
	static const char interim[] = "HTTP/1.1 100 Continue\r\n\r\n";

	if (!request->in_body || !request->owes_continue)
		return 0;
	request->owes_continue = false;
	return weft_writer_write(writer, interim, strlen(interim), NULL, deadline);
}

int request_read(struct request *request, weft_reader *reader, weft_writer *writer,
		 int64_t deadline)
{
	ssize_t held;
	char *data;

	reset(request);
	while ((held = weft_reader_peek(reader, 1, &data, deadline)) > 0 &&
	       parse(request, reader, data, (size_t)held)) {
		int error = invite_body(request, writer, deadline);

		if (error)
			return error;
	}
	if (held == -ETIMEDOUT || held == -ENODATA)
		refuse(request, held == -ETIMEDOUT ? 408 : 400);
	else if (held < 0)
		return (int)held;
	return 0;
}

void request_free(struct request *request)
{
	free(request->target);
}
