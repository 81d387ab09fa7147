/*
 * A watch reports the present state, as poll(2) does, on top of an edge-triggered set: arming
 * renews the descriptor's entry in the set, and the kernel counts what is ready then as an edge.
 * Renewing also makes it safe for a library to close its descriptor between two watches. When the
 * last watch ends on a descriptor that no other call has used, no trace of it is left.
 */
#include "runtime/io/watch.h"

#include <weft/io.h>

#include "runtime/io/interest.h"
#include "runtime/io/table.h"
#include "runtime/sched/proc.h"

static bool has_unread(int fd)
{
	struct descriptor *entry = wf_table_find(fd);

	if (!entry)
		return false;
	wf_spin_lock(&entry->lock);

	bool found = entry->has_unread;

	wf_spin_unlock(&entry->lock);
	return found;
}

int wf_watch_check(int fd, int events)
{
	struct pollfd state = {.fd = fd, .events = (short)events};

	if (!events || events & ~(WATCHABLE_EVENTS | POLLERR | POLLHUP))
		return -EINVAL;
	while (poll(&state, 1, 0) < 0)
		if (errno != EINTR)
			return -errno;
	if (fd < 0 || state.revents & POLLNVAL)
		return -EBADF;
	return state.revents | (events & POLLIN && has_unread(fd) ? POLLIN : 0);
}

int wf_watch_arm(struct machine *m, struct watch *watch, struct waiter *waiter, int token)
{
	int error = wf_descriptor_join(watch->fd, &watch->descriptor);

	if (error)
		return error;

	struct descriptor *entry = watch->descriptor;

	error = wf_interest_ensure(entry, watch->fd, &m->proc->poller, watch->events & POLLOUT,
				   true);
	/* A file that cannot be polled never changes, so the check has had the last word. */
	if (error && error != -EPERM) {
		wf_descriptor_part(m, entry);
		return error;
	}
	watch->generation = entry->generation;
	watch->link = (struct wait_link){.waiter = waiter, .token = token};
	wf_waitq_append(&entry->watches, &watch->link);
	entry->watch_count++;
	wf_spin_unlock(&entry->lock);
	return 0;
}

int wf_watch_disarm(struct machine *m, struct watch *watch, bool won)
{
	struct descriptor *entry = watch->descriptor;
	int ready = won ? wf_watch_check(watch->fd, watch->events) : 0;

	wf_spin_lock(&entry->lock);
	if (!won)
		wf_waitq_leave(&entry->watches, &watch->link);
	else if (entry->generation != watch->generation)
		ready = -EBADF;
	if (!--entry->watch_count && entry->users == 1 && entry->traits.kind == FD_UNKNOWN)
		wf_interest_remove(entry, watch->fd);
	wf_descriptor_part(m, entry);
	return ready;
}

/* Parks once. Returns 0 and sets *index and *ready, the latter perhaps to 0; or returns -errno. */
static int park_on_all(struct machine **m, struct watch *watches, int count, int *index, int *ready,
		       struct wait_terms terms)
{
	WF_ASSERT(*m);

	struct waiter *waiter = wf_wait_begin(*m, terms);
	int armed = 0, winner = 0;

	while (armed < count && !(winner = wf_watch_arm(*m, &watches[armed], waiter, armed)))
		armed++;
	if (armed == count || !wf_wait_abandon(*m, waiter))
		winner = wf_wait_park(m, waiter, terms);
	while (armed--) {
		int events = wf_watch_disarm(*m, &watches[armed], armed == winner);

		if (armed == winner)
			*ready = events;
	}
	*index = winner;
	return LESSER(winner, 0);
}

static int await_any(struct machine **m, struct watch *watches, int count, int *ready,
		     struct wait_terms terms)
{
	for (int index = 0; index < count; index++) {
		*ready = wf_watch_check(watches[index].fd, watches[index].events);
		if (*ready) {
			wf_spend(m);
			return *ready < 0 ? *ready : index;
		}
	}
	if (terms.deadline <= 0)
		return -ETIMEDOUT;
	for (;;) {
		int index, error = park_on_all(m, watches, count, &index, ready, terms);

		if (error)
			return error;
		if (*ready)
			return *ready < 0 ? *ready : index;
	}
}

int wf_watch_any(struct watch *watches, int count, int *ready, const char *reason, int64_t deadline)
{
	struct wait_terms terms = {.reason = reason, .deadline = deadline, .cancellable = true};
	struct machine *m = wf_enter();

	if (!m)
		return -EPERM;

	int result = wf_wait_refusal(m);

	*ready = 0;
	if (!result)
		result = await_any(&m, watches, count, ready, terms);
	wf_sanitize_acquire(NULL, ORDER_IO);
	wf_leave(m);
	return result;
}

int weft_wait_fd(int fd, int poll_events, int64_t deadline)
{
	struct watch watch = {.fd = fd, .events = poll_events};
	int ready, error = wf_watch_any(&watch, 1, &ready, "io wait", deadline);

	return error ? error : ready;
}
