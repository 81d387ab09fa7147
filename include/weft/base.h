/* Conventions, time and errno. */
#ifndef WEFT_BASE_H
#define WEFT_BASE_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#if __has_attribute(noplt)
#define WEFT_API __attribute__((visibility("default"), noplt))
#else
#define WEFT_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
#define WEFT_BEGIN_DECLS extern "C" {
#define WEFT_END_DECLS }
#else
#define WEFT_BEGIN_DECLS
#define WEFT_END_DECLS
#endif

WEFT_BEGIN_DECLS

/** The body of a task. A negative result is a failure, by convention -errno. */
typedef int weft_fn(void *arg);

/** The deadline that never comes. */
#define WEFT_FOREVER INT64_MAX

/** Lengths of time, in the nanoseconds that every call takes. */
#define WEFT_MICROSECOND INT64_C(1000)
#define WEFT_MILLISECOND INT64_C(1000000)
#define WEFT_SECOND INT64_C(1000000000)

/** Returns the time on CLOCK_MONOTONIC, in nanoseconds. Any thread; never parks. */
WEFT_API int64_t weft_now(void);

/**
 * Returns the deadline that lies ns from now, or WEFT_FOREVER if that is out of range.
 * Any thread; never parks.
 */
WEFT_API int64_t weft_after(int64_t ns);

/**
 * Returns the address of the calling thread's errno. The header defines errno through this call,
 * because a compiler may keep the C library's answer across a call that moves the task to another
 * thread. Any thread; never parks.
 */
WEFT_API int *weft_errno_location(void);

#undef errno
#define errno (*weft_errno_location())

WEFT_END_DECLS

#endif
