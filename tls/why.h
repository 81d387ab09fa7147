/* Putting failures into words. OpenSSL's error queue is the thread's, so none of this parks. */
#pragma once

#include <weft/tls.h>

/* Writes a message to why, which may be NULL, and returns error. */
__attribute__((format(printf, 3, 4))) int wf_tls_explain(weft_tls_why *why, int error,
							 const char *format, ...);

/* Empties the thread's error queue, and returns the first cause in it: a constant. */
const char *wf_tls_take_reason(void);

void wf_tls_clear_errors(void);
