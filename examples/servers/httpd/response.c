#include "response.h"

#include <stdio.h>
#include <string.h>

enum {
	LONGEST_TYPE = 128
};

/* The coarse clock moves at least 100 times a second. */
#define COARSE_STEP_NS (10 * WEFT_MILLISECOND)

/* The coarse clock is several times cheaper than weft_now(), and this runs for every request. */
void renew_deadline(struct client *client)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	client->deadline =
		now.tv_sec * WEFT_SECOND + now.tv_nsec + COARSE_STEP_NS + client->site->timeout_ns;
}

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
	case 417:
		return "417 Expectation Failed";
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

/* Inlined, this copies a literal with no call. In strict C, stpcpy() is always a call. */
static inline char *put_text(char *at, const char *text)
{
	size_t length = strlen(text);

	return (char *)memcpy(at, text, length + 1) + length;
}

static char *put_date(char *at, struct client *client)
{
	time_t now = time(NULL);
	struct tm parts;

	if (now != client->dated && gmtime_r(&now, &parts)) {
		strftime(client->date, sizeof client->date, "%a, %d %b %Y %H:%M:%S GMT", &parts);
		client->dated = now;
	}
	memcpy(at, client->date, sizeof client->date);
	return at + sizeof client->date - 1;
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
	char head[192 + LONGEST_TYPE], *at = head;

	if (strlen(type) > LONGEST_TYPE)
		return -EINVAL;
	if (weft_conn_draining(client->conn))
		request->keep_alive = false;
	at = put_text(at, "HTTP/1.1 ");
	at = status == 200 ? put_text(at, "200 OK") : put_text(at, status_text(status));
	at = put_date(put_text(at, "\r\nDate: "), client);
	at = put_number(put_text(at, "\r\nContent-Length: "), length);
	at = put_text(put_text(at, "\r\nContent-Type: "), type);
	if (!request->keep_alive)
		at = put_text(at, "\r\nConnection: close");
	else if (request->old)
		at = put_text(at, "\r\nConnection: keep-alive");
	if (!*fields)
		return put(client, head, (size_t)(put_text(at, "\r\n\r\n") - head));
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
