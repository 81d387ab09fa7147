/*
 * The semaphore: a count and a queue of requests, under one spinlock.
 *
 * Permits go straight to the requests at the head of the queue, and a newcomer never passes the
 * queue, so a large request cannot starve. It does hold back the smaller ones behind it, so a
 * waiter that gives up looks at the queue again on its way out.
 */
#include <weft/sync.h>

#include "base/clock.h"
#include "base/report.h"
#include "runtime/wait/waitq.h"

struct sem {
	_Atomic size_t permits; /* first, for WEFT_SEM_INIT; written under the guard */
	struct spinlock guard;
	struct waitq waiters; /* a link's data points to the number wanted */
};

_Static_assert(sizeof(struct sem) <= sizeof(weft_sem), "weft_sem is too small");

void weft_sem_init(weft_sem *sem, size_t permits)
{
	*sem = (weft_sem)WEFT_SEM_INIT(permits);
}

/* Serves the queue as far as the permits go, and drops those who have given up from its head. */
static void grant(struct sem *sem, struct list *granted)
{
	for (struct wait_link *link; (link = wf_waitq_first(&sem->waiters));) {
		size_t wanted = *(const size_t *)link->data;

		if (wanted > PEEK(sem->permits) && wf_wait_pending(link->waiter))
			return;
		if (wf_waitq_claim_link(&sem->waiters, link)) {
			BUMP(sem->permits, -wanted);
			wf_list_append(granted, &link->link);
		}
	}
}

static void unlock_granting(struct machine *m, struct sem *sem)
{
	struct list granted = {0};

	grant(sem, &granted);
	wf_spin_unlock(&sem->guard);
	wf_waitq_wake_all(m, &granted, 0);
}

/* Called with the guard held, and releases it. */
static int await_permits(struct machine **m, struct sem *sem, size_t wanted, int64_t deadline)
{
	struct wait_terms terms = {"semaphore", sem, deadline, true};
	struct wait_link link = {.waiter = wf_wait_begin(*m, terms), .data = &wanted};

	wf_waitq_append(&sem->waiters, &link);
	wf_spin_unlock(&sem->guard);

	int result = wf_wait_park(m, link.waiter, terms);

	if (result < 0) {
		wf_spin_lock(&sem->guard);
		wf_waitq_leave(&sem->waiters, &link);
		unlock_granting(*m, sem);
	}
	return result;
}

static int acquire(struct machine **m, struct sem *sem, size_t wanted, int64_t deadline)
{
	int result = 0;

	wf_spin_lock(&sem->guard);
	if (!wanted || (wanted <= PEEK(sem->permits) && !wf_waitq_first(&sem->waiters)))
		BUMP(sem->permits, -wanted);
	else if (wf_expired(deadline))
		result = -ETIMEDOUT;
	else
		return await_permits(m, sem, wanted, deadline);
	wf_spin_unlock(&sem->guard);
	return result;
}

int weft_sem_acquire(weft_sem *sem, size_t permits, int64_t deadline)
{
	struct machine *m = wf_enter();

	/* First, so that the task does not sit in a run queue with permits that others need. */
	wf_spend(&m);

	int result = wf_wait_refusal(m);

	if (!result)
		result = acquire(&m, (struct sem *)sem, permits, deadline);
	wf_leave(m);
	return wf_sanitize_acquired(sem, ORDER_OBJECT, result);
}

void weft_sem_release(weft_sem *sem, size_t permits)
{
	struct sem *self = (struct sem *)sem;
	struct machine *m = wf_enter();

	wf_sanitize_release(sem, ORDER_OBJECT);
	wf_spin_lock(&self->guard);
	if (permits > SIZE_MAX - PEEK(self->permits))
		wf_fatal("weft_sem_release: the count of permits would overflow");
	BUMP(self->permits, permits);
	unlock_granting(m, self);
	wf_leave(m);
}

size_t weft_sem_available(weft_sem *sem)
{
	return PEEK(((struct sem *)sem)->permits);
}
