/*
 * A queue of waiters on some object, guarded by that object's spinlock. All zeroes is empty.
 *
 * A link lives on its waiter's stack. A waker that claims it takes it off the queue, and that
 * waiter never touches the object again. A waiter that is woken any other way (a deadline, a
 * cancel, another case of a select) comes back for the lock and calls wf_waitq_leave().
 */
#pragma once

#include "base/list.h"
#include "base/lock.h"
#include "runtime/wait/wait.h"

struct wait_link {
	struct list_link link;
	struct waiter *waiter;
	void *data;  /* the object's own: an element, a count */
	int outcome; /* the object's own: what the waker has to tell */
	int token;   /* what wf_wait_park() returns if this link is the one claimed; not negative */
	bool queued;
};

struct waitq {
	struct list links;
	/* Waiters that a waker found already woken and took off, and that have yet to leave. */
	uint32_t leaving;
};

HOT_INLINE struct wait_link *wf_waitq_first(const struct waitq *queue)
{
	return (struct wait_link *)queue->links.first;
}

HOT_INLINE void wf_waitq_append(struct waitq *queue, struct wait_link *link)
{
	link->queued = true;
	wf_list_append(&queue->links, &link->link);
}

HOT_INLINE void wf_waitq_prepend(struct waitq *queue, struct wait_link *link)
{
	link->queued = true;
	wf_list_prepend(&queue->links, &link->link);
}

/* Takes link off the queue and tries to claim its waiter. */
HOT_INLINE bool wf_waitq_claim_link(struct waitq *queue, struct wait_link *link)
{
	wf_list_remove(&queue->links, &link->link);
	link->queued = false;
	if (likely(wf_wait_claim(link->waiter)))
		return true;
	queue->leaving++;
	return false;
}

/* Claims the longest waiter, or returns NULL. Unlock, then pass it to wf_waitq_wake(). */
HOT_INLINE struct wait_link *wf_waitq_claim(struct waitq *queue)
{
	struct wait_link *link;

	while ((link = wf_waitq_first(queue)) && !wf_waitq_claim_link(queue, link))
		;
	return link;
}

/* Claims every waiter and adds it to claimed. Unlock, then call wf_waitq_wake_all(). */
static inline void wf_waitq_claim_all(struct waitq *queue, struct list *claimed)
{
	for (struct wait_link *link; (link = wf_waitq_claim(queue));)
		wf_list_append(claimed, &link->link);
}

HOT_INLINE void wf_waitq_wake(struct machine *m, struct wait_link *link, int outcome)
{
	link->outcome = outcome;
	wf_wait_wake(m, link->waiter, link->token);
}

static inline void wf_waitq_wake_all(struct machine *m, const struct list *claimed, int outcome)
{
	for (struct list_link *link = claimed->first, *next; link; link = next) {
		next = link->next;
		wf_waitq_wake(m, (struct wait_link *)link, outcome);
	}
}

/* Withdraws a link that was not the one claimed. */
static inline void wf_waitq_leave(struct waitq *queue, struct wait_link *link)
{
	if (link->queued)
		wf_list_remove(&queue->links, &link->link);
	else
		queue->leaving--;
}

/*
 * The whole of an ordinary wait. Called with the lock held; returns with it released and *m
 * brought up to date. Returns the waker's outcome, -ETIMEDOUT or -ECANCELED.
 */
HOT_INLINE int wf_waitq_wait(struct machine **m, struct waitq *queue, struct spinlock *lock,
			     void *data, struct wait_terms terms)
{
	struct wait_link link = {.waiter = wf_wait_begin(*m, terms), .data = data};

	wf_waitq_append(queue, &link);
	wf_spin_unlock(lock);

	int result = wf_wait_park(m, link.waiter, terms);

	if (likely(result >= 0))
		return link.outcome;
	wf_spin_lock(lock);
	wf_waitq_leave(queue, &link);
	wf_spin_unlock(lock);
	return result;
}
