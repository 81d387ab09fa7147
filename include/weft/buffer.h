/* Buffered reading and writing. */
#ifndef WEFT_BUFFER_H
#define WEFT_BUFFER_H

#include <weft/base.h>

WEFT_BEGIN_DECLS

WEFT_END_DECLS

#endif
