/*
 * A channel: a ring of elements and two queues of waiters, under one spinlock.
 *
 * Receivers wait only while the ring is empty and senders only while it is full. Whoever finds a
 * waiter of the other side claims it and does its half of the transfer too, so a woken waiter has
 * nothing left to do and never looks at the channel again. A claimed waiter stays put until it is
 * woken, which lets a copy to or from it run after the unlock. The unlock is the last access to the
 * channel, so whoever sees the effect may free it.
 *
 * An operation that need not wait costs one atomic instruction, for the lock.
 */
#pragma once

#include <string.h>
#include <weft/chan.h>

#include "runtime/sched/crowd.h"
#include "runtime/sync/port.h"

struct weft_chan {
	struct port port;
	/* Fixed. */
	size_t elem_size;
	size_t capacity;
	/* Written under the lock. */
	_Atomic size_t count;
	size_t oldest; /* the slot to receive from */
	struct crowd crowd;
	unsigned char ring[];
};

/* Copies size bytes, from width to twice that, as two moves that may overlap. */
HOT_INLINE void wf_copy_ends(char *to, const char *from, size_t size, size_t width)
{
	memcpy(to, from, width);
	memcpy(to + size - width, from + size - width, width);
}

/* Most elements are a word or two, for which a call to memcpy() would cost more than the copy. */
HOT_INLINE void wf_copy_elem(void *to, const void *from, size_t size)
{
	if (unlikely(!to || !from))
		return;
	if (likely(size == 8))
		memcpy(to, from, 8);
	else if (size == 4)
		memcpy(to, from, 4);
	else if (size > 8 && size <= 16)
		wf_copy_ends(to, from, size, 8);
	else if (size > 16 && size <= 32)
		wf_copy_ends(to, from, size, 16);
	else if (wf_sanitizing())
		wf_sanitize_copy(to, from, size);
	else if (size)
		memcpy(to, from, size);
}

HOT_INLINE void wf_chan_push(weft_chan *chan, const void *elem)
{
	size_t count = PEEK(chan->count);
	size_t to_end = chan->capacity - chan->oldest;
	size_t slot = count < to_end ? chan->oldest + count : count - to_end;

	POKE(chan->count, count + 1);
	wf_copy_elem(chan->ring + slot * chan->elem_size, elem, chan->elem_size);
}

HOT_INLINE void wf_chan_pop(weft_chan *chan, void *elem)
{
	size_t slot = chan->oldest;

	chan->oldest = slot + 1 == chan->capacity ? 0 : slot + 1;
	BUMP(chan->count, -1);
	wf_copy_elem(elem, chan->ring + slot * chan->elem_size, chan->elem_size);
}

HOT_INLINE int wf_chan_send_locked(struct machine *m, weft_chan *chan, const void *elem)
{
	struct wait_link *receiver = wf_waitq_claim(&chan->port.queues[RECEIVERS]);
	size_t size = chan->elem_size;

	if (receiver) {
		wf_spin_unlock(&chan->port.lock);
		wf_copy_elem(receiver->data, elem, size);
		wf_waitq_wake(m, receiver, 0);
		return 0;
	}
	if (unlikely(PEEK(chan->port.closed))) {
		wf_spin_unlock(&chan->port.lock);
		return -EPIPE;
	}
	if (PEEK(chan->count) == chan->capacity)
		return NOT_READY;
	wf_chan_push(chan, elem);
	wf_spin_unlock(&chan->port.lock);
	return 0;
}

HOT_INLINE int wf_chan_recv_locked(struct machine *m, weft_chan *chan, void *elem)
{
	struct wait_link *sender = wf_waitq_claim(&chan->port.queues[SENDERS]);
	size_t size = chan->elem_size;

	if (PEEK(chan->count)) {
		wf_chan_pop(chan, elem);
		if (sender)
			wf_chan_push(chan, sender->data);
		wf_spin_unlock(&chan->port.lock);
	} else if (sender) {
		wf_spin_unlock(&chan->port.lock);
		wf_copy_elem(elem, sender->data, size);
	} else if (unlikely(PEEK(chan->port.closed))) {
		wf_spin_unlock(&chan->port.lock);
		return -EPIPE;
	} else {
		return NOT_READY;
	}
	if (sender)
		wf_waitq_wake(m, sender, 0);
	return 0;
}

/*
 * Locks the channel, and sends or receives if that needs no wait. Returns 0 or -EPIPE with the
 * channel unlocked, or NOT_READY with it still locked. retreat_to may be NULL; see crowd.h.
 */
HOT_INLINE int wf_chan_attempt(struct machine *m, weft_chan *chan, enum side side, void *elem,
			       struct proc **retreat_to)
{
	wf_spin_lock(&chan->port.lock);
	if (retreat_to)
		*retreat_to = wf_crowd_note(&chan->crowd, m);
	return side == SENDERS ? wf_chan_send_locked(m, chan, elem)
			       : wf_chan_recv_locked(m, chan, elem);
}

/* These tell ThreadSanitizer of a side's try, and that it has met the other side or a close. */
HOT_INLINE void wf_chan_note_try(const weft_chan *chan, enum side side)
{
	wf_sanitize_release(chan, side == SENDERS ? ORDER_SENT : ORDER_TAKEN);
}

HOT_INLINE void wf_chan_note_result(const weft_chan *chan, enum side side, int result)
{
	if (wf_sanitizing() && (!result || result == -EPIPE))
		wf_sanitize_note_acquire(chan, side == SENDERS ? ORDER_TAKEN : ORDER_SENT);
}

/* Whether the ring alone, or a close, lets a side go ahead. Without the lock it is a snapshot. */
HOT_INLINE bool wf_chan_ring_ready(const weft_chan *chan, enum side side)
{
	return PEEK(chan->count) != (side == SENDERS ? chan->capacity : 0) ||
	       PEEK(chan->port.closed);
}
