/*
 * Name lookup.
 *
 * getaddrinfo() obeys the system's configuration, but blocks and cannot be interrupted. So it runs
 * on threads of its own, at most WORKERS of them, while the task parks in the ordinary way. A
 * lookup is on the heap and counts its holders: a task whose deadline comes simply lets go, and the
 * worker finishes for nobody. Tasks that ask what is already being asked share the answer, so one
 * name that hangs holds one worker.
 *
 * A worker ends when the queue is empty, and is joined by whoever next needs its slot, or when the
 * runtime stops. One that is still in the resolver then is left to end by itself; it touches
 * nothing but its lookup and the static state here.
 */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <weft/thread.h>

#include "runtime/life/cleanup.h"
#include "runtime/sched/pin.h"
#include "runtime/wait/waitq.h"
#include "syscall/net/address.h"
#include "syscall/net/socket.h"

enum {
	WORKERS = 16,
};

struct lookup {
	struct list_link link;
	struct query query;
	/* Written by the worker before it sets done. */
	struct addrinfo *answer;
	int error;
	/* Under the pool's lock. */
	struct waitq waiters;
	unsigned holders;
	bool queued;
	bool done;
};

struct worker {
	struct lookup *lookup; /* the one in the resolver */
	pthread_t thread;      /* once joinable */
	bool busy;
	bool joinable;
	bool orphaned; /* the runtime stopped without it */
};

static void stop_workers(struct cleanup *cleanup);

static struct {
	struct spinlock lock;
	struct list queue;
	struct worker workers[WORKERS];
	bool will_stop;
	struct cleanup cleanup;
} pool = {.cleanup.run = stop_workers};

static struct machine *lock_pool(void)
{
	struct machine *m = wf_enter();

	wf_spin_lock(&pool.lock);
	return m;
}

static void unlock_pool(struct machine *m)
{
	wf_spin_unlock(&pool.lock);
	wf_leave(m);
}

static void let_go(struct lookup *lookup)
{
	struct machine *m = lock_pool();
	bool last = !--lookup->holders;

	if (last && lookup->queued)
		wf_list_remove(&pool.queue, &lookup->link);
	unlock_pool(m);
	if (!last)
		return;
	if (lookup->answer)
		freeaddrinfo(lookup->answer);
	free(lookup);
}

static int ask_resolver(const struct query *query, struct addrinfo **answer)
{
	struct addrinfo hints = {.ai_socktype = query->type,
				 .ai_flags = query->is_passive ? AI_PASSIVE : 0};

	switch (getaddrinfo(query->host[0] ? query->host : NULL, query->service, &hints, answer)) {
	case 0:
		return 0;
	case EAI_AGAIN:
	case EAI_FAIL:
		return -EAGAIN;
	case EAI_MEMORY:
		return -ENOMEM;
	case EAI_SYSTEM:
		return errno ? -errno : -EAGAIN;
	default:
		return -ENXIO;
	}
}

static void deliver(struct worker *worker, struct lookup *lookup)
{
	struct list claimed = {0};
	struct machine *m = lock_pool();

	lookup->done = true;
	worker->lookup = NULL;
	wf_waitq_claim_all(&lookup->waiters, &claimed);
	wf_spin_unlock(&pool.lock);
	wf_waitq_wake_all(m, &claimed, 0);
	wf_leave(m);
	let_go(lookup);
}

/* Under the pool's lock. */
static void assign(struct worker *worker, struct lookup *lookup)
{
	worker->busy = true;
	worker->lookup = lookup;
	lookup->holders++;
}

/* Returns the worker's next lookup, or frees its slot. */
static struct lookup *take_next(struct worker *worker, bool has_thread)
{
	struct machine *m = lock_pool();
	struct lookup *next = (struct lookup *)pool.queue.first;
	bool detach = !next && has_thread && worker->orphaned;

	if (next) {
		wf_list_remove(&pool.queue, &next->link);
		next->queued = false;
		assign(worker, next);
	} else {
		*worker = (struct worker){.thread = pthread_self(),
					  .joinable = has_thread && !detach};
	}
	unlock_pool(m);
	if (detach)
		pthread_detach(pthread_self());
	return next;
}

/* Works through the queue. A slot that could not get its thread fails what would have been its. */
static void work(struct worker *worker, struct lookup *lookup, bool has_thread)
{
	for (; lookup; lookup = take_next(worker, has_thread)) {
		lookup->error =
			has_thread ? ask_resolver(&lookup->query, &lookup->answer) : -EAGAIN;
		deliver(worker, lookup);
	}
}

static void *worker_main(void *argument)
{
	struct worker *worker = argument;

	pthread_setname_np(pthread_self(), "weft-lookup");
	work(worker, worker->lookup, true);
	return NULL;
}

/* The caller has made the slot busy, so its thread and joinable fields are the caller's. */
static void start_worker(struct worker *worker)
{
	sigset_t all, before;
	pthread_t thread;

	sigfillset(&all);
	wf_affinity_widen();
	weft_syscall_enter();
	if (worker->joinable)
		pthread_join(worker->thread, NULL);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int error = pthread_create(&thread, NULL, worker_main, worker);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	weft_syscall_exit();
	wf_affinity_restore();
	if (error)
		work(worker, worker->lookup, false);
}

static void stop_worker(struct worker *worker)
{
	struct worker seen;

	/* One that is between lookups may be waking a task, and is about to end. */
	for (unsigned attempts = 0;; wf_backoff(&attempts)) {
		struct machine *m = lock_pool();

		worker->orphaned |= worker->lookup != NULL;
		seen = *worker;
		worker->joinable = false;
		unlock_pool(m);
		if (!seen.busy || seen.lookup)
			break;
	}
	if (!seen.busy && seen.joinable)
		pthread_join(seen.thread, NULL);
}

static void stop_workers(struct cleanup *cleanup)
{
	(void)cleanup;
	for (int index = 0; index < WORKERS; index++)
		stop_worker(&pool.workers[index]);
	pool.will_stop = false;
}

/* Under the pool's lock. Returns the lookup to wait for, and perhaps a worker to start. */
static struct lookup *place(struct lookup *fresh, struct worker **to_start)
{
	struct worker *idle = NULL;

	for (struct worker *worker = pool.workers; worker < pool.workers + WORKERS; worker++) {
		if (worker->lookup &&
		    !memcmp(&worker->lookup->query, &fresh->query, sizeof fresh->query))
			return worker->lookup;
		if (!idle && !worker->busy)
			idle = worker;
	}
	if (idle) {
		assign(idle, fresh);
	} else {
		wf_list_append(&pool.queue, &fresh->link);
		fresh->queued = true;
	}
	*to_start = idle;
	return fresh;
}

/* Returns a lookup that the caller holds, or NULL for want of memory. */
static struct lookup *submit(const struct query *query)
{
	struct lookup *fresh = calloc(1, sizeof *fresh);
	struct worker *to_start = NULL;

	if (!fresh)
		return NULL;
	fresh->query = *query;

	struct machine *m = lock_pool();
	struct lookup *lookup = place(fresh, &to_start);
	bool first = !pool.will_stop;

	lookup->holders++;
	pool.will_stop = true;
	unlock_pool(m);

	if (first)
		wf_at_stop(&pool.cleanup);
	if (lookup != fresh)
		free(fresh);
	if (to_start)
		start_worker(to_start);
	return lookup;
}

static int await_answer(struct lookup *lookup, int64_t deadline)
{
	struct wait_terms terms = {
		.reason = "io lookup", .object = lookup, .deadline = deadline, .cancellable = true};
	struct machine *m = lock_pool();
	int error = 0;

	if (lookup->done)
		wf_spin_unlock(&pool.lock);
	else
		error = wf_waitq_wait(&m, &lookup->waiters, &pool.lock, NULL, terms);
	wf_leave(m);
	return error ? error : lookup->error;
}

static int copy_answer(const struct addrinfo *answer, weft_address *results, int capacity)
{
	int count = 0;

	for (; answer && count < capacity; answer = answer->ai_next) {
		weft_address address = {.length = answer->ai_addrlen};
		bool repeated = false;

		memcpy(&address.storage, answer->ai_addr, address.length);
		for (int index = 0; index < count; index++)
			repeated |=
				!memcmp(&results[index].storage, answer->ai_addr, address.length);
		if (!repeated)
			results[count++] = address;
	}
	return count ? count : -ENXIO;
}

int wf_resolve(const char *text, int type, bool is_passive, weft_address *results, int capacity,
	       int64_t deadline)
{
	struct query query = {.type = type, .is_passive = is_passive};
	const char *problem;
	int result = wf_io_refusal();

	if (result || (result = wf_address_parse(text, &query, results, capacity, &problem)))
		return result;

	struct lookup *lookup = submit(&query);

	if (!lookup)
		return -ENOMEM;
	result = await_answer(lookup, deadline);
	if (!result)
		result = copy_answer(lookup->answer, results, capacity);
	let_go(lookup);
	return result;
}

int weft_resolve(const char *address, weft_address *results, int capacity, int64_t deadline)
{
	if (!results || capacity < 1)
		return -EINVAL;
	return wf_resolve(address, SOCK_STREAM, false, results, capacity, deadline);
}
