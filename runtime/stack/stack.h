/*
 * Task stacks.
 *
 *	low addresses   | guard, 64 KiB | frames, growing down ... | struct stack | colour |
 *
 * Stacks are cut from large mappings, committed as they are touched. A free one is *warm* while it
 * keeps its pages and *cold* once they have gone back to the kernel. Each node has a pool for each
 * size class, and each P caches a few warm stacks of the default size. Nothing here takes a libc
 * lock.
 */
#pragma once

#include "base/list.h"
#include "base/lock.h"
#include "runtime/debug/probe.h"

enum {
	GUARD_SIZE = 64 << 10,
	SMALLEST_STACK = 16 << 10,
	LARGEST_STACK = 1 << 30,
	/* Class 0 is the runtime's default size. The rest are the powers of two in that range. */
	STACK_CLASSES = 18,
	CACHED_STACKS = 32,
};

/* The top of a stack. It also holds what only a started task needs, which keeps a G small. */
struct stack {
	/* NULL while a thread is on this stack; else its saved context. */
	alignas(CACHE_LINE) _Atomic(void *) sp;
	bool floating; /* its guard may be away, and wf_guard_claim() must precede each run */
	uint8_t size_class;
	uint16_t node;
	uint32_t thread_locks;
	struct task *task;
	const char *wait_reason;
	const void *wait_object;
	int64_t wait_since;
	struct locals *locals;
	struct machine *thread; /* the M that it is locked to */

	struct list_link member; /* under the lock of the task's group */
	union {
		struct stack *next_free;
		void *checker_state; /* while checked */
		unsigned checker_id;
	};
	struct chunk *chunk;
	char *low;           /* the end of the guard */
	uint32_t guard_slot; /* under the lock of the floating guards; 0 if the guard is away */
	bool checked;        /* a sanitizer has been told of its task */
	struct absence absence;
};

/* Where the live part begins. That is all of it, if the task is on a stack of its own making. */
static inline const void *wf_stack_clamp(const struct stack *stack, const void *sp)
{
	return (const char *)sp < stack->low || sp > (const void *)stack ? stack->low : sp;
}

struct stack_pool {
	struct sleeplock lock;
	/* Fixed. */
	size_t slot_size;
	int memory_id;
	uint8_t size_class;
	uint16_t node;
	/* Under the lock. */
	struct stack *warm;
	size_t warm_count;
	size_t fewest_warm; /* since the last wf_stack_pool_age() */
	size_t newly_warm;  /* likewise */
	size_t unwanted;    /* warm stacks that are due to go cold */
	size_t capacity;
	size_t promised;
	struct chunk *with_cold;
	_Atomic(struct chunk *) chunks;
	struct chunk *unused_records;
	struct chunk_page *record_pages;
};

struct stack_cache {
	unsigned count;
	struct stack *stacks[CACHED_STACKS];
};

/* The class for a size that is in range, or for 0. */
uint8_t wf_stack_class(size_t size, size_t default_size);

/* Prepares one zeroed pool for each class. */
void wf_stack_pools_init(struct stack_pool *pools, size_t default_size, int node, int memory_id);
void wf_stack_pool_free(struct stack_pool *pool);

/* Reserves address space, so that count more stacks can be taken. False if there is none. */
bool wf_stack_promise(struct stack_pool *pool, size_t count);
void wf_stack_unpromise(struct stack_pool *pool, size_t count);

/* Returns NULL if out of memory. An empty cache, if given, is refilled on the way. */
struct stack *wf_stack_take(struct stack_pool *pool, struct stack_cache *cache);
void wf_stack_give(struct stack_pool *pool, struct stack *const *stacks, unsigned count);

/* Marks as unwanted the stacks that stayed free since the last call. True if any are warm. */
bool wf_stack_pool_age(struct stack_pool *pool);
/* Returns some unwanted stacks' memory to the kernel. True if there is more to do. */
bool wf_stack_pool_trim(struct stack_pool *pool);

/* The stack whose guard holds an address, or NULL. Safe in a signal handler. */
struct stack *wf_stack_guarded_at(struct stack_pool *pool, const char *address);
