#pragma once

#include <stdint.h>

#include "base/compiler.h"

/* Fibonacci hashing. Index a table with the top bits. */
HOT_INLINE uint64_t wf_hash(uint64_t key)
{
	return key * UINT64_C(0x9e3779b97f4a7c15);
}
