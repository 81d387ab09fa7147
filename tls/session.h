#pragma once

#include <weft/tls.h>

/* Has weft_tls_free() close fd. */
void wf_tls_own_socket(weft_tls *tls, int fd);
