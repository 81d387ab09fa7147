/* Certificates that are made on the spot, in files that go with the process. */
#pragma once

#include <openssl/x509.h>

struct identity {
	X509 *certificate;
	EVP_PKEY *key;
	char certificate_file[32], key_file[32];
};

/* names is as in "DNS:a.test,IP:127.0.0.1". Without an issuer it is an authority. */
void make_identity(struct identity *identity, const struct identity *issuer, const char *names,
		   long seconds_left);
