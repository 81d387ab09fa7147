/* Answers the line "500 tea" with "tea", 500 ms later: reminders [ADDRESS] */
#include <stdio.h>
#include <stdlib.h>
#include <weft.h>

#define IDLE_TIME (60 * WEFT_SECOND)
#define LINE_TIME (5 * WEFT_SECOND)
#define LONGEST_DELAY_MS 30000
#define MOST_PENDING 1000

struct server {
	weft_signals *report;
	weft_mutex lock;
	int pending; /* under the lock */
};

struct message {
	char text[128];
};

struct client {
	struct server *server;
	weft_conn *conn;
	weft_chan *outbox; /* of messages */
	weft_reader *reader;
	weft_writer *writer;
	weft_group *sender, *reminders;
};

static int post(struct client *client, const char *text)
{
	struct message message;

	snprintf(message.text, sizeof message.text, "%s", text);
	return weft_chan_send(client->outbox, &message, WEFT_FOREVER);
}

static int send_line(struct client *client, const char *text)
{
	int64_t deadline = weft_after(LINE_TIME);
	int error = weft_writer_printf(client->writer, deadline, "%s\n", text);

	return error ? error : weft_writer_flush(client->writer, deadline);
}

static int send_messages(void *arg)
{
	struct client *client = arg;
	struct message message;
	int error = 0;

	while (!error && !weft_chan_recv(client->outbox, &message, WEFT_FOREVER))
		error = send_line(client, message.text);
	weft_chan_close(client->outbox); /* nobody may wait for room any more */
	if (error)
		weft_shutdown(weft_conn_fd(client->conn), SHUT_RDWR); /* ends the handler's read */
	return error;
}

struct reminder {
	struct client *client;
	int64_t due;
	struct message message;
};

static bool change_pending(struct server *server, int change)
{
	weft_mutex_lock(&server->lock);

	bool fits = server->pending + change <= MOST_PENDING;

	if (fits)
		server->pending += change;
	weft_mutex_unlock(&server->lock);
	return fits;
}

static int remind(void *arg)
{
	struct reminder *reminder = arg;
	int error = weft_sleep_until(reminder->due);

	if (!error)
		error = post(reminder->client, reminder->message.text);
	change_pending(reminder->client->server, -1);
	free(reminder);
	return error;
}

/* Returns a complaint, or NULL. */
static const char *schedule(struct client *client, const char *line)
{
	char *text;
	long ms = strtol(line, &text, 10);

	if (text == line || *text != ' ' || ms < 0 || ms > LONGEST_DELAY_MS)
		return "error: send a delay of 0 to 30000 ms, a space and a text";
	if (!change_pending(client->server, 1))
		return "error: too many reminders";

	struct reminder *reminder = malloc(sizeof *reminder);

	if (reminder) {
		reminder->client = client;
		reminder->due = weft_after(ms * WEFT_MILLISECOND);
		snprintf(reminder->message.text, sizeof reminder->message.text, "%s", text + 1);
		if (!weft_group_go(client->reminders, remind, reminder))
			return NULL;
	}
	free(reminder);
	change_pending(client->server, -1);
	return "error: out of memory";
}

/* Returns why it stopped. */
static int read_requests(struct client *client)
{
	int error;

	while (!(error = weft_conn_await(client->conn, client->reader, weft_after(IDLE_TIME)))) {
		char *line;
		ssize_t length = weft_reader_line(client->reader, &line, weft_after(LINE_TIME));

		if (length < 0)
			return (int)length;

		const char *complaint = schedule(client, line);

		if (complaint && (error = post(client, complaint)))
			break;
		if (weft_conn_draining(client->conn))
			return -ESHUTDOWN;
	}
	return error;
}

static void converse(struct client *client)
{
	int error = read_requests(client);

	weft_group_cancel(client->reminders);
	if (weft_conn_draining(client->conn))
		post(client, "bye: shutting down");
	else if (error == -ETIMEDOUT)
		post(client, "bye: timed out");
	else if (error == -EMSGSIZE)
		post(client, "bye: line too long");
	weft_chan_close(client->outbox);
	weft_group_wait(client->sender, NULL, WEFT_FOREVER); /* until the outbox is empty */
}

static void handle(weft_conn *conn, void *server)
{
	weft_byte_stream stream = weft_fd_stream(weft_conn_fd(conn));
	struct client client = {
		.server = server,
		.conn = conn,
		.outbox = weft_chan_new(sizeof(struct message), 16),
		.reader = weft_reader_new(stream, sizeof(struct message)),
		.writer = weft_writer_new(stream, 0),
		.sender = weft_group_new(0),
		.reminders = weft_group_new(0),
	};

	if (client.outbox && client.reader && client.writer && client.sender && client.reminders &&
	    !weft_group_go(client.sender, send_messages, &client))
		converse(&client);
	weft_group_free(client.reminders); /* first the tasks, then what they use */
	weft_group_free(client.sender);
	weft_writer_free(client.writer);
	weft_reader_free(client.reader);
	weft_chan_free(client.outbox);
}

static int report(void *arg)
{
	struct server *server = arg;

	while (weft_signals_wait(server->report, WEFT_FOREVER) > 0) {
		weft_mutex_lock(&server->lock);
		printf("%d pending\n", server->pending);
		weft_mutex_unlock(&server->lock);
	}
	return 0;
}

static int serve(struct server *server, const char *address)
{
	weft_serve_options options = {
		.size = sizeof options, .drain_ns = 10 * WEFT_SECOND, .flags = WEFT_SERVE_SIGNALS};
	int listener = weft_listen(address);
	weft_address bound;
	char text[WEFT_ADDRESS_MAX];

	if (listener < 0) {
		fprintf(stderr, "%s: %s\n", address, weft_address_error(address, listener));
		return listener;
	}
	if (!weft_local_address(listener, &bound) && weft_address_format(&bound, text, sizeof text))
		printf("listening on %s\n", text);
	return weft_serve(listener, &options, handle, server);
}

static int run(void *address)
{
	struct server server = {.report = weft_signals_new((int[]){SIGUSR1}, 1)};
	weft_group *helpers = server.report ? weft_group_new(0) : NULL;
	int error = helpers ? weft_group_go(helpers, report, &server) : -errno;

	if (!error)
		error = serve(&server, address);
	weft_group_free(helpers);
	weft_signals_free(server.report);
	return error;
}

int main(int argc, char **argv)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	return weft_run(NULL, run, argc > 1 ? argv[1] : (char *)"127.0.0.1:7000") < 0;
}
