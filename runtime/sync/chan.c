/* The calls on one channel. chan.h has the protocol. */
#include "runtime/sync/chan.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/report.h"

weft_chan *weft_chan_new(size_t elem_size, size_t capacity)
{
	weft_chan *chan = NULL;
	size_t ring_size;

	if (!__builtin_mul_overflow(elem_size, capacity, &ring_size) &&
	    ring_size <= PTRDIFF_MAX - sizeof *chan)
		chan = malloc(sizeof *chan + ring_size);
	if (!chan) {
		errno = ENOMEM;
		return NULL;
	}
	*chan = (weft_chan){.elem_size = elem_size, .capacity = capacity};
	return chan;
}

HOT_INLINE void require_chan(const weft_chan *chan, const char *call)
{
	if (unlikely(!chan))
		wf_fatal("%s: the channel is NULL", call);
}

SLOW_PATH static void withdraw(struct machine *m, weft_chan *chan, enum side side,
			       struct wait_link *link)
{
	bool last = wf_port_leave(&chan->port, side, link);

	wf_leave(m);
	if (last)
		free(chan);
}

/* Called with the channel locked. Leaves the runtime. */
HOT_INLINE int await_partner(struct machine *m, weft_chan *chan, enum side side, void *elem,
			     int64_t deadline)
{
	struct wait_terms terms = {side == SENDERS ? "chan send" : "chan receive", chan, deadline,
				   true};
	struct wait_link link = {.waiter = wf_wait_begin(m, terms), .data = elem};

	wf_waitq_append(&chan->port.queues[side], &link);
	wf_spin_unlock(&chan->port.lock);

	int result = wf_wait_park(&m, link.waiter, terms);

	if (unlikely(result < 0)) {
		withdraw(m, chan, side, &link);
		return result;
	}
	wf_leave(m);
	return link.outcome;
}

HOT_INLINE int transfer(weft_chan *chan, enum side side, void *elem, int64_t deadline)
{
	struct machine *m = wf_enter();
	struct proc *retreat_to = NULL;
	int result = wf_wait_refusal(m);

	if (likely(!result))
		result = wf_chan_attempt(m, chan, side, elem, &retreat_to);
	if (result == NOT_READY) {
		if (likely(!wf_expired(deadline)))
			return await_partner(m, chan, side, elem, deadline);
		wf_spin_unlock(&chan->port.lock);
		result = -ETIMEDOUT;
	}
	if (unlikely(retreat_to))
		m = wf_retreat(m, retreat_to);
	wf_spend(&m);
	wf_leave(m);
	return result;
}

SLOW_PATH static int transfer_sanitized(weft_chan *chan, enum side side, void *elem,
					int64_t deadline)
{
	wf_chan_note_try(chan, side);

	int result = transfer(chan, side, elem, deadline);

	// NOLINTNEXTLINE(clang-analyzer-unix.Malloc): only its address is used
	wf_chan_note_result(chan, side, result);
	return result;
}

int weft_chan_send(weft_chan *chan, const void *elem, int64_t deadline)
{
	require_chan(chan, __func__);
	if (unlikely(!elem && chan->elem_size))
		wf_fatal("weft_chan_send: the element is NULL");
	if (wf_sanitizing())
		return transfer_sanitized(chan, SENDERS, (void *)elem, deadline);
	return transfer(chan, SENDERS, (void *)elem, deadline);
}

int weft_chan_recv(weft_chan *chan, void *elem, int64_t deadline)
{
	require_chan(chan, __func__);
	if (wf_sanitizing())
		return transfer_sanitized(chan, RECEIVERS, elem, deadline);
	return transfer(chan, RECEIVERS, elem, deadline);
}

void weft_chan_close(weft_chan *chan)
{
	require_chan(chan, __func__);
	wf_chan_note_try(chan, SENDERS);
	wf_chan_note_try(chan, RECEIVERS);
	wf_port_close(&chan->port);
}

void weft_chan_free(weft_chan *chan)
{
	if (chan)
		wf_port_free(&chan->port, __func__);
}

size_t weft_chan_len(const weft_chan *chan)
{
	require_chan(chan, __func__);
	return PEEK(chan->count);
}

size_t weft_chan_cap(const weft_chan *chan)
{
	require_chan(chan, __func__);
	return chan->capacity;
}
