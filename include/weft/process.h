/* Child processes and signals. */
#ifndef WEFT_PROCESS_H
#define WEFT_PROCESS_H

#include <weft/base.h>

WEFT_BEGIN_DECLS

WEFT_END_DECLS

#endif
