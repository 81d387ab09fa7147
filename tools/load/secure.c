#include "secure.h"

#include <weft/tls.h>

#include "text.h"

weft_tls_context *secure_context_new(const struct settings *settings)
{
	weft_tls_options options = {
		.size = sizeof options,
		.authorities = settings->ca_file,
		.alpn = "http/1.1",
		.flags = settings->insecure ? WEFT_TLS_NO_VERIFY : 0,
	};
	weft_tls_why why;
	weft_tls_context *context = weft_tls_client_context(&options, &why);

	if (!context)
		complain("cannot set up TLS: %s", why.text);
	return context;
}

void secure_context_free(weft_tls_context *context)
{
	weft_tls_context_free(context);
}

int secure_begin(weft_tls_context *context, const char *host, weft_byte_stream *stream,
		 weft_tls **session, int64_t deadline)
{
	*session = weft_tls_new(context, *stream, host);
	if (!*session)
		return -errno;
	*stream = weft_tls_stream(*session);
	return weft_tls_handshake(*session, deadline);
}

const char *secure_error(const weft_tls *session, int error)
{
	return weft_tls_error(session, error);
}

void secure_end(weft_tls *session)
{
	weft_tls_shutdown(session, 0);
	weft_tls_free(session);
}
