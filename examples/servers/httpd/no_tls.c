#include <err.h>
#include <stdlib.h>

#include "secure.h"

void secure_begin(struct site *site, const char *certificate, const char *key)
{
	(void)site, (void)certificate, (void)key;
	errx(EXIT_FAILURE, "this build has no TLS: install OpenSSL 3 and build weft again");
}

void secure_end(struct site *site)
{
	(void)site;
}

int serve_securely(const struct site *site, weft_conn *conn)
{
	(void)site, (void)conn;
	return -ENOTSUP;
}
