/*
 * The echo workload. Every connection sends the same endless random pattern, each from a place of
 * its own. So a message is never built, and a byte that is changed, lost, repeated or sent to the
 * wrong connection shows in one comparison.
 */
#include <stdlib.h>
#include <string.h>

#include "link.h"

/* A prime, so that messages of any usual size begin at different places. */
#define PERIOD 65521
#define CONNECTION_STRIDE 7919
#define MAX_READ ((size_t)256 * 1024)

struct echo {
	const struct settings *settings;
	struct server server;
	size_t size;
	size_t read_size;
	char *pattern; /* repeats after PERIOD; a batch or a read fits from any place in the first
			*/
};

/* The three positions are in the endless pattern. */
struct client {
	struct link link;
	uint64_t sent;     /* the sender's alone, with --bulk */
	uint64_t checked;  /* how far the echo has come */
	uint64_t answered; /* the end of the last message that was reported */
	char buffer[];
};

static const char *pattern_at(const struct echo *echo, uint64_t position)
{
	return echo->pattern + position % PERIOD;
}

static bool plan(void *job, const struct settings *settings, struct label *description)
{
	struct echo *echo = job;
	int64_t usual_size = settings->bulk ? 64 * 1024 : 64;

	echo->settings = echo->server.settings = settings;
	echo->server.name = settings->target;
	echo->size = (size_t)(settings->size ? settings->size : usual_size);
	if (echo->size > (size_t)(GIBIBYTE / settings->pipeline))
		return complain("--size times --pipeline can be at most 1 GiB");

	/* The spare byte shows a server that sends too much. */
	size_t batch = echo->size * (size_t)settings->pipeline + 1;

	echo->read_size = batch < MAX_READ && !settings->bulk ? batch : MAX_READ;
	snprintf(description->text, sizeof description->text, "%.16s messages%s",
		 show(QUANTITY_BYTES, (double)echo->size).text, settings->bulk ? " in bulk" : "");
	return check_memory((double)batch +
			    (double)echo->read_size * (double)settings->connections);
}

static bool prepare(void *job)
{
	struct echo *echo = job;
	size_t size = PERIOD + MAX_READ + echo->size * (size_t)echo->settings->pipeline;

	echo->pattern = malloc(size);
	if (!echo->pattern)
		return complain("out of memory");
	random_fill(echo->pattern, PERIOD, &(uint64_t){0});
	for (size_t at = PERIOD; at < size; at += PERIOD)
		memcpy(echo->pattern + at, echo->pattern, size - at < PERIOD ? size - at : PERIOD);
	return server_find(&echo->server);
}

static void release(void *job)
{
	struct echo *echo = job;

	server_release(&echo->server);
	free(echo->pattern);
}

static void close_client(weft_operation *operation)
{
	struct client *client = operation->state;

	link_close(&client->link);
	free(client);
}

static int open_client(weft_operation *operation)
{
	struct echo *echo = operation->arg;
	struct client *client = malloc(sizeof *client + echo->read_size);

	if (!client)
		return -ENOMEM;
	operation->state = client;
	link_init(&client->link, &echo->server, operation);
	client->sent = (uint64_t)operation->worker * CONNECTION_STRIDE;
	client->checked = client->answered = client->sent;

	int error = echo->settings->churn ? 0 : link_connect(&client->link);

	if (error)
		close_client(operation);
	return error;
}

static int send_for_ever(void *arg)
{
	struct client *client = arg;
	const struct echo *echo = client->link.operation->arg;
	weft_byte_stream stream = client->link.stream;
	int error = 0;

	for (; !error; client->sent += echo->size)
		error = stream.write(stream.context, pattern_at(echo, client->sent), echo->size,
				     NULL, WEFT_FOREVER);
	return error;
}

static int keep_sending(const struct echo *echo, struct client *client)
{
	struct link *link = &client->link;

	link->operation->bytes_written += echo->size;
	if (link->sender)
		return 0;

	int error = link_connect(link);

	return error ? error : link_start_sender(link, send_for_ever, client);
}

static int send_batch(const struct echo *echo, struct client *client)
{
	size_t size = echo->size * client->link.operation->batch;

	if (client->answered < client->sent)
		return 0;
	client->sent += size;
	return link_send(&client->link, pattern_at(echo, client->answered), size);
}

static int receive_message(const struct echo *echo, struct client *client)
{
	struct link *link = &client->link;

	client->answered += echo->size;
	while (client->checked < client->answered) {
		ssize_t count =
			link_read(link, client->buffer, echo->read_size, link->operation->deadline);

		if (count <= 0)
			return count ? (int)count : FAILED_CLOSED;
		if (memcmp(client->buffer, pattern_at(echo, client->checked), (size_t)count))
			return FAILED_WRONG_BYTES;
		client->checked += (uint64_t)count;
	}
	return !echo->settings->bulk && client->checked > client->sent ? FAILED_WRONG_BYTES : 0;
}

static int run(weft_operation *operation)
{
	const struct echo *echo = operation->arg;
	struct client *client = operation->state;
	int error = link_take_loss(&client->link);

	if (error)
		return error;
	error = echo->settings->bulk ? keep_sending(echo, client) : send_batch(echo, client);
	if (!error)
		error = receive_message(echo, client);
	if (error) {
		link_fail(&client->link, error);
		client->checked = client->answered = client->sent;
	} else if (echo->settings->churn) {
		link_close(&client->link);
	}
	return error;
}

const struct workload echo_workload = {
	.name = "echo",
	.operand = "an address",
	.uses_sockets = true,
	.job_size = sizeof(struct echo),
	.plan = plan,
	.prepare = prepare,
	.release = release,
	.open = open_client,
	.run = run,
	.close = close_client,
};
