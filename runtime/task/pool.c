#include "runtime/task/pool.h"

#include <sys/mman.h>

#include "runtime/sched/proc.h"

enum {
	/* With the header, a whole number of pages. */
	SLAB_TASKS = TASK_BATCH - 1
};

struct slab {
	struct slab *next;
	struct task tasks[SLAB_TASKS];
};

/* Each G comes with the address space for a stack, so that a task that was started can run. */
static bool grow(struct node *node)
{
	struct task_pool *pool = &node->tasks;
	struct slab *slab = wf_map_on_node(sizeof *slab, node->memory_id);

	if (!slab)
		return false;
	if (!wf_stack_promise(&node->stacks[0], SLAB_TASKS)) {
		munmap(slab, sizeof *slab);
		return false;
	}
	madvise(slab, sizeof *slab, MADV_POPULATE_WRITE);
	for (int i = SLAB_TASKS - 1; i >= 0; i--) {
		slab->tasks[i].home = (uint16_t)node->index;
		slab->tasks[i].next = pool->loose;
		pool->loose = &slab->tasks[i];
	}
	slab->next = PEEK(pool->slabs);
	/* Publishes the slab; pairs with the load in wf_task_each(). */
	atomic_store_explicit(&pool->slabs, slab, memory_order_release);
	return true;
}

static struct task *pop_batch(struct task_pool *pool)
{
	struct task *batch = pool->batches;

	if (batch)
		pool->batches = batch->arg;
	return batch;
}

static struct task *pop_loose(struct node *node)
{
	struct task_pool *pool = &node->tasks;

	if (!pool->loose)
		pool->loose = pop_batch(pool);
	if (!pool->loose && !grow(node))
		return NULL;

	struct task *g = pool->loose;

	pool->loose = g->next;
	return g;
}

bool wf_task_cache_refill(struct task_cache *cache, struct node *node)
{
	cache->first = cache->reserve;
	cache->reserve = NULL;
	cache->count = TASK_BATCH;
	if (cache->first)
		return true;

	struct task_list loose = {0};

	wf_lock(&node->tasks.lock);
	cache->first = pop_batch(&node->tasks);
	if (!cache->first) {
		for (struct task *g; (g = pop_loose(node));) {
			wf_task_list_push(&loose, g);
			if (loose.count == TASK_BATCH || !node->tasks.loose)
				break;
		}
		cache->first = loose.first;
		cache->count = loose.count;
	}
	wf_unlock(&node->tasks.lock);
	return cache->first != NULL;
}

void wf_task_cache_spill(struct task_cache *cache, struct node *node)
{
	if (cache->reserve) {
		wf_lock(&node->tasks.lock);
		cache->reserve->arg = node->tasks.batches;
		node->tasks.batches = cache->reserve;
		wf_unlock(&node->tasks.lock);
	}
	*cache = (struct task_cache){.reserve = cache->first};
}

static void give_all(struct task *g)
{
	for (struct task *next; g; g = next) {
		next = g->next;
		wf_task_pool_give(g);
	}
}

void wf_task_cache_drain(struct task_cache *cache)
{
	give_all(cache->first);
	give_all(cache->reserve);
	*cache = (struct task_cache){0};
}

struct task *wf_task_pool_take(struct node *node)
{
	wf_lock(&node->tasks.lock);

	struct task *g = pop_loose(node);

	wf_unlock(&node->tasks.lock);
	return g;
}

void wf_task_pool_give(struct task *g)
{
	struct task_pool *pool = &wf_rt.nodes[g->home]->tasks;

	wf_lock(&pool->lock);
	g->next = pool->loose;
	pool->loose = g;
	wf_unlock(&pool->lock);
}

void wf_task_pool_free(struct task_pool *pool)
{
	for (struct slab *slab = PEEK(pool->slabs), *next; slab; slab = next) {
		next = slab->next;
		munmap(slab, sizeof *slab);
	}
}

static int each_in_slab(struct slab *slab, int (*visit)(struct task *g, void *arg), void *arg)
{
	int result = 0;

	for (struct task *g = slab->tasks; !result && g < slab->tasks + SLAB_TASKS; g++)
		/* Sees a new task whole; pairs with wf_task_move(). */
		if (atomic_load_explicit(&g->state, memory_order_acquire) != TASK_FREE)
			result = visit(g, arg);
	return result;
}

int wf_task_each(int (*visit)(struct task *g, void *arg), void *arg)
{
	int result = 0;

	for (int i = 0; i < wf_rt.node_count; i++) {
		/* Pairs with the store in grow(). */
		struct slab *slab =
			atomic_load_explicit(&wf_rt.nodes[i]->tasks.slabs, memory_order_acquire);

		for (; slab && !result; slab = slab->next)
			result = each_in_slab(slab, visit, arg);
	}
	return result;
}
