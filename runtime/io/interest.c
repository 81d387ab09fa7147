/*
 * A descriptor joins an epoll set when a task first waits on it, and normally stays there until it
 * is closed, so a wait costs no system call. Its events ready tasks on the P that owns the set;
 * when its task keeps turning up on another P, the descriptor follows.
 *
 * An entry's lock is held across epoll_ctl(), so the entry and the set always agree.
 */
#include "runtime/io/interest.h"

#include "netpoll/events.h"
#include "runtime/io/table.h"
#include "runtime/io/watch.h"
#include "runtime/sched/proc.h"

enum {
	/* One steal should not cost two epoll_ctl() calls, but a lasting move should. */
	FOREIGN_WAITS_BEFORE_MOVE = 3,
	FAILED = EPOLLERR | EPOLLHUP,
	/* After these a short read no longer proves that the next read would wait. */
	EVENTFUL = FAILED | EPOLLRDHUP | EPOLLPRI,
};

_Static_assert(POLLIN == EPOLLIN && POLLOUT == EPOLLOUT && POLLPRI == EPOLLPRI &&
		       POLLRDHUP == EPOLLRDHUP,
	       "a watch's events are compared with epoll's");

static uint32_t events_wanted(bool writing)
{
	return EPOLLIN | EVENTFUL | (writing ? EPOLLOUT : 0);
}

void wf_interest_drop(struct descriptor *entry)
{
	if (entry->poller)
		atomic_fetch_sub_explicit(&entry->poller->descriptors, 1, memory_order_relaxed);
	entry->poller = NULL;
	entry->polls_writing = false;
	entry->foreign_waits = 0;
}

void wf_interest_remove(struct descriptor *entry, int fd)
{
	if (entry->poller)
		wf_events_remove(entry->poller->epoll_fd, fd);
	wf_interest_drop(entry);
}

/* Joins the new set first, so that a failure leaves the present waiters as they were. */
static int move_to(struct descriptor *entry, int fd, struct poller *poller, bool writing)
{
	int error = wf_events_add(poller->epoll_fd, fd, events_wanted(writing), entry);

	if (error)
		return error;
	wf_interest_remove(entry, fd);
	atomic_fetch_add_explicit(&poller->descriptors, 1, memory_order_relaxed);
	entry->poller = poller;
	entry->polls_writing = writing;
	return 0;
}

int wf_interest_ensure(struct descriptor *entry, int fd, struct poller *own, bool writing,
		       bool afresh)
{
	writing |= entry->polls_writing;
	if (likely(entry->poller == own))
		entry->foreign_waits = 0;
	else if (!entry->poller || ++entry->foreign_waits >= FOREIGN_WAITS_BEFORE_MOVE)
		return move_to(entry, fd, own, writing);
	if (likely(!afresh && writing == entry->polls_writing))
		return 0;

	int error = wf_events_change(entry->poller->epoll_fd, fd, events_wanted(writing), entry);

	if (!error)
		entry->polls_writing = writing;
	return error;
}

static void claim_concerned(struct descriptor *entry, uint32_t events, struct list *claimed)
{
	static const uint32_t wets[] = {
		[READING] = EPOLLIN | EVENTFUL, [WRITING] = EPOLLOUT | FAILED};

	for (size_t index = 0; index < COUNT_OF(wets); index++) {
		struct fd_direction *direction = &entry->directions[index];

		if (!(events & wets[index]))
			continue;
		direction->edges++;
		direction->dry = false;

		struct wait_link *link = wf_waitq_claim(&direction->waiters);

		if (link)
			wf_list_append(claimed, &link->link);
	}
	if (likely(!entry->watch_count))
		return;
	for (struct list_link *link = entry->watches.links.first, *next; link; link = next) {
		struct watch *watch = CONTAINER_OF(link, struct watch, link.link);

		next = link->next;
		if (events & (watch->events | FAILED) &&
		    wf_waitq_claim_link(&entry->watches, &watch->link))
			wf_list_append(claimed, link);
	}
}

void wf_interest_deliver(struct descriptor *entry, uint32_t events, struct task_list *ready)
{
	struct list claimed = {0};

	wf_spin_lock(&entry->lock);
	entry->eventful |= (events & EVENTFUL) != 0;
	claim_concerned(entry, events, &claimed);
	wf_spin_unlock(&entry->lock);

	for (struct list_link *link = claimed.first, *next; link; link = next) {
		struct wait_link *waiting = (struct wait_link *)link;

		next = link->next;
		wf_wait_collect(ready, waiting->waiter, waiting->token);
	}
}

void wf_interest_move_all(struct poller *from, struct poller *heir)
{
	struct descriptor *entry;
	struct list stranded = {0};

	for (int fd = 0; PEEK(from->descriptors) && (entry = wf_table_next(&fd)); fd++) {
		wf_spin_lock(&entry->lock);
		if (entry->poller == from &&
		    (!heir || move_to(entry, fd, heir, entry->polls_writing))) {
			/* Its waiters try again, and so meet the error themselves. */
			wf_interest_drop(entry);
			wf_descriptor_rouse(entry, &stranded);
		}
		wf_spin_unlock(&entry->lock);
	}
	wf_waitq_wake_all(NULL, &stranded, 0);
}
