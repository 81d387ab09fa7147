/* Addresses as text: parsing, printing, and saying what is wrong with one. */
#include "syscall/net/address.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/un.h>

#include "base/compiler.h"

#define UNIX_PREFIX "unix:"
#define SPACES " \t\r\n"
#define DIGITS "0123456789"
#define PATH_OFFSET offsetof(struct sockaddr_un, sun_path)
#define PATH_BYTES (sizeof(struct sockaddr_un) - PATH_OFFSET)

struct span {
	const char *start;
	size_t length;
};

static struct span trimmed(const char *start, const char *end)
{
	while (start < end && strchr(SPACES, *start))
		start++;
	while (start < end && strchr(SPACES, end[-1]))
		end--;
	return (struct span){start, end - start};
}

static bool is_control(char byte)
{
	return (unsigned char)byte < ' ' || byte == '\x7f';
}

static int reject(const char **problem, int error, const char *why)
{
	*problem = why;
	return error;
}

static int parse_unix(struct span path, weft_address *result, const char **problem)
{
	struct sockaddr_un *local = (struct sockaddr_un *)&result->storage;

	if (!path.length)
		return reject(problem, -EINVAL, "the path is missing");
	if (path.length >= PATH_BYTES)
		return reject(problem, -ENAMETOOLONG, "a Unix socket's path has at most 107 bytes");

	bool is_abstract = *path.start == '@';

	*result = (weft_address){.length = (socklen_t)(PATH_OFFSET + path.length + !is_abstract)};
	local->sun_family = AF_UNIX;
	memcpy(local->sun_path, path.start, path.length);
	if (is_abstract)
		local->sun_path[0] = '\0';
	return 1;
}

/* Finds the host, without brackets, and the port. */
static int split(struct span text, struct span *host, struct span *port, const char **problem)
{
	const char *end = text.start + text.length;
	const char *colon = memrchr(text.start, ':', text.length);

	if (!text.length)
		return reject(problem, -EINVAL, "the address is empty");
	if (memchr(text.start, '/', text.length))
		return reject(problem, -EINVAL,
			      strstr(text.start, "://") ? "this is a URL; write host:port"
							: "a path needs \"unix:\" in front");
	if (!colon && strspn(text.start, DIGITS) == text.length)
		return reject(problem, -EINVAL, "a port needs a colon in front, as in :8080");
	if (!colon || colon + 1 == end || end[-1] == ']')
		return reject(problem, -EINVAL, "the port is missing");

	*host = trimmed(text.start, colon);
	*port = trimmed(colon + 1, end);
	if (host->length > 2 && host->start[0] == '[' && host->start[host->length - 1] == ']')
		*host = (struct span){host->start + 1, host->length - 2};
	else if (memchr(host->start, ':', host->length))
		return reject(problem, -EINVAL,
			      "an IPv6 address goes in brackets, as in [::1]:8080");
	return 0;
}

static int take_host(struct span host, struct query *query, const char **problem)
{
	if (host.length >= HOST_MAX)
		return reject(problem, -ENAMETOOLONG, "the host name is too long");
	for (size_t index = 0; index < host.length; index++)
		if (is_control(host.start[index]) || strchr(" []", host.start[index]))
			return reject(problem, -EINVAL,
				      "the host has a space, a bracket or a control character");
	if (host.length != 1 || *host.start != '*')
		memcpy(query->host, host.start, host.length);
	return 0;
}

/* Sets *number to the port, or to -1 for the name of a service. */
static int take_port(struct span port, struct query *query, long *number, const char **problem)
{
	bool has_letter = false;

	*number = -1;
	if (strspn(port.start, DIGITS) >= port.length) {
		*number = strtol(port.start, NULL, 10);
		if (*number > UINT16_MAX)
			return reject(problem, -ERANGE, "the port is greater than 65535");
		snprintf(query->service, sizeof query->service, "%ld", *number);
		return 0;
	}
	for (size_t index = 0; index < port.length; index++) {
		char byte = port.start[index];

		if (byte >= 'A' && byte <= 'Z')
			byte += 'a' - 'A';
		has_letter |= byte >= 'a' && byte <= 'z';
		if (index + 1 == SERVICE_MAX || byte == ' ' || is_control(byte)) {
			has_letter = false;
			break;
		}
		query->service[index] = byte;
	}
	return has_letter ? 0
			  : reject(problem, -EINVAL, "the port is not a number or a service name");
}

static bool parse_number(const char *host, uint16_t port, weft_address *result)
{
	struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(port)};
	struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
	bool is_v4 = inet_pton(AF_INET, host, &v4.sin_addr) == 1;

	if (!is_v4 && inet_pton(AF_INET6, host, &v6.sin6_addr) != 1)
		return false;
	*result = (weft_address){.length = is_v4 ? sizeof v4 : sizeof v6};
	memcpy(&result->storage, is_v4 ? (void *)&v4 : (void *)&v6, result->length);
	return true;
}

int wf_address_parse(const char *text, struct query *query, weft_address *results, int capacity,
		     const char **problem)
{
	if (!text)
		return reject(problem, -EINVAL, "the address is NULL");

	struct span whole = trimmed(text, text + strlen(text)), host, port;
	size_t prefix = strlen(UNIX_PREFIX);
	long number;
	int error;

	if (!strncasecmp(whole.start, UNIX_PREFIX, prefix))
		return parse_unix(trimmed(whole.start + prefix, whole.start + whole.length),
				  results, problem);
	if ((error = split(whole, &host, &port, problem)) ||
	    (error = take_host(host, query, problem)) ||
	    (error = take_port(port, query, &number, problem)))
		return error;
	if (number < 0)
		return 0;
	if (query->host[0])
		return parse_number(query->host, (uint16_t)number, results);

	parse_number(query->is_passive ? "0.0.0.0" : "127.0.0.1", (uint16_t)number, &results[0]);
	if (capacity > 1)
		parse_number(query->is_passive ? "::" : "::1", (uint16_t)number, &results[1]);
	return LESSER(capacity, 2);
}

const char *weft_address_error(const char *address, int error)
{
	struct query query = {0};
	weft_address result;
	const char *problem;

	if (wf_address_parse(address, &query, &result, 1, &problem) < 0)
		return problem;
	if (error > 0)
		error = -error;
	if (error == -ENXIO)
		return query.service[strspn(query.service, DIGITS)] ? "no such host or service"
								    : "no such host";
	if (error == -EAGAIN)
		return "the name could not be looked up for now";
	problem = strerrordesc_np(-error);
	return problem ? problem : "unknown error";
}

/* The bytes of a Unix address's name, without a file name's terminator. */
static struct span unix_name(const weft_address *address)
{
	const char *name = (const char *)&address->storage + PATH_OFFSET;
	size_t length = CLAMP(address->length, PATH_OFFSET, PATH_OFFSET + PATH_BYTES) - PATH_OFFSET;

	return (struct span){name, length && *name ? strnlen(name, length) : length};
}

bool wf_address_path(const weft_address *address, char path[WEFT_ADDRESS_MAX])
{
	struct span name = unix_name(address);

	if (address->storage.ss_family != AF_UNIX || !name.length || !*name.start)
		return false;
	memcpy(path, name.start, name.length);
	path[name.length] = '\0';
	return true;
}

static void format_unix(const weft_address *address, char text[WEFT_ADDRESS_MAX])
{
	struct span name = unix_name(address);
	char *next = stpcpy(text, UNIX_PREFIX);

	for (size_t index = 0; index < name.length; index++) {
		char byte = name.start[index];

		if (is_control(byte))
			byte = index || byte ? '?' : '@';
		*next++ = byte;
	}
	*next = '\0';
}

static void format_ip(const weft_address *address, char text[WEFT_ADDRESS_MAX])
{
	const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)&address->storage;
	const void *v4 = &((const struct sockaddr_in *)&address->storage)->sin_addr;
	int port = weft_address_port(address);
	char host[INET6_ADDRSTRLEN], zone[IF_NAMESIZE + 1] = "";

	if (v6->sin6_family == AF_INET6)
		v4 = IN6_IS_ADDR_V4MAPPED(&v6->sin6_addr) ? &v6->sin6_addr.s6_addr[12] : NULL;
	if (v4) {
		snprintf(text, WEFT_ADDRESS_MAX, "%s:%d", inet_ntop(AF_INET, v4, host, sizeof host),
			 port);
		return;
	}
	if (v6->sin6_scope_id)
		snprintf(zone, sizeof zone, "%%%u", v6->sin6_scope_id);
	snprintf(text, WEFT_ADDRESS_MAX, "[%s%s]:%d",
		 inet_ntop(AF_INET6, &v6->sin6_addr, host, sizeof host), zone, port);
}

char *weft_address_format(const weft_address *address, char *text, size_t size)
{
	char whole[WEFT_ADDRESS_MAX];

	if (address->storage.ss_family == AF_UNIX) {
		format_unix(address, whole);
	} else if (weft_address_port(address) >= 0) {
		format_ip(address, whole);
	} else {
		errno = EAFNOSUPPORT;
		return NULL;
	}
	if (strlen(whole) >= size) {
		errno = ENOSPC;
		return NULL;
	}
	return memcpy(text, whole, strlen(whole) + 1);
}

int weft_address_port(const weft_address *address)
{
	if (address->storage.ss_family == AF_INET)
		return ntohs(((const struct sockaddr_in *)&address->storage)->sin_port);
	if (address->storage.ss_family == AF_INET6)
		return ntohs(((const struct sockaddr_in6 *)&address->storage)->sin6_port);
	return -EAFNOSUPPORT;
}
