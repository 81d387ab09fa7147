/*
 * Each NUMA node has a disk thread, started when one of its tasks first needs the disk. The kernel
 * finishes a request on the thread that submitted it, so that thread runs no user code: nothing
 * that a task does can hold up a completion, and no completion can interrupt a task's own calls.
 *
 * A request lives on its task's stack, and its state says who may let go of it:
 *
 *	QUEUED      on the queue; the task may withdraw it
 *	FLYING      the kernel's, until its completion
 *	RECALLED    likewise, and on the list of those that the thread is to cancel
 *	DONE        the task's again
 *
 * A task whose wait ends while the kernel has its request recalls it, and then waits again, with no
 * deadline, for the completion. That may well be a success, which it reports: so the kernel never
 * holds the buffer of a call that has returned, and no opened descriptor is lost.
 *
 * One lock guards the lists, every state and every waiter pointer. The thread takes it twice for
 * each turn of the ring, however many requests that carries. It sleeps in the ring while anything
 * flies and on a futex otherwise, since a sleep in the ring counts as iowait.
 */
#include "runtime/disk/queue.h"

#include <stdlib.h>
#include <weft/runtime.h>
#include <weft/thread.h>

#include "base/futex.h"
#include "base/list.h"
#include "base/lock.h"
#include "runtime/io/batch.h"
#include "runtime/life/cleanup.h"
#include "runtime/life/thread.h"
#include "runtime/sched/proc.h"
#include "runtime/wait/wait.h"

/* Linux's own limit. */
#define MAX_NODES 1024
/* Completions settled in one hold of the lock. */
#define SETTLE_BATCH 128
/* What an interrupted kernel worker can leak to a completion: ERESTARTSYS. */
#define KERNEL_RESTART 512

enum request_state {
	QUEUED,
	FLYING,
	RECALLED,
	DONE
};
enum thread_state {
	AWAKE,
	ASLEEP_ON_FUTEX,
	ASLEEP_IN_RING
};

struct request {
	struct list_link link;
	const struct disk_op *op;
	struct waiter *waiter;
	enum request_state state;
	int result;
};

struct disk_queue {
	/* Under lock. */
	struct spinlock lock;
	struct list queued;
	struct list recalled;
	bool stopping;
	struct proc *bell_proc; /* whose batch has the bell, which wakes the thread; or NULL */
	struct batched_request bell;
	/* Set under lock; read anywhere. */
	_Atomic bool no_ring;
	/* An enum thread_state. The thread lies down under lock; anyone gets it up. */
	_Atomic uint32_t thread_state;

	/* The thread's. */
	alignas(CACHE_LINE) struct disk_ring ring;
	unsigned flying;

	/* The starter's, and then the stopper's. */
	struct thread thread;
	bool has_thread;
	int node;
	struct cleanup cleanup;
};

static _Atomic(struct disk_queue *) queues[MAX_NODES];

static const char *const wait_reasons[] = {
	[DISK_READ] = "io file read",     [DISK_WRITE] = "io file write",
	[DISK_SYNC] = "io file sync",     [DISK_DATASYNC] = "io file sync",
	[DISK_OPEN] = "io file open",     [DISK_STAT] = "io file stat",
	[DISK_RENAME] = "io file rename", [DISK_UNLINK] = "io file unlink",
	[DISK_MKDIR] = "io file mkdir",
};

/* Call after changing something under the lock. */
static void wake_thread(struct disk_queue *queue)
{
	if (PEEK(queue->thread_state) == AWAKE)
		return;

	/* Sees the opened ring; pairs with the store in lie_down(). */
	uint32_t was = atomic_exchange_explicit(&queue->thread_state, AWAKE, memory_order_acquire);

	if (was == ASLEEP_ON_FUTEX)
		wf_futex_wake(&queue->thread_state, 1);
	else if (was == ASLEEP_IN_RING)
		wf_disk_ring_wake(&queue->ring);
}

static void ring_bell(struct batched_request *bell)
{
	struct disk_queue *queue = CONTAINER_OF(bell, struct disk_queue, bell);

	wf_spin_lock(&queue->lock);
	queue->bell_proc = NULL;
	wf_spin_unlock(&queue->lock);
	wake_thread(queue);
}

/*
 * Leaves the wake-up to the P's next flush if more requests may follow, and says whether it did.
 * Called with the lock held.
 */
static bool defer_wake(struct machine *m, struct disk_queue *queue)
{
	if (queue->bell_proc || PEEK(queue->thread_state) == AWAKE || !wf_has_other_work(m))
		return queue->bell_proc == m->proc;
	queue->bell_proc = m->proc;
	wf_batch_push(m, &queue->bell);
	return true;
}

static struct request *take_first(struct list *list)
{
	struct request *request = (struct request *)list->first;

	if (request)
		wf_list_remove(list, &request->link);
	return request;
}

/* A claim fails if the task's wait has ended; it then finds the result when it takes the lock. */
static void finish(struct request *request, int result, struct task_list *ready)
{
	request->result = result;
	request->state = DONE;
	if (wf_wait_claim(request->waiter))
		wf_wait_collect(ready, request->waiter, 0);
}

/* Sends every request, present and future, back to its task to perform. */
static void do_without_ring(struct machine *m, struct disk_queue *queue)
{
	struct task_list ready = {0};

	wf_spin_lock(&queue->lock);
	POKE(queue->no_ring, true);
	for (struct request *request; (request = take_first(&queue->queued));)
		finish(request, DISK_NO_RING, &ready);
	wf_spin_unlock(&queue->lock);
	wf_ready_list(m, &ready);
}

/* Moves what fits from the lists to the ring. False if more can go as soon as that is submitted. */
static bool fill_ring(struct disk_queue *queue)
{
	unsigned room = wf_disk_ring_room(&queue->ring);
	struct request *request;

	for (; room && (request = take_first(&queue->recalled)); room--) {
		request->state = FLYING;
		wf_disk_ring_cancel(&queue->ring, request);
	}
	for (; room && queue->flying < DISK_RING_DEPTH && (request = take_first(&queue->queued));
	     room--) {
		request->state = FLYING;
		queue->flying++;
		wf_disk_ring_add(&queue->ring, request->op, request);
	}
	return room;
}

static enum thread_state lie_down(struct disk_queue *queue)
{
	enum thread_state state = queue->flying ? ASLEEP_IN_RING : ASLEEP_ON_FUTEX;

	/* Publishes the opened ring; pairs with the exchange in wake_thread(). */
	atomic_store_explicit(&queue->thread_state, state, memory_order_release);
	return state;
}

static void turn_ring(struct disk_queue *queue, bool sleep)
{
	struct disk_completion done[SETTLE_BATCH];
	struct task_list ready = {0};
	unsigned count = wf_disk_ring_turn(&queue->ring, sleep, done, SETTLE_BATCH);

	POKE(queue->thread_state, AWAKE);
	if (!count)
		return;
	queue->flying -= count;
	wf_spin_lock(&queue->lock);
	for (unsigned i = 0; i < count; i++) {
		struct request *request = done[i].tag;

		if (request->state == RECALLED)
			wf_list_remove(&queue->recalled, &request->link);
		finish(request, done[i].result, &ready);
	}
	wf_spin_unlock(&queue->lock);
	wf_ready_list(NULL, &ready);
}

static void serve(void *arg)
{
	struct disk_queue *queue = arg;

	if (wf_disk_ring_open(&queue->ring)) {
		do_without_ring(NULL, queue);
		return;
	}
	for (;;) {
		wf_spin_lock(&queue->lock);
		if (queue->stopping)
			break;

		enum thread_state state = fill_ring(queue) ? lie_down(queue) : AWAKE;

		wf_spin_unlock(&queue->lock);
		if (state == ASLEEP_ON_FUTEX)
			wf_futex_wait(&queue->thread_state, state, WEFT_FOREVER);
		else
			turn_ring(queue, state == ASLEEP_IN_RING);
	}
	wf_spin_unlock(&queue->lock);
	wf_disk_ring_close(&queue->ring);
}

/*
 * Every task has ended, so nothing flies and the thread is not asleep in its ring. The wake-up thus
 * cannot meet a closed one.
 */
static void stop_queue(struct cleanup *cleanup)
{
	struct disk_queue *queue = CONTAINER_OF(cleanup, struct disk_queue, cleanup);

	wf_spin_lock(&queue->lock);
	queue->stopping = true;
	wf_spin_unlock(&queue->lock);
	wake_thread(queue);
	if (queue->has_thread)
		wf_thread_join(&queue->thread);
	POKE(queues[queue->node], NULL);
	free(queue);
}

/* Other tasks can queue requests at once; none waits for the thread to start. */
SLOW_PATH static struct disk_queue *start_queue(int node)
{
	struct disk_queue *queue = aligned_alloc(CACHE_LINE, sizeof *queue), *theirs = NULL;

	if (!queue)
		return NULL;
	*queue = (struct disk_queue){
		.node = node, .bell.action = ring_bell, .cleanup.run = stop_queue};
	/* Publishes the queue, or sees the winner's; pairs with the load in local_queue(). */
	if (!atomic_compare_exchange_strong_explicit(&queues[node], &theirs, queue,
						     memory_order_acq_rel, memory_order_acquire)) {
		free(queue);
		return theirs;
	}
	wf_at_stop(&queue->cleanup);
	queue->has_thread = weft_netpoll_in_use(NULL) == WEFT_NETPOLL_URING &&
			    !wf_thread_start(&queue->thread, "weft-disk", node, serve, queue);
	if (!queue->has_thread) {
		struct machine *m = wf_enter();

		do_without_ring(m, queue);
		wf_leave(m);
	}
	return queue;
}

static struct disk_queue *local_queue(void)
{
	struct machine *m = wf_enter();
	int node = m->proc->node->index % MAX_NODES;

	wf_leave(m);

	/* Pairs with the exchange in start_queue(). */
	struct disk_queue *queue = atomic_load_explicit(&queues[node], memory_order_acquire);

	return likely(queue) ? queue : start_queue(node);
}

/* Called with the lock held, which it releases. Returns 0 once the request is done, or -errno. */
static int await(struct machine **m, struct disk_queue *queue, struct request *request,
		 struct wait_terms terms)
{
	WF_ASSERT(*m);

	struct waiter *waiter = request->waiter = wf_wait_begin(*m, terms);
	bool deferred = defer_wake(*m, queue);

	wf_spin_unlock(&queue->lock);
	if (!deferred)
		wake_thread(queue);
	return wf_wait_park(m, waiter, terms);
}

/* Gets a request back, after its wait failed with error, and returns what to report. */
SLOW_PATH static int recall(struct machine **m, struct disk_queue *queue, struct request *request,
			    int error)
{
	wf_spin_lock(&queue->lock);
	if (request->state == QUEUED) {
		wf_list_remove(&queue->queued, &request->link);
		request->result = -ECANCELED;
	}
	if (request->state == FLYING) {
		request->state = RECALLED;
		wf_list_append(&queue->recalled, &request->link);
		await(m, queue, request,
		      (struct wait_terms){"io file cancel", request->op, WEFT_FOREVER, false});
	} else {
		wf_spin_unlock(&queue->lock);
	}

	int result = request->result;
	bool given_up = result == -ECANCELED || result == -EINTR || result == -KERNEL_RESTART ||
			result == DISK_NO_RING;

	return given_up ? error : result;
}

int wf_disk_queue_run(const struct disk_op *op, int64_t deadline)
{
	struct disk_queue *queue = local_queue();

	if (!queue || PEEK(queue->no_ring))
		return DISK_NO_RING;

	struct wait_terms terms = {wait_reasons[op->kind], op, deadline, true};
	struct request request = {.op = op, .state = QUEUED};
	struct machine *m = wf_enter();
	int result = DISK_NO_RING;

	wf_spin_lock(&queue->lock);
	if (PEEK(queue->no_ring)) {
		wf_spin_unlock(&queue->lock);
	} else {
		wf_list_append(&queue->queued, &request.link);
		result = await(&m, queue, &request, terms);
		result = result ? recall(&m, queue, &request, result) : request.result;
	}
	wf_leave(m);
	return result;
}
