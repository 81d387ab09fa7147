/* Connecting to a TLS server in one call. */
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <weft/io.h>
#include <weft/net.h>

#include "tls/session.h"
#include "tls/why.h"

/* Finds the host in an address that weft_dial() took. Returns NULL if it has none. */
static const char *host_of(const char *address, char *host, size_t size)
{
	address += strspn(address, " \t\r\n");

	const char *colon = strrchr(address, ':');

	if (!colon || !strncasecmp(address, "unix:", strlen("unix:")))
		return NULL;
	snprintf(host, size, "%.*s", (int)(colon - address), address);
	return *host && strcmp(host, "*") ? host : "localhost";
}

static weft_tls *fail(int error)
{
	errno = -error;
	return NULL;
}

weft_tls *weft_tls_dial(weft_tls_context *context, const char *address, weft_tls_why *why,
			int64_t deadline)
{
	if (!context || !address)
		return fail(wf_tls_explain(why, -EINVAL, "the context or the address is NULL"));

	int fd = weft_dial(address, deadline);

	if (fd < 0)
		return fail(wf_tls_explain(why, fd, "%s: %s", address,
					   weft_address_error(address, fd)));

	char host[512];
	weft_tls *tls =
		weft_tls_new(context, weft_fd_stream(fd), host_of(address, host, sizeof host));

	if (!tls) {
		int error = -errno;

		weft_close(fd);
		return fail(wf_tls_explain(why, error, "%s: %s", address,
					   error == -EINVAL
						   ? "a client context and a host name are needed"
						   : "out of memory"));
	}
	wf_tls_own_socket(tls, fd);

	int error = weft_tls_handshake(tls, deadline);

	if (!error)
		return tls;
	wf_tls_explain(why, error, "%s: %s", address, weft_tls_error(tls, error));
	weft_tls_free(tls);
	return fail(error);
}
