#include "request.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "response.h"
#include "text.h"

/* Part of a longer string. */
struct span {
	const char *text;
	size_t length;
};

struct draft {
	const struct settings *settings;
	struct request *request;
	struct span authority, path;
	char *body;
	size_t body_size;
	bool has_host, has_framing;
};

static struct span trimmed(const char *text, size_t length)
{
	length = trim(&text, length);
	return (struct span){text, length};
}

static bool equals(struct span span, const char *word)
{
	return span.length == strlen(word) && !strncasecmp(span.text, word, span.length);
}

/* Whether the span is letters, digits and others, and not empty. */
static bool made_of(struct span span, const char *others)
{
	for (size_t i = 0; i < span.length; i++)
		if (!isalnum((unsigned char)span.text[i]) && !strchr(others, span.text[i]))
			return false;
	return span.length;
}

static bool is_token(struct span span)
{
	return made_of(span, "!#$%&'*+-.^_`|~");
}

static bool parse_authority(struct request *request, struct span authority)
{
	const char *text = authority.text, *end = text + authority.length;
	bool bracketed = *text == '[';
	const char *host_end = memchr(text, bracketed ? ']' : ':', authority.length);
	struct span host = {text + bracketed, 0};

	if (memchr(text, '@', authority.length))
		return complain("a URL cannot hold a password; use -H 'Authorization: ...'");
	if (!host_end && bracketed)
		return complain("the URL's host lacks its ']'");
	host.length = (size_t)((host_end ? host_end : end) - host.text);
	if (!made_of(host, bracketed ? ":.%" : "-._") || host.length >= MAX_HOST - 2)
		return complain("the URL needs a host name or address, not '%.*s'",
				(int)authority.length, text);

	const char *rest = host.text + host.length + bracketed;
	unsigned long port = request->secure ? 443 : 80;

	if (rest < end) {
		bool digits = *rest == ':' && rest + 1 + strspn(rest + 1, "0123456789") == end;

		port = digits ? strtoul(rest + 1, NULL, 10) : 0;
	}
	if (port < 1 || port > 65535)
		return complain("the URL's port must be from 1 to 65535, in '%.*s'",
				(int)authority.length, text);
	snprintf(request->host, sizeof request->host, "%.*s", (int)host.length, host.text);
	snprintf(request->address, sizeof request->address, "%.*s:%lu", (int)(rest - text), text,
		 port);
	return true;
}

static bool parse_url(struct draft *draft)
{
	const char *target = draft->settings->target;
	struct span url = trimmed(target, strcspn(target, "#"));
	const char *text = url.text, *end = text + url.length;
	struct span scheme = {text, strcspn(text, ":/?#")};

	if (!strncmp(text + scheme.length, "://", 3)) {
		draft->request->secure = equals(scheme, "https");
		if (!draft->request->secure && !equals(scheme, "http"))
			return complain(
				"the URL must begin with http:// or https://, not '%.*s://'",
				(int)scheme.length, text);
		text += scheme.length + 3;
	}

	const char *path = text + strcspn(text, "/?");

	if (path > end)
		path = end;
	draft->authority = (struct span){text, (size_t)(path - text)};
	draft->path = (struct span){path, (size_t)(end - path)};
	return parse_authority(draft->request, draft->authority);
}

static bool choose_method(struct request *request, const struct settings *settings)
{
	const char *usual = settings->body || settings->body_file ? "POST" : "GET";
	const char *name = settings->method ? settings->method : usual;
	struct span method = trimmed(name, strlen(name));

	if (!is_token(method) || method.length >= sizeof request->method)
		return complain("'%s' is not an HTTP method", name);
	for (size_t i = 0; i < method.length; i++)
		request->method[i] = (char)toupper((unsigned char)method.text[i]);
	return true;
}

static bool copy_file(FILE *to, const char *path)
{
	FILE *from = fopen(path, "re");
	char block[16384];
	size_t count, total = 0;

	if (!from)
		return complain("cannot open %s: %s", path, strerror(errno));
	while (total <= GIBIBYTE && !feof(from) && !ferror(from)) {
		count = fread(block, 1, sizeof block, from);
		total += count;
		fwrite(block, 1, count, to);
	}

	int error = ferror(from) ? errno : 0;

	fclose(from);
	if (error)
		return complain("cannot read %s: %s", path, strerror(error));
	return total <= GIBIBYTE || complain("%s is over 1 GiB, the most for a body", path);
}

static bool write_body(FILE *stream, struct draft *draft)
{
	if (draft->settings->body)
		fputs(draft->settings->body, stream);
	return !draft->settings->body_file || copy_file(stream, draft->settings->body_file);
}

static void write_path(FILE *stream, struct span path)
{
	if (!path.length || *path.text != '/')
		putc('/', stream);
	for (size_t i = 0; i < path.length; i++) {
		unsigned char byte = (unsigned char)path.text[i];

		fprintf(stream, isgraph(byte) ? "%c" : "%%%02X", byte);
	}
}

static bool write_header(FILE *stream, struct draft *draft, const char *header)
{
	const char *colon = strchrnul(header, ':');
	struct span name = trimmed(header, (size_t)(colon - header));

	if (!*colon || !is_token(name))
		return complain("a header is written 'Name: value', not '%s'", header);

	struct span value = trimmed(colon + 1, strlen(colon + 1));

	for (size_t i = 0; i < value.length; i++)
		if (iscntrl((unsigned char)value.text[i]) && value.text[i] != '\t')
			return complain("the header '%s' holds a line break or control character",
					header);
	if (equals(name, "content-length")) {
		char size[24];

		snprintf(size, sizeof size, "%zu", draft->body_size);
		if (!equals(value, size))
			return complain("the header '%s' disagrees with the body's %s bytes",
					header, size);
	}
	draft->has_host |= equals(name, "host");
	draft->has_framing |= equals(name, "content-length") || equals(name, "transfer-encoding");
	draft->request->closes |= equals(name, "connection") && lists(value.text, "close");
	fprintf(stream, "%.*s: %.*s\r\n", (int)name.length, name.text, (int)value.length,
		value.text);
	return true;
}

static bool write_request(FILE *stream, struct draft *draft)
{
	const struct settings *settings = draft->settings;
	struct request *request = draft->request;
	bool has_body = settings->body || settings->body_file || !strcmp(request->method, "POST") ||
			!strcmp(request->method, "PUT") || !strcmp(request->method, "PATCH");

	fprintf(stream, "%s ", request->method);
	write_path(stream, draft->path);
	fputs(" HTTP/1.1\r\n", stream);
	for (size_t i = 0; i < settings->header_count; i++)
		if (!write_header(stream, draft, settings->headers[i]))
			return false;
	if (!draft->has_host)
		fprintf(stream, "Host: %.*s\r\n", (int)draft->authority.length,
			draft->authority.text);
	if (has_body && !draft->has_framing)
		fprintf(stream, "Content-Length: %zu\r\n", draft->body_size);
	if (settings->churn && !request->closes)
		fputs("Connection: close\r\n", stream);
	request->closes |= settings->churn;
	fputs("\r\n", stream);
	fwrite(draft->body, 1, draft->body_size, stream);
	return true;
}

/* Collects what fill writes. Either way *bytes is for free(). */
static bool collect(char **bytes, size_t *size, bool (*fill)(FILE *, struct draft *),
		    struct draft *draft)
{
	FILE *stream = open_memstream(bytes, size);

	if (!stream)
		return complain("out of memory");

	bool filled = fill(stream, draft);
	bool failed = ferror(stream);

	if (fclose(stream) || failed)
		return complain("out of memory");
	return filled;
}

static bool repeat(struct request *request, size_t times)
{
	if (times == 1)
		return true;
	if (request->closes)
		return complain("'Connection: close' does not go with --pipeline");
	if (request->size > GIBIBYTE / times)
		return complain("the requests of one pipeline can take at most 1 GiB");

	char *bytes = realloc(request->bytes, request->size * times);

	if (!bytes)
		return complain("out of memory");
	request->bytes = bytes;
	for (size_t i = 1; i < times; i++)
		memcpy(bytes + i * request->size, bytes, request->size);
	return true;
}

bool build_request(struct request *request, const struct settings *settings)
{
	struct draft draft = {.settings = settings, .request = request};
	bool built = parse_url(&draft) && choose_method(request, settings) &&
		     collect(&draft.body, &draft.body_size, write_body, &draft) &&
		     collect(&request->bytes, &request->size, write_request, &draft) &&
		     repeat(request, (size_t)settings->pipeline);

	free(draft.body);
	return built;
}
