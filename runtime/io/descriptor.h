/*
 * What the runtime knows about a descriptor number, and who is using it.
 *
 * Entries are never moved or freed while the runtime runs, so an event for a descriptor that has
 * since been closed is harmless: at worst somebody tries a request once more than was needed.
 *
 * Readiness is edge-triggered. Each direction counts its edges; a call notes the count before it
 * tries, and if it finds nothing it may call the direction *dry* only if the count still stands.
 * Tasks park only on a dry direction. An edge makes it wet and readies one of them, and a call that
 * leaves it wet readies the next, so many acceptors or readers do not stampede.
 *
 * Every call counts as a *user* from start to finish. Closing raises the generation, which tells
 * users to give up, and waits for the last of them before the number goes back to the kernel.
 */
#pragma once

#include "runtime/wait/waitq.h"

enum fd_kind {
	FD_UNKNOWN,
	FD_TCP,
	FD_STREAM,   /* any other stream socket */
	FD_MESSAGES, /* a socket that keeps message boundaries */
	FD_PIPE,
	FD_TERMINAL,
	FD_DEVICE, /* anything else that may be polled: an eventfd, /dev/null */
	FD_FILE,
};

struct fd_traits {
	uint8_t kind;
	bool nonblocking; /* weft has set O_NONBLOCK itself */
	bool made_here;   /* a socket that weft set up and has not passed on */
};

enum direction {
	READING,
	WRITING,
};

struct fd_direction {
	struct waitq waiters;
	uint32_t edges;
	bool dry;
	bool turn_taken; /* a call has this direction to itself */
};

/* Bytes that were taken from a descriptor but not delivered. The next reads get them. */
struct unread {
	struct unread *next;
	size_t start;
	size_t end;
	char bytes[];
};

struct descriptor {
	/* Guards everything here. */
	alignas(CACHE_LINE) struct spinlock lock;
	uint32_t generation;
	uint32_t users;
	struct fd_traits traits;
	bool closing;
	struct poller *poller; /* whose epoll set it is in */
	bool polls_writing;
	bool eventful;         /* a hang-up, an error or urgent data was seen */
	bool has_unread;       /* mirrors unread, in the hot cache line */
	uint8_t foreign_waits; /* in a row, on Ps other than the poller's */
	uint32_t watch_count;
	struct fd_direction directions[2];

	/* Where on its stack the last reader parked. Only for prefetching, without the lock. */
	_Atomic(const char *) reader_frames;
	uint64_t interrupted_reader; /* a task's id, or 0; see interrupt.h */

	/* Seldom touched. */
	struct waitq turns[2];
	struct waitq watches;
	struct waiter *closer;
	struct unread *unread;
	uint32_t wipes; /* how often the traits were dropped */
	/* What the file calls have found out, read and written by users without the lock. */
	_Atomic uint8_t file_traits;
	/* Written under the lock and read without it; see hold.h. */
	atomic_bool allows_berths;
};

static inline bool wf_is_socket(struct fd_traits traits)
{
	return traits.kind == FD_TCP || traits.kind == FD_STREAM || traits.kind == FD_MESSAGES;
}

/* For tasks, outside the runtime. */

/* Starts afresh with a number that was just opened. Returns 0 or -ENOMEM. */
int wf_fd_install(int fd, struct fd_traits traits);
/* The same, leaving its traits to be found out on first use. */
void wf_fd_reset(int fd);

/* Notes that another process may now have fd's file open. */
void wf_fd_mark_shared(int fd);

/* Asks the kernel what fd is, which can block on a remote file. Returns 0 or -errno. */
int wf_fd_classify(int fd, struct fd_traits *traits);

/* Inside the runtime. */

/* Becomes a user of fd. Returns 0 with the entry locked, -EBADF or -ENOMEM. */
int wf_descriptor_join(int fd, struct descriptor **entry);
/* Stops being a user of a locked entry, and unlocks it. */
void wf_descriptor_part(struct machine *m, struct descriptor *entry);

/* Claims all who await the readiness of a locked entry, so that they look again once woken. */
void wf_descriptor_rouse(struct descriptor *entry, struct list *claimed);

/* For users. Takes the first run of unread bytes, or returns NULL. */
struct unread *wf_descriptor_take_unread(struct descriptor *entry);
/* For users. Puts bytes, which come from malloc(), before all others. */
void wf_descriptor_put_unread(struct machine *m, struct descriptor *entry, struct unread *unread);
/* Frees the unread bytes of descriptors that were never closed, as the runtime stops. */
void wf_descriptors_free_unread(void);
