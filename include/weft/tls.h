/*
 * TLS 1.2 and 1.3 for tasks, on OpenSSL. This is libweft-tls: use `pkg-config weft-tls`.
 *
 * One task may read a session while another writes it. A timeout or a cancel loses nothing, and the
 * call can be made again. A failure of TLS itself is final: -EKEYREJECTED if the peer's certificate
 * did not verify, -ECONNABORTED if the stream ended without TLS's own goodbye, and else -EPROTO.
 * Each call empties the thread's OpenSSL error queue, and keeps what it found with the session.
 */
#ifndef WEFT_TLS_H
#define WEFT_TLS_H

#include <weft/base.h>
#include <weft/buffer.h>

WEFT_BEGIN_DECLS

struct ssl_ctx_st;
struct ssl_st;

/** Certificates and settings that many sessions share. */
typedef struct weft_tls_context weft_tls_context;

/** One end of a TLS connection. */
typedef struct weft_tls weft_tls;

/** Flag, for clients: accept any certificate, which lets anyone on the path read the traffic. */
#define WEFT_TLS_NO_VERIFY 0x1u

/** Settings for a context. Files are PEM. A zero field means the default. */
typedef struct weft_tls_options {
	size_t size;             /* sizeof(weft_tls_options), which lets the struct grow */
	const char *certificate; /* this end's certificate, then its chain; a server needs one */
	const char *key;         /* its private key, unencrypted; in the certificate's file */
	/* Authorities to trust. A client has the system's. A server with some demands certificates.
	 */
	const char *authorities;
	const char *alpn; /* application protocols, best first, as in "h2, http/1.1"; none */
	unsigned flags;
	unsigned reserved; /* zero */
} weft_tls_options;

/** Receives the cause of a failure, in words. */
typedef struct weft_tls_why {
	char text[256];
} weft_tls_why;

/**
 * Makes a context for clients, which verify the server's chain and host name. options may be NULL.
 * Any thread; never parks, but reads files. Returns NULL with *why filled in and errno set: to
 * EINVAL for a bad option or a file's bad contents, else as by open(2).
 */
WEFT_API weft_tls_context *weft_tls_client_context(const weft_tls_options *options,
						   weft_tls_why *why);

/** As weft_tls_client_context(), for servers. */
WEFT_API weft_tls_context *weft_tls_server_context(const weft_tls_options *options,
						   weft_tls_why *why);

/**
 * Gives a server a further certificate, for clients that ask for one of its names (SNI) and none of
 * an earlier one's. key may be NULL. Call it before the first session is made. Any thread; never
 * parks. Returns 0, or -errno with *why filled in.
 */
WEFT_API int weft_tls_add_certificate(weft_tls_context *context, const char *certificate,
				      const char *key, weft_tls_why *why);

/** Returns the context's SSL_CTX, for settings that are not offered here. Never parks. */
WEFT_API struct ssl_ctx_st *weft_tls_context_openssl(weft_tls_context *context);

/** Frees a context once its last session is freed. NULL is ignored. Any thread; never parks. */
WEFT_API void weft_tls_context_free(weft_tls_context *context);

/**
 * Makes a session over transport, such as weft_fd_stream(fd). A client gives the host, a name or an
 * IP address, that the server's certificate must be for; a server gives NULL. Any thread; never
 * parks. Returns NULL with errno set to ENOMEM, or to EINVAL for a bad or missing host.
 */
WEFT_API weft_tls *weft_tls_new(weft_tls_context *context, weft_byte_stream transport,
				const char *host);

/**
 * Connects to "host:port" as weft_dial() does, and shakes hands. The session owns its socket. Tasks
 * only; parks. Returns NULL with errno set and *why filled in.
 */
WEFT_API weft_tls *weft_tls_dial(weft_tls_context *context, const char *address, weft_tls_why *why,
				 int64_t deadline);

/**
 * Completes the handshake, which the first read or write would otherwise do. Tasks only; parks.
 * Returns 0 or -errno.
 */
WEFT_API int weft_tls_handshake(weft_tls *tls, int64_t deadline);

/** As weft_read(). Returns 0 only after the peer's weft_tls_shutdown(), or its like. */
WEFT_API ssize_t weft_tls_read(weft_tls *tls, void *buf, size_t len, int64_t deadline);

/**
 * As weft_write(). After a failure *written also counts bytes that are encrypted but not yet sent.
 * They leave with the next write, which may be an empty one, or with the shutdown.
 */
WEFT_API int weft_tls_write(weft_tls *tls, const void *buf, size_t len, size_t *written,
			    int64_t deadline);

/**
 * Tells the peer that nothing more will be written; later writes fail with -EPIPE. Reading can go
 * on. Tasks only; parks while there is no room. Returns 0 or -errno.
 */
WEFT_API int weft_tls_shutdown(weft_tls *tls, int64_t deadline);

/** Returns the session as a stream, for a weft_reader or a weft_writer. Never parks. */
WEFT_API weft_byte_stream weft_tls_stream(weft_tls *tls);

/** Returns the protocol that ALPN chose in the handshake, or NULL. Never parks. */
WEFT_API const char *weft_tls_protocol(const weft_tls *tls);

/** Returns the host name that the client asked for in the handshake, or NULL. Never parks. */
WEFT_API const char *weft_tls_server_name(const weft_tls *tls);

/**
 * Describes an error that a call on the session returned, for example "certificate verify failed:
 * hostname mismatch". The text lasts as long as the session. Any thread; never parks.
 */
WEFT_API const char *weft_tls_error(const weft_tls *tls, int error);

/**
 * Returns the session's SSL, to look at while no other call on the session is under way. Never
 * parks.
 */
WEFT_API struct ssl_st *weft_tls_openssl(weft_tls *tls);

/**
 * Frees a session that no task is using, and sends nothing. Closes the socket only if
 * weft_tls_dial() made it. NULL is ignored. Any thread; may park.
 */
WEFT_API void weft_tls_free(weft_tls *tls);

WEFT_END_DECLS

#endif
