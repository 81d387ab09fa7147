/* No context can be made, so no session is ever begun. */
#include "secure.h"
#include "text.h"

struct weft_tls_context *secure_context_new(const struct settings *settings)
{
	complain("cannot use %s: this weft-load was built without libweft-tls, which https needs",
		 settings->target);
	return NULL;
}

void secure_context_free(struct weft_tls_context *context)
{
	(void)context;
}

int secure_begin(struct weft_tls_context *context, const char *host, weft_byte_stream *stream,
		 struct weft_tls **session, int64_t deadline)
{
	(void)context, (void)host, (void)stream, (void)session, (void)deadline;
	return -EPROTONOSUPPORT;
}

const char *secure_error(const struct weft_tls *session, int error)
{
	(void)session, (void)error;
	return "built without TLS";
}

void secure_end(struct weft_tls *session)
{
	(void)session;
}
