/* Contexts: certificates, trust, and a server's choices in the handshake. */
#include "tls/context.h"

#include <fcntl.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/options.h"
#include "tls/why.h"
#include "tls/wire.h"

/* OpenSSL would prompt on the terminal. */
static int refuse_passphrase(char *buf, int size, int writing, void *asked)
{
	(void)buf, (void)size, (void)writing;
	if (asked)
		*(bool *)asked = true;
	return -1;
}

/* OpenSSL reports a file that it cannot open only as "system lib". */
static int check_readable(const char *what, const char *path, weft_tls_why *why)
{
	if (!faccessat(AT_FDCWD, path, R_OK, AT_EACCESS))
		return 0;

	int error = errno;

	return wf_tls_explain(why, -error, "%s %s: %s", what, path, strerror(error));
}

static int load_key(SSL_CTX *ssl, const char *key, weft_tls_why *why)
{
	X509 *certificate = SSL_CTX_get0_certificate(ssl);
	bool encrypted = false;
	BIO *file = BIO_new_file(key, "re");
	EVP_PKEY *secret = PEM_read_bio_PrivateKey(file, NULL, refuse_passphrase, &encrypted);
	const char *problem = NULL;

	if (!secret)
		problem = encrypted ? "it is encrypted" : "it holds no private key in PEM form";
	else if (!X509_check_private_key(certificate, secret))
		problem = "it does not match the certificate";
	else if (!SSL_CTX_use_PrivateKey(ssl, secret))
		problem = wf_tls_take_reason();
	EVP_PKEY_free(secret);
	BIO_free(file);
	return problem ? wf_tls_explain(why, -EINVAL, "key %s: %s", key, problem) : 0;
}

static int load_identity(SSL_CTX *ssl, const char *certificate, const char *key, weft_tls_why *why)
{
	if (!certificate)
		return wf_tls_explain(why, -EINVAL, "no certificate is given");
	key = key ? key : certificate;

	int error = check_readable("certificate", certificate, why);

	if (!error)
		error = check_readable("key", key, why);
	if (error)
		return error;
	SSL_CTX_set_default_passwd_cb(ssl, refuse_passphrase);
	if (!SSL_CTX_use_certificate_chain_file(ssl, certificate))
		return wf_tls_explain(why, -EINVAL, "certificate %s: not usable as PEM: %s",
				      certificate, wf_tls_take_reason());
	return load_key(ssl, key, why);
}

static int load_trust(weft_tls_context *context, const weft_tls_options *options, weft_tls_why *why)
{
	const char *path = options->authorities;

	if (options->flags & WEFT_TLS_NO_VERIFY || (context->server && !path))
		return 0;
	SSL_CTX_set_verify(context->ssl, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
	if (!path) {
		SSL_CTX_set_default_verify_paths(context->ssl);
		return 0;
	}

	int error = check_readable("authorities", path, why);

	if (!error && !SSL_CTX_load_verify_file(context->ssl, path))
		return wf_tls_explain(why, -EINVAL, "authorities %s: %s", path,
				      wf_tls_take_reason());
	return error;
}

static int parse_protocols(weft_tls_context *context, const char *list, weft_tls_why *why)
{
	static const char separators[] = ", \t\r\n";

	while (*(list += strspn(list, separators))) {
		size_t length = strcspn(list, separators);
		unsigned char *next = context->protocols + context->protocols_length;

		if (length > UINT8_MAX ||
		    length >= sizeof context->protocols - context->protocols_length)
			return wf_tls_explain(why, -EINVAL,
					      "alpn: a name may have 255 bytes, and the list 511");
		next[0] = (unsigned char)length;
		memcpy(next + 1, list, length);
		context->protocols_length += (unsigned)length + 1;
		list += length;
	}
	return 0;
}

/* The server's order decides. A client that shares no protocol is refused, as RFC 7301 asks. */
static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *length,
			   const unsigned char *offered, unsigned offered_length, void *arg)
{
	const weft_tls_context *context = arg;
	int outcome = SSL_select_next_proto((unsigned char **)chosen, length, context->protocols,
					    context->protocols_length, offered, offered_length);

	(void)ssl;
	return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static bool is_for(const SSL_CTX *identity, const char *name)
{
	return X509_check_host(SSL_CTX_get0_certificate(identity), name, 0, 0, NULL) == 1;
}

static bool present(SSL *ssl, SSL_CTX *identity)
{
	STACK_OF(X509) *chain = NULL;

	SSL_CTX_get0_chain_certs(identity, &chain);
	SSL_certs_clear(ssl);
	return SSL_use_cert_and_key(ssl, SSL_CTX_get0_certificate(identity),
				    SSL_CTX_get0_privatekey(identity), chain, 1);
}

static int choose_certificate(SSL *ssl, int *alert, void *arg)
{
	const weft_tls_context *context = arg;
	const char *name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);

	if (!name || !context->other_count || is_for(context->ssl, name))
		return SSL_TLSEXT_ERR_OK;
	*alert = SSL_AD_INTERNAL_ERROR;
	for (size_t i = 0; i < context->other_count; i++)
		if (is_for(context->others[i], name))
			return present(ssl, context->others[i]) ? SSL_TLSEXT_ERR_OK
								: SSL_TLSEXT_ERR_ALERT_FATAL;
	return SSL_TLSEXT_ERR_OK;
}

static void set_up_server(weft_tls_context *context)
{
	/* Without one, a client that resumes is refused by a server that verifies clients. */
	static const unsigned char session_scope[] = "weft";

	SSL_CTX_set_session_id_context(context->ssl, session_scope, sizeof session_scope);
	SSL_CTX_set_tlsext_servername_callback(context->ssl, choose_certificate);
	SSL_CTX_set_tlsext_servername_arg(context->ssl, context);
	if (context->protocols_length)
		SSL_CTX_set_alpn_select_cb(context->ssl, choose_protocol, context);
}

static int configure(weft_tls_context *context, const weft_tls_options *given, weft_tls_why *why)
{
	weft_tls_options options;
	int error = wf_options_copy(&options, sizeof options, given,
				    SIZE_THROUGH(weft_tls_options, reserved));

	if (error || options.reserved || options.flags & ~WEFT_TLS_NO_VERIFY)
		return wf_tls_explain(why, -EINVAL, "the options have a bad size or flag");
	if (options.flags & WEFT_TLS_NO_VERIFY && options.authorities)
		return wf_tls_explain(why, -EINVAL, "WEFT_TLS_NO_VERIFY contradicts authorities");

	/* The system's policy may be stricter. */
	if (SSL_CTX_get_min_proto_version(context->ssl) < TLS1_2_VERSION)
		SSL_CTX_set_min_proto_version(context->ssl, TLS1_2_VERSION);
	/* Renegotiation would make a write need to read. */
	SSL_CTX_set_options(context->ssl, SSL_OP_NO_RENEGOTIATION);

	if (context->server || options.certificate || options.key)
		error = load_identity(context->ssl, options.certificate, options.key, why);
	if (!error)
		error = load_trust(context, &options, why);
	if (!error && options.alpn)
		error = parse_protocols(context, options.alpn, why);
	if (error)
		return error;
	if (context->server)
		set_up_server(context);
	else if (SSL_CTX_set_alpn_protos(context->ssl, context->protocols,
					 context->protocols_length))
		return wf_tls_explain(why, -ENOMEM, "%s", wf_tls_take_reason());
	return 0;
}

static weft_tls_context *new_context(bool server, const weft_tls_options *options,
				     weft_tls_why *why)
{
	weft_tls_context *context = malloc(sizeof *context);

	if (!context) {
		errno = -wf_tls_explain(why, -ENOMEM, "out of memory");
		return NULL;
	}
	wf_tls_clear_errors();
	*context = (weft_tls_context){
		.ssl = SSL_CTX_new(server ? TLS_server_method() : TLS_client_method()),
		.wire_method = wf_wire_method_new(),
		.server = server,
		.references = 1,
	};

	int error = context->ssl && context->wire_method
			    ? configure(context, options, why)
			    : wf_tls_explain(why, -ENOMEM, "%s", wf_tls_take_reason());

	wf_tls_clear_errors();
	if (!error)
		return context;
	weft_tls_context_free(context);
	errno = -error;
	return NULL;
}

weft_tls_context *weft_tls_client_context(const weft_tls_options *options, weft_tls_why *why)
{
	return new_context(false, options, why);
}

weft_tls_context *weft_tls_server_context(const weft_tls_options *options, weft_tls_why *why)
{
	return new_context(true, options, why);
}

int weft_tls_add_certificate(weft_tls_context *context, const char *certificate, const char *key,
			     weft_tls_why *why)
{
	if (!context->server)
		return wf_tls_explain(why, -EINVAL, "only a server has several certificates");
	if (atomic_load(&context->references) > 1)
		return wf_tls_explain(why, -EBUSY, "the context already has sessions");

	SSL_CTX **others = reallocarray(context->others, context->other_count + 1, sizeof(void *));

	if (!others)
		return wf_tls_explain(why, -ENOMEM, "out of memory");
	context->others = others;
	wf_tls_clear_errors();

	SSL_CTX *identity = SSL_CTX_new(TLS_server_method());
	int error = identity ? load_identity(identity, certificate, key, why)
			     : wf_tls_explain(why, -ENOMEM, "%s", wf_tls_take_reason());

	wf_tls_clear_errors();
	if (error)
		SSL_CTX_free(identity);
	else
		others[context->other_count++] = identity;
	return error;
}

struct ssl_ctx_st *weft_tls_context_openssl(weft_tls_context *context)
{
	return context->ssl;
}

void weft_tls_context_free(weft_tls_context *context)
{
	if (!context || atomic_fetch_sub(&context->references, 1) > 1)
		return;
	for (size_t i = 0; i < context->other_count; i++)
		SSL_CTX_free(context->others[i]);
	free(context->others);
	SSL_CTX_free(context->ssl);
	BIO_meth_free(context->wire_method);
	free(context);
}
