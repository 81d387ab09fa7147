/*
 * Makes the system refuse weft something. The suite is linked with the library's objects, and the
 * linker's --wrap sends their calls here; the library has no hook of its own.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum resource {
	HEAP,
	MAPPING,
	THREAD, /* also a child process, or a thread's timer */
	RING,
	DESCRIPTOR, /* also a place in an epoll set */
	RESOURCES,
};

struct shortage {
	enum resource resource;
	int nth;           /* the first request to fail, from 1 */
	int64_t length_ns; /* for which later ones fail too */
	/* The call that first failed, or NULL. Other processes may read it. */
	_Atomic(const char *) struck;
};

/* NULL ends it. */
void inject(struct shortage *shortage);

/* What the wrapped calls have taken and not given back. */
long live_blocks(void);
long live_mapped_bytes(void);
