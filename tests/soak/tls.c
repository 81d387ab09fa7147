/* The activity that needs libweft-tls. */
#include <weft/tls.h>

#include "tests/soak/activity.h"
#include "tests/tls/certificates.h"

#define HOST "soak.test"

static struct identity authority, host;
static weft_tls_context *clients, *servers;

struct link {
	weft_tls *client, *server;
	size_t length;
};

void tls_start(void)
{
	enum {
		YEAR_S = 365 * 24 * 3600
	};

	make_identity(&authority, NULL, "DNS:authority.test", YEAR_S);
	make_identity(&host, &authority, "DNS:" HOST, YEAR_S);
	clients = weft_tls_client_context(
		&(weft_tls_options){.size = sizeof(weft_tls_options),
				    .authorities = authority.certificate_file},
		NULL);
	servers = weft_tls_server_context(&(weft_tls_options){.size = sizeof(weft_tls_options),
							      .certificate = host.certificate_file,
							      .key = host.key_file},
					  NULL);
	CHECK(clients && servers);
}

void tls_stop(void)
{
	weft_tls_context_free(clients);
	weft_tls_context_free(servers);
}

static int write_as_server(void *arg)
{
	const struct link *link = arg;

	return write_pattern(weft_tls_stream(link->server), link->length);
}

static int read_as_client(void *arg)
{
	const struct link *link = arg;

	return read_pattern(weft_tls_stream(link->client), link->length);
}

int use_tls(int size)
{
	int fds[2], error = weft_socketpair(SOCK_STREAM, fds);

	if (error)
		return error;

	struct link link = {weft_tls_new(clients, weft_fd_stream(fds[0]), HOST),
			    weft_tls_new(servers, weft_fd_stream(fds[1]), NULL),
			    (size_t)size * 4000};

	error = link.client && link.server ? TOGETHER(1, &link, write_as_server, read_as_client)
					   : -ENOMEM;
	weft_tls_free(link.client);
	weft_tls_free(link.server);
	close_if_open(fds[0]);
	close_if_open(fds[1]);
	return error;
}
