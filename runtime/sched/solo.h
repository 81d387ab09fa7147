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
 * such a P as having work, and end its solo when it slows down. A task that parks on it may not be
 * visible to a cancel, so a cancel ends every solo.
 */
#pragma once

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
void wf_solo_begin(struct runq *queue);
/* The holder, or a thief that has waited for it. */
void wf_solo_end(struct runq *queue);

/* These bracket any taking by a thief. */
void wf_thief_arrive(struct runq *queue);
void wf_thief_depart(struct runq *queue);

/* Any thread. Afterwards the caller sees what the holder stored while it was solo. */
void wf_solo_break(struct runq *queue);
void wf_solos_break(void);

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

	/* A queue that was never empty must not seem so; these pair with wf_runq_has_work(). */
	if (g) {
		atomic_store_explicit(&queue->next, NULL, memory_order_release);
	} else if (head != tail) {
		g = PEEK(queue->slots[head % RUNQ_SLOTS]);
		atomic_store_explicit(&queue->head, ++head, memory_order_release);
	}
	if (head == tail)
		BUMP(queue->caught_up, 1);
	return g;
}

/* As wf_runq_take(), but a solo P makes no read-modify-write. */
HOT_INLINE struct task *wf_solo_take(struct runq *queue)
{
	POKE(queue->taking, true);
	atomic_signal_fence(memory_order_seq_cst);

	struct task *g = likely(PEEK(queue->access) == ACCESS_SOLO) ? wf_take_unshared(queue)
								    : wf_runq_take(queue);

	atomic_store_explicit(&queue->taking, false, memory_order_release);
	return g;
}
