/*
 * G, a task.
 *
 *	FREE ──> HELD ──> RUNNABLE <──> RUNNING ──> FREE
 *	  └──────────────────^  ^         │ ^
 *	                        └─ WAITING <┘
 *
 * The state says who owns it: a free list; its group, which is at its limit; a run queue; an M; or
 * whoever claims its waiter. A task that is preempted or in a blocking call keeps its M and stays
 * RUNNING. The memory of a G is a G for as long as the runtime runs, so a stale pointer can be
 *read.
 */
#pragma once

#include <weft/task.h>

#include "base/report.h"
#include "runtime/stack/stack.h"
#include "runtime/timer/wheel.h"

enum task_state {
	TASK_FREE,
	TASK_HELD,
	TASK_RUNNABLE,
	TASK_RUNNING,
	TASK_WAITING,
};

/* Bits of waiter.state. */
enum {
	WAITER_CLAIMABLE = 1,
	WAITER_CANCELLABLE = 2,
	WAITER_THREAD = 4, /* it is a plain thread's, not part of a task */
	WAITER_WOKEN = 8,  /* plain threads only */
	WAITER_ASLEEP = 16,
};

struct waiter {
	_Atomic uint32_t state;
	int result;
};

/* Bits of task.flags: what its group adds to a cancellable wait. */
enum {
	TASK_UNLISTED = 1, /* a cancel of the group would not find it yet */
	TASK_HAS_DEADLINE = 2,
};

/* The route of a task that is locked to its thread, which matches no node. */
#define ROUTE_LOCKED UINT16_MAX

struct task {
	/* Whoever owns the task. */
	alignas(CACHE_LINE) struct waiter waiter;
	struct task *next;
	struct stack *stack; /* NULL until it first runs */
	weft_group *group;
	_Atomic uint8_t state;
	uint8_t flags;
	uint16_t route;            /* its node, or ROUTE_LOCKED */
	uint16_t shields;          /* depth of weft_shield_begin() */
	_Atomic uint16_t sections; /* depth of weft_preempt_disable() */
	weft_fn *fn;
	void *arg;
	int64_t stamp; /* 0 unless this wait for a P is being timed */

	uint64_t id;
	char *name;
	const void *origin; /* the code that started it */
	uint16_t node;      /* where it runs when readied */
	uint16_t home;      /* the node whose memory this is */
	uint8_t placement;
	uint8_t stack_class;
	struct timer timer;
};

_Static_assert(sizeof(struct task) == 2 * CACHE_LINE, "a parked task's budget counts on this");

HOT_INLINE void wf_task_move(struct task *g, enum task_state from, enum task_state to)
{
	WF_ASSERT(PEEK(g->state) == from);
	/* Lets a walk over all tasks see a new one whole; pairs with wf_task_each(). */
	atomic_store_explicit(&g->state, (uint8_t)to, memory_order_release);
}

/* A queue of tasks that one party owns. All zeroes is empty. */
struct task_list {
	struct task *first;
	struct task *last;
	uint32_t count;
};

HOT_INLINE void wf_task_list_push(struct task_list *list, struct task *g)
{
	g->next = NULL;
	*(list->first ? &list->last->next : &list->first) = g;
	list->last = g;
	list->count++;
}

HOT_INLINE struct task *wf_task_list_pop(struct task_list *list)
{
	struct task *g = list->first;

	if (g) {
		list->first = g->next;
		list->count--;
	}
	return g;
}

/* Moves all of from to the end of list. */
static inline void wf_task_list_join(struct task_list *list, struct task_list *from)
{
	if (!from->first)
		return;
	*(list->first ? &list->last->next : &list->first) = from->first;
	list->last = from->last;
	list->count += from->count;
	*from = (struct task_list){0};
}
