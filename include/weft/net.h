/* Sockets, addresses and name lookup. */
#ifndef WEFT_NET_H
#define WEFT_NET_H

#include <weft/base.h>

WEFT_BEGIN_DECLS

WEFT_END_DECLS

#endif
