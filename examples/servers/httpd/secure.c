#include "secure.h"

#include <err.h>
#include <stdlib.h>
#include <weft/tls.h>

#include "routes.h"

void secure_begin(struct site *site, const char *certificate, const char *key)
{
	weft_tls_options options = {.size = sizeof options,
				    .certificate = certificate,
				    .key = key,
				    .alpn = "http/1.1, http/1.0"};
	weft_tls_why why;

	site->tls = weft_tls_server_context(&options, &why);
	if (!site->tls)
		errx(EXIT_FAILURE, "%s", why.text);
}

void secure_end(struct site *site)
{
	weft_tls_context_free(site->tls);
}

/* The first read shakes hands, so a connection that stalls there is idle, and times out as such. */
int serve_securely(const struct site *site, weft_conn *conn)
{
	weft_tls *tls = weft_tls_new(site->tls, weft_fd_stream(weft_conn_fd(conn)), NULL);
	int error = tls ? serve_requests(site, conn, weft_tls_stream(tls)) : -ENOMEM;

	/* Only a try: every response states its length, so the goodbye is not worth a wait. */
	if (!error)
		weft_tls_shutdown(tls, 0);
	weft_tls_free(tls);
	return error;
}
