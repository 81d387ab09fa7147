/*
 * A TLS session.
 *
 * An SSL is not safe for two callers, and reports its failures through a queue that belongs to the
 * thread. So every use of it lies between enter_engine() and leave_engine(), which hold the engine
 * lock, start with the queue empty and leave it empty. Nothing in between parks, so the task keeps
 * its thread and no other task runs there. A task that is preempted keeps its thread too.
 *
 * Waiting happens outside, under one of three other locks, each of which comes before the engine
 * lock: shaking until the handshake is done, and from then on reading or writing. The handshake has
 * a lock of its own because a reader and a writer may both need it, and neither may then wait for
 * the other. For the same reason a reader sends what it produces (only alerts) without waiting.
 */
#include "tls/session.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>
#include <weft/io.h>
#include <weft/sync.h>

#include "base/compiler.h"
#include "tls/context.h"
#include "tls/why.h"
#include "tls/wire.h"

/* Encrypted ahead of each write to the transport: four records. */
#define WRITE_STEP ((size_t)4 * SSL3_RT_MAX_PLAIN_LENGTH)

/* What a call to OpenSSL came to, if not 0 or -errno. */
enum {
	NEEDS_INPUT = 1,
	PEER_FINISHED
};

struct weft_tls {
	weft_tls_context *context;
	int socket; /* to close, or -1 */
	weft_mutex shaking, reading, writing, engine;
	struct wire wire;

	/* Under engine. */
	SSL *ssl;
	bool shut_down;

	/* Written once, under engine. Setting it publishes why. */
	atomic_int failure;
	weft_tls_why why;

	/* Written once, under shaking. Setting it publishes the names, and hands over the wire. */
	atomic_bool established;
	char *protocol, *server_name;
};

static int enter_engine(weft_tls *tls)
{
	weft_mutex_lock(&tls->engine);
	wf_tls_clear_errors();
	return PEEK(tls->failure);
}

static void leave_engine(weft_tls *tls)
{
	wf_tls_clear_errors();
	weft_mutex_unlock(&tls->engine);
}

static int record_failure(weft_tls *tls)
{
	bool rejected = ERR_GET_REASON(ERR_peek_last_error()) == SSL_R_CERTIFICATE_VERIFY_FAILED;
	int error;

	if (rejected)
		error = wf_tls_explain(
			&tls->why, -EKEYREJECTED, "certificate verify failed: %s",
			X509_verify_cert_error_string(SSL_get_verify_result(tls->ssl)));
	else
		error = wf_tls_explain(&tls->why, -EPROTO, "%s", wf_tls_take_reason());
	/* Publishes why; pairs with the load in weft_tls_error(). */
	atomic_store_explicit(&tls->failure, error, memory_order_release);
	return error;
}

/* Interprets the result of an OpenSSL call, still inside the engine. */
static int outcome_of(weft_tls *tls, int result)
{
	switch (result > 0 ? SSL_ERROR_NONE : SSL_get_error(tls->ssl, result)) {
	case SSL_ERROR_NONE:
		return 0;
	case SSL_ERROR_WANT_READ:
		return NEEDS_INPUT;
	case SSL_ERROR_ZERO_RETURN:
		return PEER_FINISHED;
	default:
		return record_failure(tls);
	}
}

/* Sends all that OpenSSL has produced. The caller may write. */
static int flush(weft_tls *tls, int64_t deadline)
{
	for (;;) {
		weft_mutex_lock(&tls->engine);
		bool more = wf_wire_take_queued(&tls->wire);
		weft_mutex_unlock(&tls->engine);

		int error = more ? wf_wire_send(&tls->wire, deadline) : 0;

		if (error || !more)
			return error;
	}
}

static bool is_established(const weft_tls *tls)
{
	/* Pairs with the store in establish(). */
	return atomic_load_explicit(&tls->established, memory_order_acquire);
}

static int establish(weft_tls *tls)
{
	const char *name = SSL_get_servername(tls->ssl, TLSEXT_NAMETYPE_host_name);
	const unsigned char *protocol;
	unsigned length;

	SSL_get0_alpn_selected(tls->ssl, &protocol, &length);
	if (length && !tls->protocol)
		tls->protocol = strndup((const char *)protocol, length);
	if (name && !tls->server_name)
		tls->server_name = strdup(name);
	if ((length && !tls->protocol) || (name && !tls->server_name))
		return -ENOMEM;
	/* Publishes the names and the wire; pairs with the load in is_established(). */
	atomic_store_explicit(&tls->established, true, memory_order_release);
	return 0;
}

static int shake_hands(weft_tls *tls, int64_t deadline)
{
	for (;;) {
		int outcome = enter_engine(tls);

		if (!outcome)
			outcome = outcome_of(tls, SSL_do_handshake(tls->ssl));
		leave_engine(tls);

		int error = flush(tls, outcome < 0 ? 0 : deadline);

		/* A peer that sent its data and left without the session tickets is still read. */
		if (!outcome && (!error || error == -EPIPE || error == -ECONNRESET))
			return establish(tls);
		if (outcome < 0 || outcome == PEER_FINISHED)
			return outcome < 0 ? outcome : -ECONNABORTED;
		if (!error)
			error = wf_wire_receive(&tls->wire, deadline);
		if (error)
			return error;
	}
}

int weft_tls_handshake(weft_tls *tls, int64_t deadline)
{
	if (likely(is_established(tls)))
		return 0;

	int error = weft_mutex_lock_until(&tls->shaking, deadline);

	if (error)
		return error;
	if (!is_established(tls))
		error = shake_hands(tls, deadline);
	weft_mutex_unlock(&tls->shaking);
	return error;
}

/* Completes the handshake, then takes the reading or the writing lock. */
static int begin(weft_tls *tls, weft_mutex *role, int64_t deadline)
{
	int error = weft_tls_handshake(tls, deadline);

	return error ? error : weft_mutex_lock_until(role, deadline);
}

/* A task that is writing sends them itself. */
static void try_to_send_alerts(weft_tls *tls)
{
	if (weft_mutex_trylock(&tls->writing)) {
		(void)flush(tls, 0);
		weft_mutex_unlock(&tls->writing);
	}
}

static ssize_t decrypt(weft_tls *tls, void *buf, size_t len, int64_t deadline)
{
	for (;;) {
		size_t count = 0;
		int outcome = enter_engine(tls);
		size_t queued = tls->wire.queued.end;

		if (!outcome)
			outcome = outcome_of(tls, SSL_read_ex(tls->ssl, buf, len, &count));

		bool alerted = tls->wire.queued.end != queued;

		leave_engine(tls);
		if (alerted)
			try_to_send_alerts(tls);
		if (outcome != NEEDS_INPUT)
			return outcome < 0 ? outcome : (ssize_t)count;

		int error = wf_wire_receive(&tls->wire, deadline);

		if (error)
			return error;
	}
}

ssize_t weft_tls_read(weft_tls *tls, void *buf, size_t len, int64_t deadline)
{
	int error = begin(tls, &tls->reading, deadline);

	if (error)
		return error;

	ssize_t count = len ? decrypt(tls, buf, len, deadline) : 0;

	weft_mutex_unlock(&tls->reading);
	return count;
}

/* The wire takes all that it is given, so OpenSSL either encrypts everything or fails for good. */
static int encrypt_step(weft_tls *tls, const char *buf, size_t len)
{
	size_t count;
	int error = enter_engine(tls);

	if (!error && tls->shut_down)
		error = -EPIPE;
	if (!error && !wf_wire_expect(&tls->wire, len))
		error = -ENOMEM;
	if (!error && !SSL_write_ex(tls->ssl, buf, len, &count))
		error = record_failure(tls);
	leave_engine(tls);
	return error;
}

int weft_tls_write(weft_tls *tls, const void *buf, size_t len, size_t *written, int64_t deadline)
{
	size_t done = 0;
	int error = begin(tls, &tls->writing, deadline);

	if (!error) {
		while (!(error = flush(tls, deadline)) && done < len) {
			size_t step = LESSER(len - done, WRITE_STEP);

			error = encrypt_step(tls, (const char *)buf + done, step);
			if (error)
				break;
			done += step;
		}
		weft_mutex_unlock(&tls->writing);
	}
	if (written)
		*written = done;
	return error;
}

int weft_tls_shutdown(weft_tls *tls, int64_t deadline)
{
	int error = begin(tls, &tls->writing, deadline);

	if (error)
		return error;
	error = enter_engine(tls);
	/* Once only: a second SSL_shutdown() would read, and discard the peer's data. */
	if (!error && !tls->shut_down && SSL_shutdown(tls->ssl) < 0)
		error = record_failure(tls);
	tls->shut_down = true;
	leave_engine(tls);
	if (!error)
		error = flush(tls, deadline);
	weft_mutex_unlock(&tls->writing);
	return error;
}

static ssize_t read_session(void *tls, void *buf, size_t len, int64_t deadline)
{
	return weft_tls_read(tls, buf, len, deadline);
}

static int write_session(void *tls, const void *buf, size_t len, size_t *written, int64_t deadline)
{
	return weft_tls_write(tls, buf, len, written, deadline);
}

weft_byte_stream weft_tls_stream(weft_tls *tls)
{
	return (weft_byte_stream){read_session, write_session, tls};
}

const char *weft_tls_protocol(const weft_tls *tls)
{
	return is_established(tls) ? tls->protocol : NULL;
}

const char *weft_tls_server_name(const weft_tls *tls)
{
	return is_established(tls) ? tls->server_name : NULL;
}

const char *weft_tls_error(const weft_tls *tls, int error)
{
	/* Pairs with the store in record_failure(). */
	if (error && error == atomic_load_explicit(&tls->failure, memory_order_acquire))
		return tls->why.text;
	if (error == -ECONNABORTED)
		return "the peer closed the connection without ending TLS";

	const char *text = strerrordesc_np(-error);

	return text ? text : "unknown error";
}

struct ssl_st *weft_tls_openssl(weft_tls *tls)
{
	return tls->ssl;
}

/* Says what the server's certificate must be for. An address is not sent as the server's name. */
static int expect_host(SSL *ssl, const char *host)
{
	char name[256];
	struct in6_addr address;

	if (!host)
		return SSL_get_verify_mode(ssl) == SSL_VERIFY_NONE ? 0 : -EINVAL;

	/* "[fe80::1%eth0]" stands for "fe80::1", and "example.org." for "example.org". */
	const char *bare = host + (*host == '[');
	size_t length = strcspn(bare, strchr(bare, ':') ? "%]" : "");

	length -= length && bare[length - 1] == '.';
	/* To OpenSSL, an empty name turns the check off and a leading dot matches any subdomain. */
	if (!length || length >= sizeof name || *bare == '.')
		return -EINVAL;
	*(char *)mempcpy(name, bare, length) = '\0';
	if (inet_pton(AF_INET, name, &address) == 1 || inet_pton(AF_INET6, name, &address) == 1)
		return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name) ? 0 : -ENOMEM;
	if (strpbrk(name, ":/* \t\r\n"))
		return -EINVAL;
	SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
	return SSL_set1_host(ssl, name) && SSL_set_tlsext_host_name(ssl, name) ? 0 : -ENOMEM;
}

static int start_engine(weft_tls *tls, const char *host)
{
	tls->ssl = SSL_new(tls->context->ssl);

	BIO *bio = tls->ssl ? BIO_new(tls->context->wire_method) : NULL;

	if (!bio)
		return -ENOMEM;
	BIO_set_data(bio, &tls->wire);
	BIO_set_init(bio, 1);
	SSL_set_bio(tls->ssl, bio, bio);
	if (tls->context->server) {
		SSL_set_accept_state(tls->ssl);
		return host ? -EINVAL : 0;
	}
	SSL_set_connect_state(tls->ssl);
	return expect_host(tls->ssl, host);
}

weft_tls *weft_tls_new(weft_tls_context *context, weft_byte_stream transport, const char *host)
{
	if (!context || !transport.read || !transport.write) {
		errno = EINVAL;
		return NULL;
	}

	weft_tls *tls = malloc(sizeof *tls);

	if (!tls)
		return NULL;
	*tls = (weft_tls){.context = context, .socket = -1, .wire.transport = transport};
	atomic_fetch_add(&context->references, 1);

	int error = start_engine(tls, host);

	wf_tls_clear_errors();
	if (!error)
		return tls;
	weft_tls_free(tls);
	errno = -error;
	return NULL;
}

void wf_tls_own_socket(weft_tls *tls, int fd)
{
	tls->socket = fd;
}

void weft_tls_free(weft_tls *tls)
{
	if (!tls)
		return;
	SSL_free(tls->ssl);
	wf_wire_release(&tls->wire);
	weft_tls_context_free(tls->context);
	if (tls->socket >= 0)
		weft_close(tls->socket);
	free(tls->protocol);
	free(tls->server_name);
	free(tls);
}
