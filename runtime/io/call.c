/* Turns and waits on a descriptor. The protocol is in descriptor.h. */
#include "runtime/io/call.h"

#include "base/clock.h"
#include "runtime/io/batch.h"
#include "runtime/io/interest.h"
#include "runtime/sched/proc.h"

enum {
	/* Past this the copy dwarfs the system call, and is better made while the bytes are hot. */
	LARGEST_BATCHED_SEND = 16 * 1024,
	/* About how much deeper than await_edge() a parked task's stack goes. */
	PARK_FRAME_BYTES = 256,
};

int wf_io_refusal(void)
{
	struct machine *m = wf_enter();
	int refusal = m ? wf_wait_refusal(m) : -EPERM;

	wf_leave(m);
	return refusal;
}

static struct fd_direction *direction_of(const struct io_call *call)
{
	return &call->entry->directions[call->direction];
}

static struct wait_terms terms_of(const struct io_call *call)
{
	return (struct wait_terms){.reason = call->reason,
				   .object = call->entry,
				   .deadline = call->deadline,
				   .cancellable = true};
}

/* Notes the state of the locked entry before an attempt. Returns 0 or -EBADF. */
static int observe(struct io_call *call)
{
	const struct descriptor *entry = call->entry;

	call->edges = direction_of(call)->edges;
	call->known_dry =
		direction_of(call)->dry && call->traits.kind == FD_TCP && !entry->eventful;
	call->has_unread = entry->has_unread;
	return likely(entry->generation == call->generation) ? 0 : -EBADF;
}

/* Parks on one of the locked entry's queues, and locks it again. */
static int park_on(struct io_call *call, struct waitq *queue)
{
	struct spinlock *lock = &call->entry->lock;
	int error = wf_waitq_wait(&call->m, queue, lock, NULL, terms_of(call));

	call->parked = true;
	wf_spin_lock(lock);
	return error;
}

/* The entry is locked before and after. */
static SLOW_PATH int learn_traits(struct io_call *call)
{
	struct descriptor *entry = call->entry;
	uint32_t wipes = entry->wipes;

	wf_spin_unlock(&entry->lock);
	wf_call_step_out(call);

	int error = wf_fd_classify(call->fd, &call->traits);

	wf_call_step_in(call);
	wf_spin_lock(&entry->lock);
	if (!error && entry->wipes == wipes)
		entry->traits = call->traits;
	return error;
}

/* The turn passes straight from one call to the next, so they go in order of arrival. */
static int take_turn_locked(struct io_call *call)
{
	if (unlikely(direction_of(call)->turn_taken)) {
		int error = park_on(call, &call->entry->turns[call->direction]);

		if (error)
			return error;
		call->contended = true;
	}
	direction_of(call)->turn_taken = call->has_turn = true;
	return 0;
}

static bool needs_turn(const struct io_call *call)
{
	if (call->direction == READING)
		return !wf_is_socket(call->traits);
	return call->traits.kind != FD_MESSAGES;
}

int wf_call_begin(struct io_call *call)
{
	call->m = wf_enter();
	if (unlikely(!call->m))
		return -EPERM;

	if (call->direction == WRITING)
		wf_sanitize_release(NULL, ORDER_IO);

	bool resumed = call->entry;
	int error = wf_wait_refusal(call->m);

	if (unlikely(error || (error = wf_descriptor_join(call->fd, &call->entry)))) {
		wf_leave(call->m);
		return error;
	}
	if (!resumed)
		call->generation = call->entry->generation;
	call->drained = call->has_turn = call->contended = call->parked = false;
	call->traits = call->entry->traits;
	if (unlikely(call->traits.kind == FD_UNKNOWN))
		error = learn_traits(call);
	if (!error && needs_turn(call))
		error = take_turn_locked(call);
	if (!error)
		error = observe(call);
	wf_spin_unlock(&call->entry->lock);
	if (unlikely(error))
		wf_call_end(call);
	return error;
}

int wf_call_take_turn(struct io_call *call)
{
	wf_spin_lock(&call->entry->lock);

	int error = call->has_turn ? 0 : take_turn_locked(call);

	if (!error)
		error = observe(call);
	wf_spin_unlock(&call->entry->lock);
	return error;
}

void wf_call_end(struct io_call *call)
{
	struct descriptor *entry = call->entry;
	struct fd_direction *direction = direction_of(call);
	struct wait_link *next_in_turn = NULL, *next_waiter = NULL;

	wf_spin_lock(&entry->lock);
	if (call->drained && direction->edges == call->edges && !entry->eventful)
		direction->dry = true;
	if (!direction->dry)
		next_waiter = wf_waitq_claim(&direction->waiters);
	if (call->has_turn) {
		next_in_turn = wf_waitq_claim(&entry->turns[call->direction]);
		direction->turn_taken = next_in_turn;
	}
	wf_descriptor_part(call->m, entry);

	if (unlikely(next_waiter))
		wf_waitq_wake(call->m, next_waiter, 0);
	if (unlikely(next_in_turn))
		wf_waitq_wake(call->m, next_in_turn, 0);
	if (call->direction == READING)
		wf_sanitize_acquire(NULL, ORDER_IO);
	if (!call->parked)
		wf_spend(&call->m);
	wf_leave(call->m);
}

static bool is_interrupted(const struct io_call *call)
{
	return call->direction == READING && unlikely(call->entry->interrupted_reader) &&
	       call->entry->interrupted_reader == call->m->task->id;
}

static int await_edge(struct io_call *call)
{
	if (call->deadline <= 0 || is_interrupted(call))
		return -ETIMEDOUT;

	int error = wf_interest_ensure(call->entry, call->fd, &call->m->proc->poller,
				       call->direction == WRITING, false);

	if (unlikely(error))
		return error;
	direction_of(call)->dry = true;
	if (call->direction == READING)
		POKE(call->entry->reader_frames,
		     (const char *)__builtin_frame_address(0) - PARK_FRAME_BYTES);
	return park_on(call, &direction_of(call)->waiters);
}

int wf_call_wait(struct io_call *call)
{
	struct descriptor *entry = call->entry;
	int error = 0;

	wf_spin_lock(&entry->lock);
	if (direction_of(call)->edges == call->edges && entry->generation == call->generation)
		error = await_edge(call);

	int closed = observe(call);

	wf_spin_unlock(&entry->lock);
	return closed ? closed : error;
}

int wf_call_check(struct io_call *call)
{
	wf_spin_lock(&call->entry->lock);

	int error = observe(call);

	wf_spin_unlock(&call->entry->lock);
	if (error || (error = wf_wait_refusal(call->m)))
		return error;
	if (wf_expired(call->deadline))
		return -ETIMEDOUT;
	wf_spend(&call->m);
	return 0;
}

ssize_t wf_call_request(struct io_call *call, void *request)
{
	const struct socket_request *wanted = request;

	/* Parking with a turn that others queue for would let one of them through per flush. */
	if (call->contended ||
	    (call->direction == WRITING && wanted->length > LARGEST_BATCHED_SEND) ||
	    !wf_batch_worthwhile(call->m))
		return wf_request_perform(wanted);
	call->parked = true;
	return wf_batch_perform(&call->m, wanted);
}
