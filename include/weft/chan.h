/*
 * Channels and select.
 *
 * Channels work from tasks and plain threads alike, with or without a running runtime. A call that
 * fails has sent or received nothing. A deadline in the past, such as 0, makes it a try.
 */
#ifndef WEFT_CHAN_H
#define WEFT_CHAN_H

#include <weft/base.h>
#include <weft/sync.h>

WEFT_BEGIN_DECLS

/** A queue of elements of one size, which are copied in and out. Waiters are served in order. */
typedef struct weft_chan weft_chan;

/**
 * Makes a channel that buffers up to capacity elements. At capacity 0 a send waits for its
 * receiver. elem_size may be 0, for a channel that only signals. Any thread; never parks. Returns
 * NULL with errno set to ENOMEM.
 */
WEFT_API weft_chan *weft_chan_new(size_t elem_size, size_t capacity);

/**
 * Sends a copy of *elem, parking until there is room or a receiver. elem may be NULL only if the
 * elements have no size. Any thread. Returns 0, -EPIPE once the channel is closed, -ETIMEDOUT or
 * -ECANCELED.
 */
WEFT_API int weft_chan_send(weft_chan *chan, const void *elem, int64_t deadline);

/**
 * Receives the oldest element into *elem, or drops it if elem is NULL, parking until there is one.
 * Any thread. Returns 0, -EPIPE once the channel is closed and empty, -ETIMEDOUT or -ECANCELED. A
 * failure leaves *elem alone.
 */
WEFT_API int weft_chan_recv(weft_chan *chan, void *elem, int64_t deadline);

/**
 * Closes the channel and fails every waiter with -EPIPE. What is buffered can still be received.
 * Closing it again does nothing. Any thread; never parks.
 */
WEFT_API void weft_chan_close(weft_chan *chan);

/**
 * Frees the channel and what it still buffers. NULL is ignored. Calls that have taken effect, or
 * that a close has woken, need not have returned yet. Aborts if a call still waits on the channel.
 * Any thread; never parks.
 */
WEFT_API void weft_chan_free(weft_chan *chan);

/** Returns the number of elements buffered at this moment. Any thread; never parks. */
WEFT_API size_t weft_chan_len(const weft_chan *chan);

/** Returns the capacity that the channel was made with. Any thread; never parks. */
WEFT_API size_t weft_chan_cap(const weft_chan *chan);

/** What one case of a select waits for. */
typedef enum weft_case_kind {
	WEFT_CASE_NONE, /* nothing: the case is switched off */
	WEFT_CASE_SEND, /* as weft_chan_send(chan, elem) */
	WEFT_CASE_RECV, /* as weft_chan_recv(chan, elem) */
	WEFT_CASE_FD,   /* as weft_wait_fd(fd, events) */
	WEFT_CASE_TICK, /* as weft_ticker_wait(ticker) */
} weft_case_kind;

/** One case of a select. A NULL channel or ticker, or a negative descriptor, is never ready. */
typedef struct weft_case {
	weft_case_kind kind;
	int result; /* set in the chosen case, to what the call that it stands for would return */
	weft_chan *chan;
	void *elem;
	weft_ticker *ticker;
	int fd;
	int events;
} weft_case;

/** The most cases in one select. */
#define WEFT_MAX_CASES 65536

/**
 * Parks until one of the cases can go ahead, and performs that one alone. Of several that are
 * ready, each is equally likely. A closed channel is ready, with -EPIPE as its result. Up to 16
 * cases need no allocation. Any thread, but only a task may name a descriptor.
 *
 * Returns the index of the chosen case; -ETIMEDOUT or -ECANCELED; -EINVAL for an unknown kind, bad
 * events or too many cases; -EPERM for a descriptor outside a task; or -ENOMEM.
 */
WEFT_API int weft_select(weft_case *cases, size_t count, int64_t deadline);

/** Returns a case that sends *elem. */
static inline weft_case weft_case_send(weft_chan *chan, const void *elem)
{
	weft_case made = {WEFT_CASE_SEND, 0, chan, (void *)(uintptr_t)elem, NULL, -1, 0};

	return made;
}

/** Returns a case that receives into *elem. */
static inline weft_case weft_case_recv(weft_chan *chan, void *elem)
{
	weft_case made = {WEFT_CASE_RECV, 0, chan, elem, NULL, -1, 0};

	return made;
}

/** Returns a case that waits for a descriptor to be ready for any of poll_events. */
static inline weft_case weft_case_fd(int fd, int poll_events)
{
	weft_case made = {WEFT_CASE_FD, 0, NULL, NULL, NULL, fd, poll_events};

	return made;
}

/** Returns a case that takes a ticker's ticks. */
static inline weft_case weft_case_tick(weft_ticker *ticker)
{
	weft_case made = {WEFT_CASE_TICK, 0, NULL, NULL, ticker, -1, 0};

	return made;
}

WEFT_END_DECLS

#endif
