/* Reading, writing and closing descriptors. */
#ifndef WEFT_IO_H
#define WEFT_IO_H

#include <weft/base.h>

WEFT_BEGIN_DECLS

WEFT_END_DECLS

#endif
