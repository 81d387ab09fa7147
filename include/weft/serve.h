/* Serving connections: the accept loop, its limits and a graceful end. */
#ifndef WEFT_SERVE_H
#define WEFT_SERVE_H

#include <weft/base.h>
#include <weft/buffer.h>

WEFT_BEGIN_DECLS

/** A connection that is being served. Valid until its handler returns. */
typedef struct weft_conn weft_conn;

/** Serves one connection, in a task of its own. It must not close the connection's descriptor. */
typedef void weft_handler(weft_conn *conn, void *arg);

/** Flag: drain on SIGTERM or SIGINT. */
#define WEFT_SERVE_SIGNALS 0x1u

/** Settings for weft_serve(). A zero field means the default. */
typedef struct weft_serve_options {
	size_t size;              /* sizeof(weft_serve_options), which lets the struct grow */
	size_t stack_size;        /* usable bytes per handler; the runtime's */
	int64_t drain_ns;         /* time for handlers to finish, or WEFT_FOREVER; 20 s */
	unsigned max_connections; /* more wait in the listener's queue; only descriptors limit it */
	unsigned flags;
} weft_serve_options;

/**
 * Accepts connections and calls handler for each in a new task, spread over the Ps and the NUMA
 * nodes. When the handler returns the connection is closed, in a way that lets its last bytes
 * arrive even if the peer is still sending. While descriptors or memory are short, open connections
 * are served and new ones wait. options may be NULL.
 *
 * It drains once the calling task is cancelled, or on a signal with WEFT_SERVE_SIGNALS: it takes in
 * the queued connections that the limit allows, closes the listener, ends the waits in
 * weft_conn_await() and lets the handlers finish. After drain_ns, or on a second signal, those that
 * remain are cancelled and awaited, and their connections are reset.
 *
 * Tasks only; parks. The listener is closed whatever the result, and must not be closed by others.
 * Returns 0 once drained; -ETIMEDOUT if handlers had to be cancelled; -EINVAL for a bad option; or
 * the error, such as -ENOTSOCK, that stopped it accepting.
 */
WEFT_API int weft_serve(int listener, const weft_serve_options *options, weft_handler *handler,
			void *arg);

/** Returns the connection's socket. Any thread; never parks. */
WEFT_API int weft_conn_fd(const weft_conn *conn);

/**
 * Waits between requests: unless reader holds a byte, flushes the writer that is tied to it and
 * parks until one arrives. Only a connection that waits here counts as idle. In a drain the wait
 * ends 100 ms after the drain began, which is time for a request that was already on its way. Calls
 * that other tasks make on the socket are not disturbed. With TLS, finish the handshake before
 * other tasks use the session, or this call waits behind theirs until the drain's deadline.
 *
 * For the handler's own task, with a reader on the connection, directly or through TLS. Returns 0;
 * -ENODATA if the peer has finished; -ESHUTDOWN if the server is draining and no request has begun;
 * or -errno.
 */
WEFT_API int weft_conn_await(weft_conn *conn, weft_reader *reader, int64_t deadline);

/**
 * Tells whether the server is draining, so that a protocol can ask its peer to leave. Any thread;
 * never parks.
 */
WEFT_API bool weft_conn_draining(const weft_conn *conn);

/**
 * Has the connection reset rather than closed when its handler returns, so that the peer cannot
 * take a broken stream for a whole one. For the handler's own task; never parks.
 */
WEFT_API void weft_conn_abort(weft_conn *conn);

WEFT_END_DECLS

#endif
