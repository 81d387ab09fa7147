/* Hints to the compiler, and small macros that C lacks. */
#pragma once

#include <stdalign.h>
#include <stdatomic.h>
#include <stddef.h>

#define CACHE_LINE 64

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* For the few functions whose call would cost as much as their body. */
#define HOT_INLINE static inline __attribute__((always_inline))
#define SLOW_PATH __attribute__((noinline, cold))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(value, low, high) LESSER(GREATER(value, low), high)
#define ROUND_UP(value, unit) (((value) + (unit)-1) / (unit) * (unit))

/* Atomic accesses that order nothing. */
#define PEEK(object) atomic_load_explicit(&(object), memory_order_relaxed)
#define POKE(object, value) atomic_store_explicit(&(object), value, memory_order_relaxed)
/* Stores to a plain field that its owner reads plainly, and onlookers with an atomic load. */
#define SHOW(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)
/* Adds to a counter that has one writer at a time. */
#define BUMP(object, amount) POKE(object, PEEK(object) + (amount))
