/* Looking at what other threads are changing. Nothing here takes a lock or allocates. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "runtime/sched/machine.h"

/* Reads a field that its owner may be writing, in a function that is marked as doing so. */
#define GLIMPSE(field) (*(__typeof__(field) const volatile *)&(field))
#define GLIMPSES __attribute__((no_sanitize("thread")))

GLIMPSES static inline const struct task *wf_peek_task(const struct machine *m)
{
	return GLIMPSE(m->task);
}

/* Copies memory that may be unmapped. Returns the bytes copied. */
size_t wf_peek(void *to, const void *from, size_t size);

/* Copies as much as fits of a task's name, which it may be freeing. "" if it has none. */
void wf_peek_name(const struct task *g, char *name, size_t size);

/* Says that no other thread is left, so that a plain copy will do. */
void wf_peek_alone(void);

/* Reads the start of /proc/self/task/THREAD/FILE as a string. */
bool wf_peek_thread(pid_t thread, const char *file, char *text, size_t size);

enum {
	/* Fields of a thread's stat file, as proc(5) numbers them, and room for those. */
	STAT_STATE = 3,
	STAT_FLAGS = 9,
	STAT_THREADS = 20,
	STAT_SIZE = 512,
};

/* Returns where a field begins, or "" if the text does not reach it. */
const char *wf_stat_field(const char *stat, int number);
