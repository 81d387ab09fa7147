/* Reading a caller's struct that starts with its own size. */
#pragma once

#include <stddef.h>

/*
 * Fills ours from theirs, which may be NULL, older (the rest is zero) or newer. A size of zero
 * stands for first_size, the struct's size in its first release. Returns 0, or -EINVAL if theirs is
 * too small or sets a field that this version lacks.
 */
int wf_options_copy(void *ours, size_t our_size, const void *theirs, size_t first_size);

/* A struct's size up to and including a member. */
#define SIZE_THROUGH(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))
