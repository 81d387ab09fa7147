#include "tests/tls/certificates.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <sys/mman.h>

#include "tests/support/support.h"

static BIO *new_file(char path[static 32])
{
	int fd = memfd_create("pem", MFD_CLOEXEC);

	CHECK(fd >= 0);
	snprintf(path, 32, "/proc/self/fd/%d", fd);
	return BIO_new_fd(fd, BIO_NOCLOSE);
}

static void add_extension(X509 *certificate, int kind, const char *value)
{
	X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, NULL, kind, value);

	CHECK(X509_add_ext(certificate, extension, -1));
	X509_EXTENSION_free(extension);
}

void make_identity(struct identity *identity, const struct identity *issuer, const char *names,
		   long seconds_left)
{
	X509 *made = identity->certificate = X509_new();

	identity->key = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
	X509_set_version(made, X509_VERSION_3);
	X509_gmtime_adj(X509_getm_notBefore(made), -7200);
	X509_gmtime_adj(X509_getm_notAfter(made), seconds_left);
	X509_set_pubkey(made, identity->key);
	X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "O", MBSTRING_ASC,
				   (const unsigned char *)names, -1, -1, 0);
	add_extension(made, NID_subject_alt_name, names);
	if (!issuer) {
		add_extension(made, NID_basic_constraints, "critical,CA:TRUE");
		issuer = identity;
	}
	X509_set_issuer_name(made, X509_get_subject_name(issuer->certificate));
	CHECK(X509_sign(made, issuer->key, NULL));

	BIO *public = new_file(identity->certificate_file), *secret = new_file(identity->key_file);

	CHECK(PEM_write_bio_X509(public, made));
	CHECK(PEM_write_bio_PrivateKey(secret, identity->key, NULL, NULL, 0, NULL, NULL));
	BIO_free(public);
	BIO_free(secret);
}
