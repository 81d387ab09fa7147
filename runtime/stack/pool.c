#include <sys/mman.h>
#include <unistd.h>

#include "numa/topology.h"
#include "runtime/stack/guard.h"

enum {
	CHUNK_STACKS = 64,
	CHUNK_BYTES = 32 << 20,
	RECORD_PAGE_SIZE = 64 << 10,
	/* Tops at one offset in their pages would all compete for the same few cache sets. */
	COLOURS = 23,
	TRIMS_AT_A_TIME = 64,
	BURST_STACKS = 64,
};

/* One mapping. Each mask has a bit for each of its stacks. */
struct chunk {
	struct chunk *next;
	struct chunk *next_with_cold;
	_Atomic(char *) base;
	uint64_t cold;
	_Atomic uint64_t guarded;
	_Atomic unsigned mapped_guards;
};

struct chunk_page {
	struct chunk_page *next;
	struct chunk records[];
};

static unsigned stacks_per_chunk(const struct stack_pool *pool)
{
	return (unsigned)CLAMP(CHUNK_BYTES / pool->slot_size, 1, CHUNK_STACKS);
}

static size_t chunk_size(const struct stack_pool *pool)
{
	return stacks_per_chunk(pool) * pool->slot_size;
}

static uint64_t whole_chunk(const struct stack_pool *pool)
{
	return UINT64_MAX >> (CHUNK_STACKS - stacks_per_chunk(pool));
}

static struct stack *stack_in(const struct stack_pool *pool, char *base, size_t index)
{
	char *top = base + (index + 1) * pool->slot_size - index % COLOURS * CACHE_LINE;

	return (struct stack *)(void *)top - 1;
}

uint8_t wf_stack_class(size_t size, size_t default_size)
{
	uint8_t size_class = 1;

	if (!size || size == default_size)
		return 0;
	while ((size_t)SMALLEST_STACK << (size_class - 1) < size)
		size_class++;
	return size_class;
}

void wf_stack_pools_init(struct stack_pool *pools, size_t default_size, int node, int memory_id)
{
	size_t page = (size_t)getpagesize();

	for (int i = 0; i < STACK_CLASSES; i++) {
		size_t size = i ? (size_t)SMALLEST_STACK << (i - 1) : default_size;

		/* The extra page pays for the header and the colour. */
		pools[i].slot_size = GUARD_SIZE + ROUND_UP(size, page) + page;
		pools[i].size_class = (uint8_t)i;
		pools[i].node = (uint16_t)node;
		pools[i].memory_id = memory_id;
	}
}

void wf_stack_pool_free(struct stack_pool *pool)
{
	for (struct chunk *chunk = PEEK(pool->chunks); chunk; chunk = chunk->next)
		munmap(PEEK(chunk->base), chunk_size(pool));
	for (struct chunk_page *page = pool->record_pages, *next; page; page = next) {
		next = page->next;
		munmap(page, RECORD_PAGE_SIZE);
	}
}

static char *map_stacks(const struct stack_pool *pool)
{
	char *base = wf_map_on_node(chunk_size(pool), pool->memory_id);

	if (base)
		madvise(base, chunk_size(pool), MADV_NOHUGEPAGE);
	return base;
}

static bool add_records(struct stack_pool *pool)
{
	struct chunk_page *page = wf_map_on_node(RECORD_PAGE_SIZE, pool->memory_id);

	if (!page)
		return false;
	page->next = pool->record_pages;
	pool->record_pages = page;
	pool->unused_records = page->records;
	return true;
}

static void add_cold(struct stack_pool *pool, struct chunk *chunk, uint64_t stacks)
{
	if (!chunk->cold) {
		chunk->next_with_cold = pool->with_cold;
		pool->with_cold = chunk;
	}
	chunk->cold |= stacks;
}

static bool grow(struct stack_pool *pool)
{
	bool have_record =
		pool->record_pages &&
		(char *)(pool->unused_records + 1) <= (char *)pool->record_pages + RECORD_PAGE_SIZE;
	char *base = have_record || add_records(pool) ? map_stacks(pool) : NULL;

	if (!base)
		return false;

	struct chunk *chunk = pool->unused_records++;

	POKE(chunk->base, base);
	chunk->next = PEEK(pool->chunks);
	/* Publishes the record; pairs with the load in wf_stack_guarded_at(). */
	atomic_store_explicit(&pool->chunks, chunk, memory_order_release);
	add_cold(pool, chunk, whole_chunk(pool));
	pool->capacity += stacks_per_chunk(pool);
	return true;
}

bool wf_stack_promise(struct stack_pool *pool, size_t count)
{
	bool enough = true;

	wf_lock(&pool->lock);
	while (enough && pool->capacity < pool->promised + count)
		enough = grow(pool);
	if (enough)
		pool->promised += count;
	wf_unlock(&pool->lock);
	return enough;
}

void wf_stack_unpromise(struct stack_pool *pool, size_t count)
{
	wf_lock(&pool->lock);
	pool->promised -= count;
	wf_unlock(&pool->lock);
}

static struct stack *pop_warm(struct stack_pool *pool)
{
	struct stack *stack = pool->warm;

	pool->warm = stack->next_free;
	pool->warm_count--;
	pool->fewest_warm = LESSER(pool->fewest_warm, pool->warm_count);
	pool->unwanted = LESSER(pool->unwanted, pool->warm_count);
	return stack;
}

/* Saves a system call and a page fault for each stack, where the kernel allows. */
static void prepare_many(const struct stack_pool *pool, struct chunk *chunk, uint64_t stacks)
{
	struct iovec guards[CHUNK_STACKS], tops[CHUNK_STACKS];
	size_t page = (size_t)getpagesize(), count = 0;

	for (uint64_t left = stacks; left; left &= left - 1, count++) {
		char *slot = PEEK(chunk->base) + __builtin_ctzll(left) * pool->slot_size;

		guards[count] = (struct iovec){slot, GUARD_SIZE};
		tops[count] = (struct iovec){slot + pool->slot_size - page, page};
	}
	if (!wf_guard_mark_all(guards, count))
		return;
	atomic_fetch_or(&chunk->guarded, stacks);
	wf_advise_all(tops, count, MADV_POPULATE_WRITE);
}

/* Guards a cold stack and writes its header, which commits its first page. */
static struct stack *warm_up(const struct stack_pool *pool, struct chunk *chunk, unsigned index)
{
	char *base = PEEK(chunk->base);
	char *guard = base + index * pool->slot_size;
	struct stack *stack = stack_in(pool, base, index);
	uint64_t bit = UINT64_C(1) << index;
	enum guard_kind kind = PEEK(chunk->guarded) & bit ? GUARD_MARKED : wf_guard_install(guard);

	if (kind != GUARD_FLOATING)
		atomic_fetch_or(&chunk->guarded, bit);
	if (kind == GUARD_MAPPED)
		atomic_fetch_add(&chunk->mapped_guards, 1);
	*stack = (struct stack){.floating = kind == GUARD_FLOATING,
				.size_class = pool->size_class,
				.node = pool->node,
				.chunk = chunk,
				.low = guard + GUARD_SIZE};
	return stack;
}

/* Ps that take turns at neighbouring stacks fight over a page table, so in a burst each takes many.
 */
static uint64_t pop_cold(struct stack_pool *pool, bool for_cache)
{
	struct chunk *chunk = pool->with_cold;
	uint64_t before = chunk->cold;
	size_t count = for_cache ? 1 + pool->newly_warm / BURST_STACKS : 1;

	for (count = LESSER(count, CACHED_STACKS); count && chunk->cold; count--) {
		chunk->cold &= chunk->cold - 1;
		pool->newly_warm++;
	}
	if (!chunk->cold)
		pool->with_cold = chunk->next_with_cold;
	return before & ~chunk->cold;
}

struct stack *wf_stack_take(struct stack_pool *pool, struct stack_cache *cache)
{
	struct stack *stack = NULL;
	struct chunk *chunk = NULL;
	uint64_t cold = 0;

	wf_lock(&pool->lock);
	if (pool->warm) {
		stack = pop_warm(pool);
		while (cache && cache->count < CACHED_STACKS / 2 && pool->warm &&
		       !pool->warm->floating)
			cache->stacks[cache->count++] = pop_warm(pool);
	} else if (pool->with_cold || grow(pool)) {
		chunk = pool->with_cold;
		cold = pop_cold(pool, cache);
	}
	wf_unlock(&pool->lock);
	if (cold & (cold - 1))
		prepare_many(pool, chunk, cold);
	for (; cold; cold &= cold - 1) {
		if (stack && stack->floating)
			wf_stack_give(pool, &stack, 1);
		else if (stack && cache)
			cache->stacks[cache->count++] = stack;
		stack = warm_up(pool, chunk, (unsigned)__builtin_ctzll(cold));
	}
	return stack;
}

void wf_stack_give(struct stack_pool *pool, struct stack *const *stacks, unsigned count)
{
	wf_lock(&pool->lock);
	for (unsigned i = 0; i < count; i++) {
		stacks[i]->next_free = pool->warm;
		pool->warm = stacks[i];
	}
	pool->warm_count += count;
	wf_unlock(&pool->lock);
}

bool wf_stack_pool_age(struct stack_pool *pool)
{
	wf_lock(&pool->lock);
	pool->unwanted = pool->fewest_warm;
	pool->fewest_warm = pool->warm_count;
	pool->newly_warm = 0;

	bool any_warm = pool->warm_count > 0;

	wf_unlock(&pool->lock);
	return any_warm;
}

/* Only unmapping frees page tables, so a chunk that is all cold is traded for a new one. */
static char *trade_mapping(const struct stack_pool *pool, struct chunk *chunk)
{
	char *fresh = map_stacks(pool);

	if (!fresh)
		return NULL;
	POKE(chunk->guarded, 0);
	wf_guards_unmapped(atomic_exchange(&chunk->mapped_guards, 0));
	return atomic_exchange(&chunk->base, fresh);
}

static void cool_down(struct stack_pool *pool, struct stack *stack)
{
	struct chunk *chunk = stack->chunk;
	char *low = stack->low;
	size_t index = (size_t)(low - PEEK(chunk->base)) / pool->slot_size;

	if (stack->floating)
		wf_guard_release(stack);
	madvise(low, pool->slot_size - GUARD_SIZE, MADV_DONTNEED);
	wf_lock(&pool->lock);
	add_cold(pool, chunk, UINT64_C(1) << index);

	char *old = chunk->cold == whole_chunk(pool) ? trade_mapping(pool, chunk) : NULL;

	wf_unlock(&pool->lock);
	if (old)
		munmap(old, chunk_size(pool));
}

bool wf_stack_pool_trim(struct stack_pool *pool)
{
	for (int i = 0; i < TRIMS_AT_A_TIME; i++) {
		struct stack *stack = NULL;

		wf_lock(&pool->lock);
		if (pool->unwanted) {
			pool->unwanted--;
			stack = pop_warm(pool);
		}
		wf_unlock(&pool->lock);
		if (!stack)
			return false;
		cool_down(pool, stack);
	}
	return true;
}

struct stack *wf_stack_guarded_at(struct stack_pool *pool, const char *address)
{
	/* Sees whole records; pairs with the store in grow(). */
	struct chunk *chunk = atomic_load_explicit(&pool->chunks, memory_order_acquire);

	for (; chunk; chunk = chunk->next) {
		char *base = PEEK(chunk->base);
		uintptr_t offset = (uintptr_t)address - (uintptr_t)base;

		if (offset < chunk_size(pool) && offset % pool->slot_size < GUARD_SIZE)
			return stack_in(pool, base, offset / pool->slot_size);
	}
	return NULL;
}
