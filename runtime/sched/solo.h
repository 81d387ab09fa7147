/*
 * Going solo: a run queue without atomic instructions.
 *
 * They are half the cost of a short run, and they are there only for thieves. So a P that has been
 * switching fast, with no thief taking anything, goes *solo*: it takes tasks with plain stores, and
 * leaves out the fence after adding one. A thief then has to end that, and pays for both sides:
 *
 *	holder                          thief
 *	taking = true                   access += THIEF; was it SOLO? then:
 *	access == SOLO? then take       wf_barrier()
 *	taking = false                  await !taking; clear SOLO
 *
 * What a solo P adds may not be visible to a searcher that is about to sleep, so searchers count
 * such a P as having work, and end its solo when it slows down.
 */
#pragma once

#include "base/barrier.h"
#include "runtime/arch/arch.h"
#include "runtime/sched/runq.h"

/* runq.access is this flag, and a count of the thieves at the queue. */
enum {
	ACCESS_SOLO = 1,
	ACCESS_THIEF = 2,
};

static inline bool wf_is_solo(const struct runq *queue)
{
	/* If not, sees all that was added while it was; pairs with wf_solo_end(). */
	return atomic_load_explicit(&queue->access, memory_order_acquire) & ACCESS_SOLO;
}

/* Holder only. Does nothing while a thief is there. */
static inline void wf_solo_begin(struct runq *queue)
{
	uint32_t unvisited = 0;

	atomic_compare_exchange_strong(&queue->access, &unvisited, ACCESS_SOLO);
	wf_fence_after_atomic();
}

/* The holder, or a thief that has waited for it. */
static inline void wf_solo_end(struct runq *queue)
{
	if (PEEK(queue->access) & ACCESS_SOLO)
		atomic_fetch_and(&queue->access, ~(uint32_t)ACCESS_SOLO);
}

/* These bracket any taking by a thief. */
static inline void wf_thief_arrive(struct runq *queue)
{
	if (!(atomic_fetch_add(&queue->access, ACCESS_THIEF) & ACCESS_SOLO))
		return;
	wf_barrier();
	/* Sees the holder's last take; pairs with the store in wf_solo_take(). */
	for (unsigned attempts = 0; atomic_load_explicit(&queue->taking, memory_order_acquire);)
		wf_backoff(&attempts);
	wf_solo_end(queue);
}

static inline void wf_thief_depart(struct runq *queue)
{
	atomic_fetch_sub(&queue->access, ACCESS_THIEF);
}

/* Holder only. Orders what it has added before what it reads next, unless that is left to thieves.
 */
HOT_INLINE void wf_solo_fence(const struct runq *queue)
{
	atomic_signal_fence(memory_order_seq_cst);
	if (PEEK(queue->access) != ACCESS_SOLO)
		atomic_thread_fence(memory_order_seq_cst);
}

HOT_INLINE struct task *wf_take_unshared(struct runq *queue)
{
	struct task *g = PEEK(queue->next);
	uint32_t head = PEEK(queue->head), tail = PEEK(queue->tail);

	if (g) {
		POKE(queue->next, NULL);
	} else if (head != tail) {
		g = PEEK(queue->slots[head % RUNQ_SLOTS]);
		POKE(queue->head, ++head);
	}
	if (head == tail)
		BUMP(queue->caught_up, 1);
	return g;
}

/* As wf_runq_take(), but it may be no fence. */
HOT_INLINE struct task *wf_solo_take(struct runq *queue)
{
	POKE(queue->taking, true);
	atomic_signal_fence(memory_order_seq_cst);

	struct task *g = likely(PEEK(queue->access) == ACCESS_SOLO) ? wf_take_unshared(queue)
								    : wf_runq_take(queue);

	atomic_store_explicit(&queue->taking, false, memory_order_release);
	return g;
}
