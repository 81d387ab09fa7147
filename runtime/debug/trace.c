#include "runtime/debug/trace.h"

#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "runtime/debug/observe.h"
#include "runtime/debug/peek.h"
#include "runtime/debug/sanitize.h"

enum {
	RINGS = 8,
	RING_SLOTS = 1 << 15,
};

struct slot {
	_Atomic uint64_t number; /* of the last event that it held, counting from 1 */
	struct event event;
};

struct ring_of_events {
	alignas(CACHE_LINE) _Atomic uint64_t tail;
	_Atomic uint64_t dropped;
	alignas(CACHE_LINE) _Atomic uint64_t head;
	alignas(CACHE_LINE) struct slot slots[RING_SLOTS];
};

static struct ring_of_events *rings;

bool wf_trace_start(void)
{
	void *memory = mmap(NULL, RINGS * sizeof *rings, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	rings = memory == MAP_FAILED ? NULL : memory;
	return rings != NULL;
}

void wf_trace_stop(void)
{
	if (rings)
		munmap(rings, RINGS * sizeof *rings);
	rings = NULL;
}

static void record(const struct event *event)
{
	struct ring_of_events *ring = &rings[(event->proc + 1) % RINGS];
	uint64_t tail;

	do {
		/* Sees that the slot has been read; pairs with the store in drain_ring(). */
		uint64_t head = atomic_load_explicit(&ring->head, memory_order_acquire);

		tail = PEEK(ring->tail);
		if (tail - head >= RING_SLOTS) {
			atomic_fetch_add_explicit(&ring->dropped, 1, memory_order_relaxed);
			return;
		}
	} while (!atomic_compare_exchange_weak(&ring->tail, &tail, tail + 1));

	struct slot *slot = &ring->slots[tail % RING_SLOTS];

	slot->event = *event;
	/* Publishes the event; pairs with the load in drain_ring(). */
	atomic_store_explicit(&slot->number, tail + 1, memory_order_release);
}

static void drain_ring(struct ring_of_events *ring, void (*take)(const struct event *event))
{
	for (uint64_t head = PEEK(ring->head), end = PEEK(ring->tail); head < end; head++) {
		struct slot *slot = &ring->slots[head % RING_SLOTS];

		if (atomic_load_explicit(&slot->number, memory_order_acquire) != head + 1)
			return;
		take(&slot->event);
		atomic_store_explicit(&ring->head, head + 1, memory_order_release);
	}
}

uint64_t wf_trace_drain(void (*take)(const struct event *event))
{
	uint64_t dropped = 0;

	for (int i = 0; i < RINGS; i++) {
		drain_ring(&rings[i], take);
		dropped += atomic_exchange(&rings[i].dropped, 0);
	}
	return dropped;
}

static void end_run(struct proc *p, const char *why, struct absence *absence, int64_t now)
{
	struct run *run = &p->probe.run;

	run->ended_at = now;
	run->ended_for = why ? why : "end";
	record(&(struct event){.is_run = true, .proc = p->index, .run = *run});
	run->task = 0;
	POKE(absence->why, why);
	POKE(absence->since, why ? now : 0);
}

static void copy_name(struct run *run, const struct task *g)
{
	wf_sanitize_hide(true);

	size_t length = g->name ? strnlen(g->name, sizeof run->name - 1) : 0;

	memcpy(run->name, g->name ? g->name : "", length);
	run->name[length] = '\0';
	wf_sanitize_hide(false);
}

/* A task that has ended may already be another. One that has not cannot run until it is off. */
GLIMPSES static void end_own_run(struct machine *m, int64_t now)
{
	struct probe *probe = &m->proc->probe;
	const char *why = NULL;

	if (!probe->run.task)
		return;
	if (GLIMPSE(m->task->stack) == probe->stack) {
		why = probe->run.ended_for ? probe->run.ended_for : probe->stack->wait_reason;
		copy_name(&probe->run, m->task);
	}
	end_run(m->proc, why, &probe->stack->absence, now);
}

void wf_trace_switch(struct machine *m)
{
	end_own_run(m, wf_now());
}

void wf_trace_parting(struct proc *p, const char *why)
{
	struct probe *probe = &p->probe;

	if (!probe->run.task)
		return;
	if (!why)
		why = probe->machine == wf_self() && probe->stack->thread
			      ? probe->stack->wait_reason
			      : "world stopped";
	end_run(p, why, &probe->machine->absence, wf_now());
}

static void begin_run(struct proc *p, struct machine *m, const struct task *g,
		      const struct absence *absence, int64_t ready_at, int64_t now)
{
	p->probe.machine = m;
	p->probe.stack = g->stack;
	p->probe.run = (struct run){.task = g->id,
				    .fn = g->fn,
				    .left_at = PEEK(absence->since),
				    .left_for = PEEK(absence->why),
				    .ready_at = ready_at,
				    .began_at = now};
}

void wf_trace_run(struct machine *m, struct task *g, int64_t ready_at, int64_t now)
{
	end_own_run(m, now);
	begin_run(m->proc, m, g, &g->stack->absence, ready_at, now);
	copy_name(&m->proc->probe.run, g);
}

/* The task may be running as it is, without a P. */
void wf_trace_resume(struct proc *p, struct machine *m, int64_t ready_at, int64_t now)
{
	const struct task *g = wf_task_of(m);

	begin_run(p, m, g, &m->absence, ready_at, now);
	p->probe.run.queued_at = m->queued_at;
	wf_peek_name(g, p->probe.run.name, sizeof p->probe.run.name);
}

/* What ended g's wait, unless the task on m did. */
static const char *source_of(const struct machine *m, const struct task *g)
{
	int result = g->stack ? g->waiter.result : 0;

	if (result == -ETIMEDOUT)
		return "timer";
	if (g->stack && result != -ECANCELED && result != -EBADF &&
	    !strncmp(g->stack->wait_reason, "io ", strlen("io ")))
		return "I/O";
	return m && m->task && wf_holder(m->proc) == m ? NULL : "plain thread";
}

void wf_trace_ready(const struct machine *m, const struct task *g, int64_t now)
{
	/* A task also readies itself as it parks, if it finds that it has been cancelled. */
	if (m && m->task == g && g->stack) {
		m->proc->probe.run.ended_for = "yield";
		return;
	}

	const char *source = source_of(m, g);
	struct wake wake = {.task = g->id,
			    .at = now,
			    .waker = source ? 0 : m->proc->probe.run.task,
			    .source = source,
			    .verb = g->stack ? "wake" : "start"};

	record(&(struct event){.proc = source ? -1 : m->proc->index, .wake = wake});
}
