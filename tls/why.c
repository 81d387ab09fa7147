#include "tls/why.h"

#include <openssl/err.h>
#include <stdarg.h>
#include <stdio.h>

int wf_tls_explain(weft_tls_why *why, int error, const char *format, ...)
{
	va_list args;

	if (!why)
		return error;
	va_start(args, format);
	vsnprintf(why->text, sizeof why->text, format, args);
	va_end(args);
	/* The text quotes names that others chose, and ends up in logs. */
	for (char *at = why->text; *at; at++)
		if ((unsigned char)*at < ' ' || *at == '\x7f')
			*at = '?';
	return error;
}

const char *wf_tls_take_reason(void)
{
	const char *reason = ERR_reason_error_string(ERR_get_error());

	ERR_clear_error();
	return reason ? reason : "unknown failure in OpenSSL";
}

/* Looking is much cheaper than clearing. */
void wf_tls_clear_errors(void)
{
	if (ERR_peek_error())
		ERR_clear_error();
}
