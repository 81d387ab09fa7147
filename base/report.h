/* Messages on standard error. They take no lock and allocate nothing, so any context may use them.
 */
#pragma once

#include "base/compiler.h"

/* Writes "weft: ", the message and a newline. Control characters in the message become '?'. */
__attribute__((format(printf, 1, 2), cold)) void wf_report(const char *format, ...);

/* Reports and aborts. For misuse, name the call and the mistake. */
__attribute__((format(printf, 1, 2), cold)) _Noreturn void wf_fatal(const char *format, ...);

/* A condition that only a fault in weft can break. Always checked. */
#define WF_ASSERT(condition) \
	(likely(condition)   \
		 ? (void)0   \
		 : wf_fatal("%s:%d: broken invariant: %s", __FILE__, __LINE__, #condition))
