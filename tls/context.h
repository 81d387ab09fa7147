#pragma once

#include <openssl/ssl.h>
#include <stdatomic.h>
#include <weft/tls.h>

/* Fixed once its first session is made, but for the count. */
struct weft_tls_context {
	SSL_CTX *ssl;
	BIO_METHOD *wire_method;
	bool server;
	/* A server's further certificates. Each SSL_CTX only holds a chain and its key. */
	SSL_CTX **others;
	size_t other_count;
	/* ALPN's own form: each name follows its length. */
	unsigned char protocols[512];
	unsigned protocols_length;
	/* One for the maker and one for each session. */
	atomic_uint references;
};
