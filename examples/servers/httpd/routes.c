#include "routes.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "files.h"

/* A connection may stay idle for this many timeouts between requests. */
enum {
	IDLE_TIMEOUTS = 6
};

/* Returns the path in "/a" or "http://host/a", with its query, or NULL if there is none. */
static const char *path_of(const char *target)
{
	if (*target == '/')
		return target;
	if (strncasecmp(target, "http://", strlen("http://")) &&
	    strncasecmp(target, "https://", strlen("https://")))
		return NULL;

	const char *host = strchr(target, ':') + strlen("://");
	const char *path = host + strcspn(host, "/?#");

	return *path == '/' ? path : "/";
}

static bool is_route(const char *path, const char *route)
{
	size_t length = strlen(route);

	return !strncmp(path, route, length) && (!path[length] || path[length] == '?');
}

static int respond_metrics(struct client *client)
{
	char *text = weft_stats_prometheus();
	int error = text ? respond(client, 200, WEFT_PROMETHEUS_TYPE, text, strlen(text), "")
			 : respond_status(client, 500, "");

	free(text);
	return error;
}

static int route(struct client *client)
{
	static const char hello[] = "Hello, World!";
	const char *path = path_of(client->request.target);

	if (!path)
		return respond_status(client, 400, "");
	if (is_route(path, "/hello"))
		return respond(client, 200, "text/plain", hello, strlen(hello), "");
	if (is_route(path, "/metrics"))
		return respond_metrics(client);
	return respond_file(client, path);
}

static int refuse(struct client *client)
{
	int status = client->request.refusal;

	renew_deadline(client);
	return respond_status(client, status, status == 405 ? "Allow: GET, HEAD\r\n" : "");
}

static int converse(struct client *client, weft_reader *reader)
{
	const struct request *request = &client->request;
	int64_t timeout = client->site->timeout_ns, idle_deadline = weft_after(timeout);

	weft_reader_tie(reader, client->writer);
	while (!weft_conn_await(client->conn, reader, idle_deadline)) {
		renew_deadline(client);

		int error =
			request_read(&client->request, reader, client->writer, client->deadline);

		if (!error && !request->begun && !request->refusal)
			continue;
		if (!error)
			error = request->refusal ? refuse(client) : route(client);
		if (error)
			return error;
		if (!request->keep_alive)
			break;
		idle_deadline = client->deadline + (IDLE_TIMEOUTS - 1) * timeout;
	}
	return weft_writer_flush(client->writer, client->deadline);
}

int serve_requests(const struct site *site, weft_conn *conn, weft_byte_stream stream)
{
	struct client client = {.site = site, .conn = conn, .writer = weft_writer_new(stream, 0)};
	weft_reader *reader = weft_reader_new(stream, 0);
	int error = reader && client.writer ? converse(&client, reader) : -ENOMEM;

	weft_reader_free(reader);
	weft_writer_free(client.writer);
	request_free(&client.request);
	return error;
}
