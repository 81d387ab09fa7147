/* Serving connections. */
#ifndef WEFT_SERVE_H
#define WEFT_SERVE_H

#include <weft/base.h>

WEFT_BEGIN_DECLS

WEFT_END_DECLS

#endif
