/* HTTPS. secure.c has it; a build without libweft-tls uses no_tls.c in its place. */
#pragma once

#include <weft.h>

struct site;

/* Sets up site->tls, or exits with the reason. key may be NULL. */
void secure_begin(struct site *site, const char *certificate, const char *key);
void secure_end(struct site *site);

/* As serve_requests(), inside TLS. */
int serve_securely(const struct site *site, weft_conn *conn);
