/*
 * The descriptor table: chunks of entries, mapped as numbers come into use and kept until the
 * runtime stops. Nothing here takes a lock.
 */
#pragma once

#include <limits.h>

#include "runtime/io/descriptor.h"

enum {
	TABLE_CHUNK_ENTRIES = 8192,
	TABLE_CHUNKS = INT_MAX / TABLE_CHUNK_ENTRIES + 1,
};

extern _Atomic(struct descriptor *) wf_table[TABLE_CHUNKS];

/* Returns fd's entry, or NULL if none has been made. */
HOT_INLINE struct descriptor *wf_table_find(int fd)
{
	if (unlikely(fd < 0))
		return NULL;

	/* Sees a mapped chunk; pairs with the exchange in wf_table_make(). */
	struct descriptor *chunk =
		atomic_load_explicit(&wf_table[fd / TABLE_CHUNK_ENTRIES], memory_order_acquire);

	return likely(chunk) ? &chunk[fd % TABLE_CHUNK_ENTRIES] : NULL;
}

/* Makes an entry for an open descriptor. Returns 0, -EBADF or -ENOMEM. */
int wf_table_make(int fd, struct descriptor **entry);

/* Returns the first entry from *fd on and stores its number there, or returns NULL. */
struct descriptor *wf_table_next(int *fd);

/* Plain threads do not keep the runtime alive, so they bracket their use. False if it is gone. */
bool wf_table_visit(void);
void wf_table_end_visit(void);

void wf_table_open(void);
/* In a forked child, where the entries describe the parent's tasks and epoll sets. */
void wf_table_abandon(void);
/* Waits for visitors to go, and admits no more. */
void wf_table_close(void);
/* Empties a closed table. */
void wf_table_free(void);
