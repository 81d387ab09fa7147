/* TLS for https: secure.c, or secure_absent.c in a build without libweft-tls. */
#pragma once

#include <weft/buffer.h>

#include "settings.h"

struct weft_tls;
struct weft_tls_context;

/* Complains and returns NULL if it cannot. */
struct weft_tls_context *secure_context_new(const struct settings *settings);
void secure_context_free(struct weft_tls_context *context);

/* Shakes hands over *stream, and replaces it. Either way *session is for secure_end(). */
int secure_begin(struct weft_tls_context *context, const char *host, weft_byte_stream *stream,
		 struct weft_tls **session, int64_t deadline);
const char *secure_error(const struct weft_tls *session, int error);
void secure_end(struct weft_tls *session);
