/*
 * A P's poller: its batch of socket requests and its epoll set.
 *
 * A task that has company on its P does not make its request at once. It pushes the request, which
 * lives on its stack, on the P's batch and parks; nothing but the flush can end that wait, so no
 * deadline or cancel can pull a buffer from under the kernel. Until the flush the batch is a plain
 * list that no ring knows of. That is what lets any thread take it over, when the P's own thread is
 * stuck in the user's code.
 */
#include "runtime/io/poller.h"

#include <string.h>

#include "base/clock.h"
#include "base/report.h"
#include "netpoll/events.h"
#include "runtime/io/batch.h"
#include "runtime/io/interest.h"
#include "runtime/io/table.h"
#include "runtime/sched/proc.h"

enum {
	DEFAULT_RING_ENTRIES = 64,
	/* Half a run queue: the tasks of one collection fit, and their stacks stay in the cache. */
	EVENTS_AT_ONCE = 128,
	HOT_ENTRY_LINES = 2,
	/* From the context that a parked reader saved up to the frame of its weft call. */
	READER_FRAME_LINES = 10,
};

static struct {
	/* Set before the runtime starts. */
	weft_netpoll wanted;
	unsigned ring_entries;
	/* Changes while it runs only from io_uring to epoll. */
	_Atomic weft_netpoll in_use;
	_Atomic(const char *) why;
} io;

static void choose(weft_netpoll netpoll, const char *why)
{
	io.why = why;
	io.in_use = netpoll;
}

static const char *describe_refusal(int error)
{
	switch (error) {
	case -EPERM:
	case -EACCES:
		return "io_uring is forbidden by a seccomp filter, a security module or "
		       "kernel.io_uring_disabled";
	case -ENOSYS:
		return "io_uring is not in this kernel, or is hidden by a seccomp filter";
	case -ENOMEM:
		return "io_uring could not get memory; RLIMIT_MEMLOCK may be too low";
	case -EMFILE:
	case -ENFILE:
		return "io_uring could not get a descriptor";
	case -EINVAL:
		return "this kernel's io_uring is too old";
	default:
		return "the kernel refused to set up io_uring";
	}
}

weft_netpoll weft_netpoll_in_use(const char **why)
{
	weft_netpoll in_use = io.in_use;

	if (why)
		*why = in_use == WEFT_NETPOLL_AUTO ? "no runtime is running" : io.why;
	return in_use;
}

int wf_io_start(weft_netpoll wanted, unsigned ring_entries)
{
	io.wanted = wanted;
	io.ring_entries = ring_entries ? ring_entries : DEFAULT_RING_ENTRIES;
	if (wanted == WEFT_NETPOLL_EPOLL)
		choose(wanted, "epoll was asked for");
	else if (wanted == WEFT_NETPOLL_URING)
		choose(wanted, "io_uring was asked for");
	else if (wf_checker == CHECKER_VALGRIND)
		choose(WEFT_NETPOLL_EPOLL, "Valgrind cannot see what io_uring writes");
	else
		choose(WEFT_NETPOLL_URING, "io_uring is available");
	wf_table_open();
	return 0;
}

void wf_io_stop(void)
{
	io.in_use = WEFT_NETPOLL_AUTO;
	wf_table_close();
	wf_descriptors_free_unread();
	wf_table_free();
}

static int open_ring(struct poller *poller)
{
	int error = wf_ring_open(&poller->ring, io.ring_entries);

	if (error && io.wanted == WEFT_NETPOLL_URING) {
		wf_report("io_uring was asked for, but %s", describe_refusal(error));
		return error;
	}
	if (error)
		choose(WEFT_NETPOLL_EPOLL, describe_refusal(error));
	return 0;
}

int wf_poller_open(struct poller *poller)
{
	*poller = (struct poller){.batch = NULL};

	int error = wf_events_open(&poller->epoll_fd, &poller->wake_fd);

	if (!error && io.in_use == WEFT_NETPOLL_URING && (error = open_ring(poller)))
		wf_poller_close(poller);
	return error;
}

void wf_poller_close(struct poller *poller)
{
	wf_interest_move_all(poller, NULL);
	wf_ring_close(poller->ring);
	wf_events_close(poller->epoll_fd, poller->wake_fd);
	poller->ring = NULL;
	poller->epoll_fd = poller->wake_fd = -1;
}

void wf_poller_bequeath(struct poller *dead, struct poller *heir)
{
	wf_interest_move_all(dead, heir);
}

bool wf_batch_worthwhile(const struct machine *m)
{
	return PEEK(io.in_use) == WEFT_NETPOLL_URING &&
	       (PEEK(m->proc->poller.batch) || wf_has_other_work(m));
}

void wf_batch_push(struct machine *m, struct batched_request *batched)
{
	struct poller *poller = &m->proc->poller;
	struct batched_request *newest = PEEK(poller->batch);

	do
		batched->request.next = (struct socket_request *)newest;
	/* Publishes the request; pairs with the exchange in take_batch(). */
	while (!atomic_compare_exchange_weak_explicit(&poller->batch, &newest, batched,
						      memory_order_release, memory_order_relaxed));
	wf_request_queued(m);
}

ssize_t wf_batch_perform(struct machine **m, const struct socket_request *request)
{
	WF_ASSERT(*m);

	struct wait_terms terms = {.reason = "io request", .deadline = WEFT_FOREVER};
	struct batched_request batched = {.request = *request, .waiter = wf_wait_begin(*m, terms)};

	wf_batch_push(*m, &batched);
	wf_wait_park(m, batched.waiter, terms);
	return batched.request.result;
}

/* Runs a batch's actions, and returns its socket requests, oldest first. */
static struct socket_request *take_batch(struct poller *poller)
{
	struct batched_request *batched =
		atomic_exchange_explicit(&poller->batch, NULL, memory_order_acquire);
	struct socket_request *oldest = NULL;

	for (struct batched_request *next; batched; batched = next) {
		next = (struct batched_request *)batched->request.next;
		if (unlikely(batched->action)) {
			batched->action(batched);
		} else {
			batched->request.next = oldest;
			oldest = &batched->request;
		}
	}
	return oldest;
}

void wf_poller_flush(struct poller *from, struct poller *own, struct task_list *ready)
{
	if (!PEEK(from->batch))
		return;

	struct socket_request *first = take_batch(from);
	int refusal = wf_ring_perform(own ? own->ring : NULL, first);

	/* A seccomp filter can arrive after the rings were made. */
	if (unlikely(refusal == -EPERM || refusal == -ENOSYS))
		choose(WEFT_NETPOLL_EPOLL, describe_refusal(refusal));

	int count = 0;

	for (struct socket_request *next; first; first = next, count++) {
		struct waiter *waiter = ((struct batched_request *)first)->waiter;

		next = first->next;
		WF_ASSERT(wf_wait_claim(waiter));
		wf_wait_collect(ready, waiter, 0);
	}
	if (own && count)
		wf_observe_batch(own, count);
}

static void prefetch_lines(const void *start, int count)
{
	for (int line = 0; start && line < count; line++)
		__builtin_prefetch((const char *)start + line * CACHE_LINE, 1);
}

/* Among thousands of sockets all of this is cold, and misses cost less together than one by one. */
static void prefetch_concerned(const struct epoll_event *events, int count)
{
	for (int index = 0; index < count; index++)
		prefetch_lines(events[index].data.ptr, HOT_ENTRY_LINES);
	for (int index = 0; index < count; index++) {
		const struct descriptor *entry = events[index].data.ptr;

		if (entry)
			prefetch_lines(PEEK(entry->reader_frames), READER_FRAME_LINES);
	}
}

/* Returns whether a wake was among the events. */
static bool take_events(struct poller *poller, int64_t deadline, struct task_list *ready)
{
	struct epoll_event events[EVENTS_AT_ONCE];
	int count = wf_events_take(poller->epoll_fd, events, EVENTS_AT_ONCE, deadline);
	bool woken = false;

	if (unlikely(count < 0))
		wf_fatal("cannot poll descriptor %d (%s): was it closed by mistake?",
			 poller->epoll_fd, strerrorname_np(-count));
	prefetch_concerned(events, count);
	for (int index = 0; index < count; index++) {
		if (events[index].data.ptr)
			wf_interest_deliver(events[index].data.ptr, events[index].events, ready);
		else
			woken = true;
	}
	return woken;
}

void wf_poller_collect(struct poller *poller, struct task_list *ready)
{
	/* The flag was set before the wake was sent; pairs with wf_poller_expect_wake(). */
	if (take_events(poller, 0, ready) && atomic_load(&poller->wake_expected))
		wf_poller_wake(poller);
}

/* Returns whether the sleep is no longer needed. */
static bool linger(struct poller *poller, int64_t deadline, struct task_list *ready)
{
	if (!wf_linger_pays(&poller->lingering))
		return false;

	int64_t now = wf_now(), until = now + LINGER_NS;
	bool paid = false;

	for (; !paid && now < until; now = wf_now()) {
		/* Even with no time left, since the caller counts this as a poll. */
		paid = take_events(poller, 0, ready) || ready->first;
		if (!paid && now >= deadline)
			return true;
	}
	wf_linger_note(&poller->lingering, paid);
	return paid;
}

void wf_poller_sleep(struct poller *poller, int64_t deadline, struct task_list *ready)
{
	if (!linger(poller, deadline, ready))
		take_events(poller, deadline, ready);
}

void wf_poller_expect_wake(struct poller *poller, bool expected)
{
	atomic_store(&poller->wake_expected, expected);
}

void wf_poller_wake(struct poller *poller)
{
	wf_events_wake(poller->wake_fd);
}
