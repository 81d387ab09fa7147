#include "response.h"

#include <stdio.h>
#include <string.h>

static const char *status_text(int status)
{
	switch (status) {
	case 200:
		return "200 OK";
	case 301:
		return "301 Moved Permanently";
	case 400:
		return "400 Bad Request";
	case 403:
		return "403 Forbidden";
	case 404:
		return "404 Not Found";
	case 405:
		return "405 Method Not Allowed";
	case 408:
		return "408 Request Timeout";
	case 413:
		return "413 Content Too Large";
	case 414:
		return "414 URI Too Long";
	case 431:
		return "431 Request Header Fields Too Large";
	case 503:
		return "503 Service Unavailable";
	case 505:
		return "505 HTTP Version Not Supported";
	default:
		return "500 Internal Server Error";
	}
}

static char *put_date(char *at, struct client *client)
{
	time_t now = time(NULL);
	struct tm parts;

	if (now != client->dated && gmtime_r(&now, &parts)) {
		strftime(client->date, sizeof client->date, "%a, %d %b %Y %H:%M:%S GMT", &parts);
		client->dated = now;
	}
	return mempcpy(at, client->date, sizeof client->date - 1);
}

static char *put_number(char *at, uint64_t number)
{
	if (number >= 10)
		at = put_number(at, number / 10);
	*at = (char)('0' + number % 10);
	return at + 1;
}

static int put(struct client *client, const char *data, size_t length)
{
	return weft_writer_write(client->writer, data, length, NULL, client->deadline);
}

/* Put together by hand, since printf would cost as much as the rest of the request. */
int respond_head(struct client *client, int status, const char *type, uint64_t length,
		 const char *fields)
{
	struct request *request = &client->request;
	char head[320], *at = head;

	if (weft_conn_draining(client->conn))
		request->keep_alive = false;
	at = stpcpy(stpcpy(at, "HTTP/1.1 "), status_text(status));
	at = put_date(stpcpy(at, "\r\nDate: "), client);
	at = put_number(stpcpy(at, "\r\nContent-Length: "), length);
	at = memccpy(stpcpy(at, "\r\nContent-Type: "), type, '\0', 128);
	if (!at)
		return -EINVAL;
	at--;
	if (!request->keep_alive)
		at = stpcpy(at, "\r\nConnection: close");
	else if (request->old)
		at = stpcpy(at, "\r\nConnection: keep-alive");
	if (!*fields)
		return put(client, head, (size_t)(stpcpy(at, "\r\n\r\n") - head));
	return weft_writer_printf(client->writer, client->deadline, "%.*s\r\n%s\r\n",
				  (int)(at - head), head, fields);
}

int respond(struct client *client, int status, const char *type, const char *body, size_t length,
	    const char *fields)
{
	int error = respond_head(client, status, type, length, fields);

	return error || client->request.head_only ? error : put(client, body, length);
}

int respond_status(struct client *client, int status, const char *fields)
{
	char body[64];
	int length = snprintf(body, sizeof body, "%s\n", status_text(status));

	return respond(client, status, "text/plain", body, (size_t)length, fields);
}
