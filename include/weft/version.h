/* The version of the library. */
#ifndef WEFT_VERSION_H
#define WEFT_VERSION_H

#include <weft/base.h>

WEFT_BEGIN_DECLS

/** The version of these headers, as text and in parts. */
#define WEFT_VERSION "0.1.0"
#define WEFT_VERSION_MAJOR 0
#define WEFT_VERSION_MINOR 1
#define WEFT_VERSION_PATCH 0

/** Makes a version into a number that can be compared, also by the preprocessor. */
#define WEFT_MAKE_VERSION(major, minor, patch) (1000000 * (major) + 1000 * (minor) + (patch))

/** The version of these headers, as a number: `#if WEFT_VERSION_NUMBER >= 1000` asks for 0.1.0. */
#define WEFT_VERSION_NUMBER \
	WEFT_MAKE_VERSION(WEFT_VERSION_MAJOR, WEFT_VERSION_MINOR, WEFT_VERSION_PATCH)

/**
 * Returns the version of the library that is running, such as "0.1.0". A shared library can be
 * newer than the headers that a program was built with. Any thread; never parks.
 */
WEFT_API const char *weft_version(void);

/** As weft_version(), as a number like WEFT_VERSION_NUMBER. */
WEFT_API int weft_version_number(void);

WEFT_END_DECLS

#endif
