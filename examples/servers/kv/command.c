#include "command.h"

#include <stdlib.h>
#include <string.h>

enum {
	MOST_WORDS = 1 << 20,
	MOST_BYTES = 512 << 20,
	KEPT_BYTES = 1 << 16,
	KEPT_WORDS = 1 << 10
};

static int refuse(struct command *command, const char *mistake)
{
	command->mistake = mistake;
	return -EPROTO;
}

/* Memory follows the bytes that have come, never the lengths that a client announces. */
static int reserve_text(struct command *command, size_t more)
{
	if (command->text && more <= command->text_room - command->length)
		return 0;

	size_t room = 2 * command->text_room + more + 64;
	char *text = realloc(command->text, room);

	if (!text)
		return -ENOMEM;
	command->text = text;
	command->text_room = room;
	return 0;
}

/* Its address is filled in at the end, since the text may still move. */
static int add_word(struct command *command, size_t length)
{
	if (command->count == command->words_room) {
		size_t room = 2 * command->words_room + 4;
		struct bytes *words = reallocarray(command->words, room, sizeof *words);

		if (!words)
			return -ENOMEM;
		command->words = words;
		command->words_room = room;
	}
	command->words[command->count++] = (struct bytes){NULL, length};
	return 0;
}

static int add_text(struct command *command, const char *data, size_t length)
{
	int error = reserve_text(command, length);

	if (error)
		return error;
	memcpy(command->text + command->length, data, length);
	command->length += length;
	return 0;
}

static int read_line(struct command *command, weft_reader *reader, struct bytes *line,
		     int64_t deadline)
{
	char *text = NULL;
	ssize_t length = weft_reader_line(reader, &text, deadline);

	if (length < 0)
		return length == -EMSGSIZE ? refuse(command, "the line is too long") : (int)length;
	if (!weft_reader_line_ended(reader))
		return -ENODATA; /* half a command must not be run */
	*line = (struct bytes){text, (size_t)length};
	return 0;
}

/* Reads the number in a line such as "$5", whose first byte has been checked. */
static bool parse_size(struct bytes line, size_t most, size_t *size)
{
	int64_t number;

	if (!parse_integer((struct bytes){line.data + 1, line.length - 1}, &number))
		return false;
	*size = (size_t)number;
	return number >= 0 && *size <= most;
}

static int read_string(struct command *command, weft_reader *reader, int64_t deadline)
{
	struct bytes line;
	size_t left;
	char *data;
	int error = read_line(command, reader, &line, deadline);

	if (error)
		return error;
	if (line.data[0] != '$')
		return refuse(command, "expected '$'");
	if (!parse_size(line, MOST_BYTES - command->length, &left))
		return refuse(command, "invalid bulk length; a command may have 512 MiB");
	error = add_word(command, left);
	while (!error && left) {
		ssize_t held = weft_reader_peek(reader, 1, &data, deadline);

		if (held < 0)
			return (int)held;

		size_t step = (size_t)held < left ? (size_t)held : left;

		error = add_text(command, data, step);
		weft_reader_consume(reader, step);
		left -= step;
	}
	if (!error)
		error = weft_reader_exact(reader, 2, &data, deadline);
	if (!error && memcmp(data, "\r\n", 2))
		return refuse(command, "a string is longer than its length");
	return error;
}

static int read_array(struct command *command, weft_reader *reader, struct bytes header,
		      int64_t deadline)
{
	size_t count;
	int error = 0;

	if (!parse_size(header, MOST_WORDS, &count))
		return refuse(command, "invalid multibulk length");
	while (!error && count--)
		error = read_string(command, reader, deadline);
	return error;
}

/* Takes a line as it is typed into telnet. Quotes keep spaces within a word. */
static int split_line(struct command *command, struct bytes line)
{
	const char *at = line.data;
	int error = 0;

	if (strlen(at) != line.length)
		return refuse(command, "a line of words holds a zero byte");
	while (!error && *(at += strspn(at, " \t"))) {
		bool quoted = *at == '"' || *at == '\'';
		const char *end = quoted ? strchr(at + 1, *at) : at + strcspn(at, " \t");

		if (!end || (quoted && !strchr(" \t", end[1])))
			return refuse(command, "unbalanced quotes in request");
		at += quoted;
		if (quoted && memchr(at, '\\', (size_t)(end - at)))
			return refuse(command, "escapes within quotes are not supported");
		error = add_word(command, (size_t)(end - at));
		if (!error)
			error = add_text(command, at, (size_t)(end - at));
		at = end + quoted;
	}
	return error;
}

int command_read(struct command *command, weft_reader *reader, int64_t deadline)
{
	struct bytes line;
	int error = reserve_text(command, 0);

	if (!error)
		error = read_line(command, reader, &line, deadline);
	if (error)
		return error;
	error = line.data[0] == '*' ? read_array(command, reader, line, deadline)
				    : split_line(command, line);

	const char *next = command->text;

	for (size_t i = 0; !error && i < command->count; i++) {
		command->words[i].data = next;
		next += command->words[i].length;
	}
	return error;
}

void command_finish(struct command *command)
{
	command->count = command->length = 0;
	if (command->text_room > KEPT_BYTES || command->words_room > KEPT_WORDS)
		command_free(command);
}

void command_free(struct command *command)
{
	free(command->words);
	free(command->text);
	*command = (struct command){0};
}
