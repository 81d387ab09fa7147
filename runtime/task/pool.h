/*
 * Free Gs. Each P caches two batches, and trades whole batches with its node's pool. A G always
 * goes back to the node whose memory it is.
 */
#pragma once

#include "runtime/task/task.h"

struct node;

enum {
	TASK_BATCH = 256
};

struct task_cache {
	struct task *first;
	uint32_t count;
	struct task *reserve; /* a full batch, or NULL */
};

struct task_pool {
	struct sleeplock lock;
	/* Under the lock. */
	struct task *batches; /* linked through the arg of their first tasks */
	struct task *loose;
	_Atomic(struct slab *) slabs;
};

/* Fills an empty cache. False if out of memory. */
bool wf_task_cache_refill(struct task_cache *cache, struct node *node);
/* Makes room in a full one. */
void wf_task_cache_spill(struct task_cache *cache, struct node *node);
void wf_task_cache_drain(struct task_cache *cache);

/* For a caller with no cache, or for another node. NULL if out of memory. */
struct task *wf_task_pool_take(struct node *node);
void wf_task_pool_give(struct task *g);
void wf_task_pool_free(struct task_pool *pool);

/* Visits every task that is not free, until visit returns nonzero. Takes no lock. */
int wf_task_each(int (*visit)(struct task *g, void *arg), void *arg);

HOT_INLINE struct task *wf_task_cache_take(struct task_cache *cache, struct node *node)
{
	if (unlikely(!cache->first) && !wf_task_cache_refill(cache, node))
		return NULL;

	struct task *g = cache->first;

	cache->first = g->next;
	cache->count--;
	return g;
}

HOT_INLINE void wf_task_cache_give(struct task_cache *cache, struct node *node, struct task *g)
{
	if (unlikely(cache->count == TASK_BATCH))
		wf_task_cache_spill(cache, node);
	g->next = cache->first;
	cache->first = g;
	cache->count++;
}
