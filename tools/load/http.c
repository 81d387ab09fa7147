/* The HTTP workload. */
#include <stdlib.h>
#include <string.h>

#include "link.h"
#include "request.h"
#include "response.h"
#include "secure.h"

/* After this long without a request, the server may have closed the connection. */
#define IDLE_NS (250 * WEFT_MILLISECOND)

struct http {
	const struct settings *settings;
	struct server server;
	struct request request;
};

struct client {
	struct link link;
	struct responses responses;
	unsigned in_flight;
	int64_t last_deadline; /* deadlines advance with the clock, and save reading it */
};

static bool plan(void *job, const struct settings *settings, struct label *description)
{
	struct http *http = job;

	http->settings = http->server.settings = settings;
	if (!build_request(&http->request, settings))
		return false;
	http->server.name = settings->connect_to ? settings->connect_to : http->request.address;
	http->server.host = http->request.host;
	snprintf(description->text, sizeof description->text, "%s", http->request.method);
	if (http->request.secure)
		http->server.tls = secure_context_new(settings);
	return !http->request.secure || http->server.tls;
}

static bool prepare(void *job)
{
	return server_find(&((struct http *)job)->server);
}

static void release(void *job)
{
	struct http *http = job;

	server_release(&http->server);
	free(http->request.bytes);
}

static void close_client(weft_operation *operation)
{
	struct client *client = operation->state;

	link_close(&client->link);
	weft_reader_free(client->responses.reader);
	free(client->responses.scrap);
	free(client);
}

static int open_client(weft_operation *operation)
{
	struct http *http = operation->arg;
	struct client *client = calloc(1, sizeof *client);

	if (!client)
		return -ENOMEM;
	operation->state = client;
	link_init(&client->link, &http->server, operation);
	client->responses.bodiless = !strcmp(http->request.method, "HEAD");
	client->responses.expected = http->settings->expect;
	if (http->settings->expect)
		client->responses.expected_size = strlen(http->settings->expect);

	int error = http->request.closes ? 0 : link_connect(&client->link);

	if (error)
		close_client(operation);
	return error;
}

/* Any requests that the server left unanswered are sent again, on the next connection. */
static void hang_up(struct client *client)
{
	link_close(&client->link);
	weft_reader_free(client->responses.reader);
	client->responses.reader = NULL;
	client->in_flight = 0;
}

/* A server may close an idle connection, perhaps with a 408, and that is no request's failure. */
static void check_idle_connection(struct client *client, int64_t deadline)
{
	char byte;

	if (client->link.fd >= 0 && deadline - client->last_deadline > IDLE_NS &&
	    link_read(&client->link, &byte, 1, 0) != -ETIMEDOUT)
		hang_up(client);
	client->last_deadline = deadline;
}

static int send_batch(const struct http *http, struct client *client)
{
	const weft_operation *operation = client->link.operation;

	check_idle_connection(client, operation->deadline);
	if (!client->responses.reader)
		client->responses.reader = weft_reader_new(
			(weft_byte_stream){.read = link_read, .context = &client->link}, 0);
	if (!client->responses.reader)
		return -ENOMEM;
	client->in_flight = operation->batch;
	return link_send(&client->link, http->request.bytes, http->request.size * operation->batch);
}

/* Bytes beyond the last response would be taken for the answer to the next request. */
static bool has_surplus(const struct client *client)
{
	char *data;

	return !client->in_flight && weft_reader_peek(client->responses.reader, 0, &data, 0) > 0;
}

static int run(weft_operation *operation)
{
	const struct http *http = operation->arg;
	struct client *client = operation->state;
	int result = link_take_loss(&client->link);

	if (result)
		return result;
	if (!client->in_flight)
		result = send_batch(http, client);
	if (!result)
		result = read_response(&client->responses, operation->deadline);
	if (result < 0) {
		hang_up(client);
		return link_fail(&client->link, result);
	}
	client->in_flight--;
	if (client->responses.last || http->request.closes || has_surplus(client))
		hang_up(client);
	if (http->settings->status ? result == http->settings->status : result < 400)
		return client->responses.wrong ? FAILED_WRONG_BYTES : 0;
	return FAILED_STATUS - result;
}

const struct workload http_workload = {
	.name = "http",
	.operand = "a URL",
	.uses_sockets = true,
	.job_size = sizeof(struct http),
	.plan = plan,
	.prepare = prepare,
	.release = release,
	.open = open_client,
	.run = run,
	.close = close_client,
};
