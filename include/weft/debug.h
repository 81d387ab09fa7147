/* Task dumps and statistics. */
#ifndef WEFT_DEBUG_H
#define WEFT_DEBUG_H

#include <weft/base.h>

WEFT_BEGIN_DECLS

WEFT_END_DECLS

#endif
