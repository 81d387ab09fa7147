/*
 * Select.
 *
 * First the cases are tried one by one, in an order shuffled as it goes, so each ready case is
 * equally likely and a busy select costs one lock. If none is ready the caller locks every port, in
 * order of address, looks again, and queues one waiter on all of them. Holding all the locks means
 * that two selects cannot miss each other, and that nobody completes one case, and frees the other
 * channels, while the caller has still to queue on those. The first party to claim the waiter
 * performs its case; the rest find it claimed. Awake again, the caller withdraws its other links.
 *
 * Only a channel does the work for a waiter. A tick or a descriptor just sends it round again.
 * Its ports may be closed and freed meanwhile, so such a select pins them until it returns.
 */
#include <stdlib.h>

#include "base/clock.h"
#include "base/report.h"
#include "runtime/io/watch.h"
#include "runtime/sync/chan.h"
#include "runtime/sync/ticker.h"

enum {
	CASES_ON_STACK = 16
};

/* A case while it waits. */
struct entry {
	struct port *port; /* NULL for a descriptor */
	enum side side;
	union {
		struct wait_link link;
		struct watch watch;
	};
};

struct selection {
	weft_case *cases;
	int64_t deadline;
	uint32_t live;         /* cases that are not switched off */
	uint32_t ports;        /* of those, the ones on a channel or a ticker */
	uint16_t *order;       /* the live cases; once sorted, descriptors follow ports */
	struct entry *entries; /* by case */
	bool *pinned;
};

/* Returns a number below bound. Out of line, so that no thread's state is used across a park. */
__attribute__((noinline)) static uint32_t random_below(uint32_t bound)
{
	static _Thread_local uint64_t state __attribute__((tls_model("initial-exec")));

	if (unlikely(!state))
		state = (uint64_t)wf_now() ^ (uintptr_t)&state;
	/* Knuth's MMIX generator, whose high bits are the good ones. */
	state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return (uint32_t)((state >> 32) * bound >> 32);
}

HOT_INLINE enum side side_of(const weft_case *option)
{
	return option->kind == WEFT_CASE_SEND ? SENDERS : RECEIVERS;
}

/* Returns 1 for a live case, 0 for one that is switched off, or -errno. */
HOT_INLINE int vet(const weft_case *option)
{
	if (likely(option->kind == WEFT_CASE_RECV))
		return option->chan != NULL;
	switch (option->kind) {
	case WEFT_CASE_NONE:
		return 0;
	case WEFT_CASE_SEND:
		if (option->chan && !option->elem && option->chan->elem_size)
			wf_fatal("weft_select: the element to send is NULL");
		return option->chan != NULL;
	case WEFT_CASE_TICK:
		return option->ticker != NULL;
	case WEFT_CASE_FD:
		if (option->fd < 0)
			return 0;
		if (!option->events || option->events & ~WATCHABLE_EVENTS)
			return -EINVAL;
		return wf_in_task() ? 1 : -EPERM;
	default:
		return -EINVAL;
	}
}

/* Performs a case if that needs no wait. Returns its result, or NOT_READY. */
HOT_INLINE int try_case(struct machine *m, const weft_case *option)
{
	if (unlikely(option->kind == WEFT_CASE_TICK))
		return wf_ticker_take(option->ticker);
	if (unlikely(option->kind == WEFT_CASE_FD)) {
		int ready = wf_watch_check(option->fd, option->events);

		return ready ? ready : NOT_READY;
	}

	weft_chan *chan = option->chan;

	if (chan->capacity && !wf_chan_ring_ready(chan, side_of(option)))
		return NOT_READY;

	int result = wf_chan_attempt(m, chan, side_of(option), option->elem, NULL);

	if (result == NOT_READY)
		wf_spin_unlock(&chan->port.lock);
	return result;
}

/* Returns the index of the case that was performed, or NOT_READY. */
HOT_INLINE int try_cases(struct machine *m, weft_case *cases, uint16_t *order, uint32_t live)
{
	for (uint32_t left = live; left; left--) {
		uint32_t pick = left > 1 ? random_below(left) : 0;
		uint16_t index = order[pick];
		int result = try_case(m, &cases[index]);

		if (result != NOT_READY) {
			cases[index].result = result;
			return index;
		}
		order[pick] = order[left - 1];
		order[left - 1] = index;
	}
	return NOT_READY;
}

static struct entry *entry_at(const struct selection *selection, uint32_t position)
{
	return &selection->entries[selection->order[position]];
}

/* Shell's sort, by falling address, since qsort() may allocate. */
static void sort_by_port(struct selection *selection)
{
	uint16_t *order = selection->order;

	for (uint32_t gap = selection->live; gap > 1;) {
		gap = gap < CASES_ON_STACK ? 1 : gap * 5 / 11;
		for (uint32_t next = gap; next < selection->live; next++) {
			uint16_t index = order[next];
			uintptr_t port = (uintptr_t)selection->entries[index].port;
			uint32_t hole = next;

			for (;
			     hole >= gap && (uintptr_t)entry_at(selection, hole - gap)->port < port;
			     hole -= gap)
				order[hole] = order[hole - gap];
			order[hole] = index;
		}
	}
}

static void find_ports(struct selection *selection)
{
	selection->ports = 0;
	for (uint32_t i = 0; i < selection->live; i++) {
		const weft_case *option = &selection->cases[selection->order[i]];
		struct entry *entry = entry_at(selection, i);

		entry->side = side_of(option);
		if (option->kind == WEFT_CASE_FD) {
			entry->port = NULL;
			continue;
		}
		entry->port = option->kind == WEFT_CASE_TICK ? &option->ticker->port
							     : &option->chan->port;
		selection->ports++;
	}
	sort_by_port(selection);
}

/* Locks or unlocks each port once, however many cases name it. */
HOT_INLINE void set_locks(const struct selection *selection, bool locked)
{
	const struct port *previous = NULL;

	for (uint32_t i = 0; i < selection->ports; i++) {
		struct port *port = entry_at(selection, i)->port;

		if (port == previous)
			continue;
		if (locked)
			wf_spin_lock(&port->lock);
		else
			wf_spin_unlock(&port->lock);
		previous = port;
	}
}

/* With the ports locked: is any worth trying again? Also brings *until forward to the next tick. */
static bool any_port_ready(const struct selection *selection, int64_t *until)
{
	for (uint32_t i = 0; i < selection->ports; i++) {
		const weft_case *option = &selection->cases[selection->order[i]];
		const struct entry *entry = entry_at(selection, i);
		const struct port *port = entry->port;

		if (PEEK(port->closed))
			return true;
		if (option->kind == WEFT_CASE_TICK)
			*until = LESSER(*until, option->ticker->next_tick);
		else if (option->chan->capacity ? wf_chan_ring_ready(option->chan, entry->side)
						: port->queues[!entry->side].links.first != NULL)
			return true;
	}
	return false;
}

static bool may_go_round(const struct selection *selection)
{
	for (uint32_t i = 0; i < selection->ports; i++)
		if (selection->cases[selection->order[i]].kind == WEFT_CASE_TICK)
			return true;
	return selection->live > selection->ports;
}

/* With the ports locked. */
static void pin_ports(const struct selection *selection)
{
	for (uint32_t i = 0; i < selection->ports; i++)
		entry_at(selection, i)->port->pins++;
	*selection->pinned = true;
}

/* Outside the runtime. */
static void unpin_ports(const uint16_t *order, uint32_t live, const struct entry *entries)
{
	for (uint32_t i = 0; i < live; i++) {
		struct port *port = entries[order[i]].port;
		struct machine *m = wf_enter();
		bool last = port && wf_port_unpin(port);

		wf_leave(m);
		if (last)
			free(port);
	}
}

static void queue_on_ports(const struct selection *selection, struct waiter *waiter)
{
	for (uint32_t i = 0; i < selection->ports; i++) {
		uint16_t index = selection->order[i];
		struct entry *entry = &selection->entries[index];

		entry->link = (struct wait_link){
			.waiter = waiter, .data = selection->cases[index].elem, .token = index};
		wf_waitq_append(&entry->port->queues[entry->side], &entry->link);
	}
}

/* Returns the position after the last watch armed. If one fails, *failure says why. */
static uint32_t arm_watches(struct machine *m, const struct selection *selection,
			    struct waiter *waiter, int *failure)
{
	for (uint32_t i = selection->ports; i < selection->live; i++) {
		uint16_t index = selection->order[i];
		struct watch *watch = &selection->entries[index].watch;

		watch->fd = selection->cases[index].fd;
		watch->events = selection->cases[index].events;
		*failure = wf_watch_arm(m, watch, waiter, index);
		if (*failure)
			return i;
	}
	return selection->live;
}

/* Ends the waits before position end. Returns the result of the case that won, or NOT_READY. */
static int withdraw(struct machine **m, const struct selection *selection, uint32_t end, int winner)
{
	int result = NOT_READY;

	for (uint32_t i = 0; i < end; i++) {
		struct entry *entry = entry_at(selection, i);
		bool won = selection->order[i] == winner;

		if (!entry->port) {
			int ready = wf_watch_disarm(*m, &entry->watch, won);

			result = ready ? ready : result;
		} else if (won) {
			result = entry->link.outcome;
		} else if (unlikely(wf_port_leave(entry->port, entry->side, &entry->link))) {
			wf_leave(*m);
			free(entry->port);
			*m = wf_enter();
		}
	}
	return result;
}

/* Parks once. Returns the index of the case that was performed, -errno, or NOT_READY. */
static int await_cases(struct machine **m, struct selection *selection)
{
	struct wait_terms terms = {"select", selection->cases, selection->deadline, true};

	find_ports(selection);
	if (selection->live > selection->ports)
		terms.reason = "io select";
	set_locks(selection, true);
	if (any_port_ready(selection, &terms.deadline)) {
		set_locks(selection, false);
		return NOT_READY;
	}

	struct waiter *waiter = wf_wait_begin(*m, terms);

	if (!*selection->pinned && may_go_round(selection))
		pin_ports(selection);
	queue_on_ports(selection, waiter);
	set_locks(selection, false);

	int failure = 0;
	uint32_t armed = arm_watches(*m, selection, waiter, &failure);
	bool abandoned = failure && wf_wait_abandon(*m, waiter);
	int winner = abandoned ? failure : wf_wait_park(m, waiter, terms);
	int result = withdraw(m, selection, armed, winner);

	if (abandoned && failure == -EBADF) {
		winner = selection->order[armed];
		result = failure;
	}
	if (winner < 0)
		return winner == -ETIMEDOUT && terms.deadline < selection->deadline ? NOT_READY
										    : winner;
	if (result == NOT_READY)
		return NOT_READY;
	selection->cases[winner].result = result;
	return winner;
}

HOT_INLINE int select_with(weft_case *cases, size_t count, int64_t deadline, uint16_t *order,
			   struct entry *entries)
{
	uint32_t live = 0;

	for (size_t index = 0; index < count; index++) {
		int verdict = vet(&cases[index]);

		if (unlikely(verdict < 0))
			return verdict;
		order[live] = (uint16_t)index;
		live += verdict;
	}

	struct machine *m = wf_enter();
	bool pinned = false;
	int result;

	for (;;) {
		result = wf_wait_refusal(m);
		if (likely(!result))
			result = try_cases(m, cases, order, live);
		if (result == NOT_READY && wf_expired(deadline))
			result = -ETIMEDOUT;
		if (likely(result != NOT_READY)) {
			wf_spend(&m);
			break;
		}
		result = await_cases(
			&m, &(struct selection){cases, deadline, live, 0, order, entries, &pinned});
		if (result != NOT_READY)
			break;
	}
	wf_leave(m);
	if (unlikely(pinned))
		unpin_ports(order, live, entries);
	return result;
}

static bool is_transfer(const weft_case *option)
{
	return (option->kind == WEFT_CASE_SEND || option->kind == WEFT_CASE_RECV) && option->chan;
}

SLOW_PATH static int select_sanitized(weft_case *cases, size_t count, int64_t deadline,
				      uint16_t *order, struct entry *entries)
{
	for (size_t i = 0; i < count; i++)
		if (is_transfer(&cases[i]))
			wf_chan_note_try(cases[i].chan, side_of(&cases[i]));

	int chosen = select_with(cases, count, deadline, order, entries);

	if (chosen >= 0 && is_transfer(&cases[chosen]))
		wf_chan_note_result(cases[chosen].chan, side_of(&cases[chosen]),
				    cases[chosen].result);
	else if (chosen >= 0)
		wf_sanitize_acquire(NULL, ORDER_IO);
	return chosen;
}

SLOW_PATH static int select_on_heap(weft_case *cases, size_t count, int64_t deadline)
{
	if (count > WEFT_MAX_CASES)
		return -EINVAL;

	struct entry *entries = malloc(count * (sizeof *entries + sizeof(uint16_t)));

	if (!entries)
		return -ENOMEM;

	uint16_t *order = (uint16_t *)(entries + count);
	int result = wf_sanitizing() ? select_sanitized(cases, count, deadline, order, entries)
				     : select_with(cases, count, deadline, order, entries);

	free(entries);
	return result;
}

int weft_select(weft_case *cases, size_t count, int64_t deadline)
{
	uint16_t order[CASES_ON_STACK];
	struct entry entries[CASES_ON_STACK];

	if (unlikely(count > CASES_ON_STACK))
		return select_on_heap(cases, count, deadline);
	if (wf_sanitizing())
		return select_sanitized(cases, count, deadline, order, entries);
	return select_with(cases, count, deadline, order, entries);
}
