/* Files. */
#ifndef WEFT_FILE_H
#define WEFT_FILE_H

#include <weft/base.h>

WEFT_BEGIN_DECLS

WEFT_END_DECLS

#endif
