/* An HTTP/1.1 server: one task per connection reads a request, answers it, and goes round. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "../launch.h"
#include "routes.h"
#include "secure.h"

static const char usage[] =
	"usage: httpd ADDRESS DIR [OPTION]...\n"
	"Serves /hello, /metrics and the files under DIR, over HTTP/1.1.\n"
	"\n"
	"  --cert FILE          serve HTTPS, with this PEM certificate and its chain\n"
	"  --key FILE           its private key (default: in the certificate's file)\n"
	"  --timeout TIME       for a request to arrive or a response to move (default: 10s)\n";

static struct site site;

static void serve_client(weft_conn *conn, void *arg)
{
	int error = site.tls ? serve_securely(&site, conn)
			     : serve_requests(&site, conn, weft_fd_stream(weft_conn_fd(conn)));

	(void)arg;
	if (error)
		weft_conn_abort(conn);
}

static int run(void *arg)
{
	char **operands = arg;

	site.root = weft_open(operands[1], O_PATH | O_DIRECTORY, 0, WEFT_FOREVER);
	if (site.root < 0) {
		warnx("cannot serve %s: %s", operands[1], strerror(-site.root));
		return EXIT_FAILURE;
	}

	int status = serve_until_stopped(operands[0], serve_client, NULL);

	weft_close(site.root);
	return status;
}

int main(int argc, char **argv)
{
	const char *certificate = NULL, *key = NULL, *timeout = "10";
	const struct setting settings[] = {
		{"cert", &certificate}, {"key", &key}, {"timeout", &timeout}, {0}};
	char **operands = read_command_line(argc, argv, usage, 2, settings);

	site.timeout_ns = read_seconds("timeout", timeout);
	if (certificate || key)
		secure_begin(&site, certificate, key);

	int status = launch(run, operands);

	secure_end(&site);
	return status;
}
