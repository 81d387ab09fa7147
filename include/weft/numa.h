/* NUMA nodes. */
#ifndef WEFT_NUMA_H
#define WEFT_NUMA_H

#include <weft/base.h>

WEFT_BEGIN_DECLS

WEFT_END_DECLS

#endif
