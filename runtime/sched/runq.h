/*
 * A P's run queue: a ring, and one slot for the task that runs next.
 *
 * Only the P's holder adds, by writing a slot and then moving the tail. Anyone takes, by reading
 * slots and then moving the head with a compare-and-swap, which fails if the slots were taken, and
 * perhaps rewritten, in between. The indices run freely and wrap.
 */
#pragma once

#include "runtime/task/task.h"

/* Tests make the ring tiny. */
#ifndef RUNQ_SLOTS
#define RUNQ_SLOTS 256
#endif

struct runq {
	_Atomic uint32_t head;
	_Atomic uint32_t tail;
	_Atomic(struct task *) next;
	/* Times that the holder took the last task. While it stands still, a backlog is waiting. */
	_Atomic uint32_t caught_up;
	/* See solo.h. */
	_Atomic uint32_t access;
	_Atomic bool taking;
	alignas(CACHE_LINE) _Atomic(struct task *) slots[RUNQ_SLOTS];
};

/* Tasks in the ring. Exact for the holder, but for what thieves are taking. */
HOT_INLINE uint32_t wf_runq_length(const struct runq *queue)
{
	/* With an older tail a ring could seem empty; pairs with the moves of head. */
	uint32_t head = atomic_load_explicit(&queue->head, memory_order_acquire);

	return PEEK(queue->tail) - head;
}

HOT_INLINE bool wf_runq_has_work(const struct runq *queue)
{
	/* A yield fills the ring and then empties this; pairs with wf_runq_take_next(). */
	return atomic_load_explicit(&queue->next, memory_order_acquire) || wf_runq_length(queue);
}

/* Holder only. False if the ring is full. */
HOT_INLINE bool wf_runq_push(struct runq *queue, struct task *g)
{
	/* Sees that the slot has been read; pairs with the swaps of head. */
	uint32_t head = atomic_load_explicit(&queue->head, memory_order_acquire);
	uint32_t tail = PEEK(queue->tail);

	if (unlikely(tail - head >= RUNQ_SLOTS))
		return false;
	POKE(queue->slots[tail % RUNQ_SLOTS], g);
	/* Publishes the slot; pairs with the load in wf_runq_take_half(). */
	atomic_store_explicit(&queue->tail, tail + 1, memory_order_release);
	return true;
}

/* Anyone. */
HOT_INLINE struct task *wf_runq_take_next(struct runq *queue)
{
	return PEEK(queue->next) ? atomic_exchange(&queue->next, NULL) : NULL;
}

/* Holder only. A task is returned only after a read-modify-write. */
HOT_INLINE struct task *wf_runq_take(struct runq *queue)
{
	struct task *g = wf_runq_take_next(queue);
	uint32_t head = PEEK(queue->head);
	uint32_t tail = PEEK(queue->tail);

	while (!g && head != tail) {
		struct task *first = PEEK(queue->slots[head % RUNQ_SLOTS]);

		if (atomic_compare_exchange_weak(&queue->head, &head, head + 1)) {
			g = first;
			head++;
		}
	}
	if (head == tail)
		BUMP(queue->caught_up, 1);
	return g;
}

/* Anyone. Adds the older half of the ring, rounded up, to taken. */
static inline void wf_runq_take_half(struct runq *queue, struct task_list *taken)
{
	struct task *batch[RUNQ_SLOTS / 2];
	uint32_t head, count;

	for (;;) {
		/* Keeps tail from being the older reading; pairs with the swaps of head. */
		head = atomic_load_explicit(&queue->head, memory_order_acquire);
		/* Sees the slots; pairs with the store in wf_runq_push(). */
		count = atomic_load_explicit(&queue->tail, memory_order_acquire) - head;
		if (!count)
			return;
		if (count > RUNQ_SLOTS)
			continue; /* the holder moved on between the two loads */
		count -= count / 2;
		for (uint32_t i = 0; i < count; i++)
			batch[i] = PEEK(queue->slots[(head + i) % RUNQ_SLOTS]);
		if (atomic_compare_exchange_weak(&queue->head, &head, head + count))
			break;
	}
	for (uint32_t i = 0; i < count; i++)
		wf_task_list_push(taken, batch[i]);
}
