/*
 * Short, self-checking uses of each feature. The soak repeats them all at once, and tests/faults
 * runs each while the system refuses it something. So each passes errors up and cleans up after
 * them.
 */
#pragma once

#include "tests/support/support.h"

/* Returns 0 or -errno, and aborts on a wrong result. size scales the work, from 1. */
typedef int activity_fn(int size);

activity_fn use_channels, use_locks, use_many_tasks, use_timers, use_measure;
activity_fn use_blocking_calls, use_whole_slices, use_plain_thread, use_proc_count, use_world;
activity_fn use_server, use_copies, use_datagrams, use_names;
activity_fn use_files, use_children, use_signals, use_statistics, use_dump;
activity_fn use_tls;

/* The server that use_server() calls, on the loopback interface. These return 0 or -errno. */
int server_start(void);
int server_stop(void);

/* Makes and frees what use_tls() needs. */
void tls_start(void);
void tls_stop(void);

/* A deadline that only a hang reaches. */
static inline int64_t at_the_latest(void)
{
	return weft_after(patiently(20 * WEFT_SECOND));
}

/* Runs the functions, which end with NULL, as count tasks each. Returns the first error. */
int run_together(weft_fn *const *fns, int count, void *arg);
#define TOGETHER(count, arg, ...) run_together((weft_fn *const[]){__VA_ARGS__, NULL}, count, arg)

/* Write and check length bytes of a fixed pattern. */
int write_pattern(weft_byte_stream stream, size_t length);
int read_pattern(weft_byte_stream stream, size_t length);

/* Closes fd unless it is an error. */
static inline void close_if_open(int fd)
{
	if (fd >= 0)
		CHECK_EQ(weft_close(fd), 0);
}
