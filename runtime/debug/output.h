/* Buffered text for a descriptor. It takes no lock, allocates nothing and ignores the locale. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct output {
	int fd;
	int error;        /* of the first write that failed, as -errno; the rest are dropped */
	uint64_t written; /* bytes */
	size_t used;
	char bytes[16 << 10];
};

/* One call adds at most 1 KiB. No floating point, for which the C library allocates. */
__attribute__((format(printf, 2, 3))) void wf_put(struct output *out, const char *format, ...);

/* Anyone's text as the inside of a JSON string, which is also safe on a terminal. */
void wf_put_escaped(struct output *out, const char *text);

/* Such as "830 ns", "1.5 ms" or "12.0 min". */
void wf_put_duration(struct output *out, int64_t ns);

/* Returns out->error. */
int wf_flush(struct output *out);
