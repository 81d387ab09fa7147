/* A key-value server that speaks enough of the Redis protocol for redis-cli and its benchmark. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "../launch.h"
#include "command.h"

/* For a client to send one command and take its reply. Between commands it may stay for ever. */
#define COMMAND_TIMEOUT_NS (60 * WEFT_SECOND)

static const char usage[] =
	"usage: kv ADDRESS [OPTION]...\n"
	"Serves PING, ECHO, GET, SET, INCR, DEL and QUIT in the Redis protocol, from memory.\n"
	"\n";

struct client {
	weft_writer *writer;
	struct command command;
	int64_t deadline;
};

static int reply(struct client *client, const char *text)
{
	return weft_writer_write(client->writer, text, strlen(text), NULL, client->deadline);
}

static int reply_number(struct client *client, char kind, int64_t number)
{
	return weft_writer_printf(client->writer, client->deadline, "%c%" PRId64 "\r\n", kind,
				  number);
}

static int reply_string(struct client *client, struct bytes text)
{
	int error = reply_number(client, '$', (int64_t)text.length);

	if (!error)
		error = weft_writer_write(client->writer, text.data, text.length, NULL,
					  client->deadline);
	return error ? error : reply(client, "\r\n");
}

static int reply_error(struct client *client, const char *before, const char *detail,
		       const char *after)
{
	return weft_writer_printf(client->writer, client->deadline, "-ERR %s%s%s\r\n", before,
				  detail, after);
}

static int run_ping(struct client *client, const struct bytes *args, size_t count)
{
	return count ? reply_string(client, args[0]) : reply(client, "+PONG\r\n");
}

static int run_get(struct client *client, const struct bytes *args, size_t count)
{
	struct item *item = store_get(args[0]);
	int error = item ? reply_string(client, item->value) : reply(client, "$-1\r\n");

	(void)count;
	store_release(item);
	return error;
}

static int run_set(struct client *client, const struct bytes *args, size_t count)
{
	if (count > 2)
		return reply(client, "-ERR options of SET are not supported\r\n");
	return reply(client, store_set(args[0], args[1]) ? "-OOM out of memory\r\n" : "+OK\r\n");
}

static int run_incr(struct client *client, const struct bytes *args, size_t count)
{
	int64_t result;

	(void)count;
	switch (store_increment(args[0], &result)) {
	case 0:
		return reply_number(client, ':', result);
	case -EINVAL:
		return reply(client, "-ERR value is not an integer or out of range\r\n");
	case -ERANGE:
		return reply(client, "-ERR increment or decrement would overflow\r\n");
	default:
		return reply(client, "-OOM out of memory\r\n");
	}
}

static int run_del(struct client *client, const struct bytes *args, size_t count)
{
	int64_t deleted = 0;

	for (size_t i = 0; i < count; i++)
		deleted += store_delete(args[i]);
	return reply_number(client, ':', deleted);
}

static int run_quit(struct client *client, const struct bytes *args, size_t count)
{
	(void)args, (void)count;
	reply(client, "+OK\r\n");
	return -ESHUTDOWN;
}

/* A web page can make a browser post lines here, which would pass for commands. */
static int hang_up(struct client *client, const struct bytes *args, size_t count)
{
	(void)args, (void)count;
	reply(client, "-ERR this is not an HTTP server\r\n");
	return -ESHUTDOWN;
}

static const struct verb {
	const char *name;
	size_t fewest, most; /* arguments */
	int (*run)(struct client *client, const struct bytes *args, size_t count);
} verbs[] = {
	{"get", 1, 1, run_get},          {"set", 2, SIZE_MAX, run_set},
	{"incr", 1, 1, run_incr},        {"del", 1, SIZE_MAX, run_del},
	{"ping", 0, 1, run_ping},        {"echo", 1, 1, run_ping},
	{"quit", 0, SIZE_MAX, run_quit}, {"post", 0, SIZE_MAX, hang_up},
	{"host:", 0, SIZE_MAX, hang_up},
};

/* The name is the client's, and a line end in it would forge a second reply. */
static int reply_unknown(struct client *client, struct bytes name)
{
	char shown[64] = "";

	for (size_t i = 0; i < name.length && i < sizeof shown - 1; i++)
		shown[i] = isprint((unsigned char)name.data[i]) ? name.data[i] : '?';
	return reply_error(client, "unknown command '", shown, "'");
}

static int carry_out(struct client *client)
{
	const struct bytes *words = client->command.words;
	size_t count = client->command.count - 1;

	for (const struct verb *verb = verbs; verb < verbs + sizeof verbs / sizeof *verbs; verb++) {
		if (words->length != strlen(verb->name) ||
		    strncasecmp(words->data, verb->name, words->length))
			continue;
		if (count < verb->fewest || count > verb->most)
			return reply_error(client, "wrong number of arguments for '", verb->name,
					   "' command");
		return verb->run(client, words + 1, count);
	}
	return reply_unknown(client, words[0]);
}

static void converse(weft_conn *conn, weft_reader *reader, weft_writer *writer)
{
	struct client client = {.writer = writer};
	int error = 0;

	weft_reader_tie(reader, writer);
	while (!error && !weft_conn_await(conn, reader, WEFT_FOREVER)) {
		client.deadline = weft_after(COMMAND_TIMEOUT_NS);
		error = command_read(&client.command, reader, client.deadline);
		if (error == -EPROTO)
			reply_error(&client, "Protocol error: ", client.command.mistake, "");
		if (!error && client.command.count)
			error = carry_out(&client);
		command_finish(&client.command);
	}
	weft_writer_flush(writer, client.deadline);
	command_free(&client.command);
}

static void serve_client(weft_conn *conn, void *arg)
{
	weft_byte_stream stream = weft_fd_stream(weft_conn_fd(conn));
	weft_reader *reader = weft_reader_new(stream, 0);
	weft_writer *writer = weft_writer_new(stream, 0);

	(void)arg;
	if (reader && writer)
		converse(conn, reader, writer);
	weft_reader_free(reader);
	weft_writer_free(writer);
}

static int run(void *address)
{
	return serve_until_stopped(address, serve_client, NULL);
}

int main(int argc, char **argv)
{
	return launch(run, read_command_line(argc, argv, usage, 1, NULL)[0]);
}
