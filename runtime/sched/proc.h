/*
 * P, the right to run tasks; the node that it belongs to; and the runtime that holds them all.
 *
 *	DEAD <──> STOPPED <──> RUNNING <──> IDLE
 *
 * An IDLE P belongs to its node's idle list, and a STOPPED or DEAD one to whoever has the world
 * lock. A RUNNING P belongs to its holder or, between holders, to whoever is handing it off. It is
 * in the syscall state when its holder says so, which makes announcing a call a single store.
 *
 * Locks are taken in this order: world, an object's own, a group's before its children's, node,
 * spare Ms, task pool, stack pool, guards. A wheel's lock is a leaf.
 */
#pragma once

#include <signal.h>
#include <weft/runtime.h>

#include "runtime/io/poller.h"
#include "runtime/sched/machine.h"
#include "runtime/sched/solo.h"
#include "runtime/task/pool.h"

enum proc_state {
	PROC_DEAD,
	PROC_STOPPED,
	PROC_RUNNING,
	PROC_IDLE,
};

/* Each has one writer at a time, the P's holder. */
struct proc_counters {
	_Atomic uint64_t started;
	_Atomic uint64_t ended;
	_Atomic uint64_t local_steals;
	_Atomic uint64_t remote_steals;
};

/* How the P's holder is looking for work. */
struct search {
	bool active;         /* counted among its node's searchers */
	bool takes_overflow; /* it spilled there or has stolen, so it need not wait its turn */
	uint8_t naps_left;   /* while it finds nothing at all */
	int64_t nap_ns;      /* of its last nap, or 0 if it has worked or slept since */
	int64_t patience_ns;
	int64_t stole_at; /* 0 once that steal has been judged */
};

/* What thieves last saw of a P. They may overwrite each other. */
struct sighting {
	_Atomic uint64_t tick;
	_Atomic int64_t tick_at;
	_Atomic uint32_t caught_up;
	_Atomic int64_t behind_since;
};

/* What sysmon last saw of a P. */
struct observation {
	uint64_t tick;
	struct machine *holder;
	uint32_t calls;
	bool stuck;         /* it has begun no run since the look before, or a hog has it */
	int64_t call_since; /* when this count of calls was first seen */
	int64_t since;      /* when this run was first seen */
	int64_t cpu_at;
	int64_t cpu_ns;    /* the holder's CPU clock at that time, or 0 */
	int64_t ran_ns;    /* of this slice */
	bool stalled;      /* that clock has been all but standing still */
	int64_t signal_at; /* ran_ns when the signal was ordered, or 0 */
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): laid out by who writes what
struct proc {
	/* Written by the holder. */
	_Atomic uint64_t tick;      /* runs begun */
	_Atomic uint64_t chores_at; /* the tick at which chores are due; anyone may zero it */
	struct node *node;
	uint16_t route; /* node->index */
	uint32_t spent;
	int64_t now; /* as of the last chores */
	struct task_cache free_tasks;
	uint64_t last_id;
	uint64_t id_limit;
	struct proc_counters counters;
	struct stack_cache free_stacks;
	int64_t polled_at;
	uint64_t polled_done_tick; /* by when the last poll's tasks should have parked again */
	/* Indices in runq: no task before the first is overtaken; the woken lie between the others.
	 */
	uint32_t promised_until, woken_from, woken_until;
	_Atomic int64_t sluggish_until; /* sysmon has seen its queue wait on a long run */
	int64_t paced_at;               /* when it last judged whether to go solo */
	uint64_t paced_tick;
	_Atomic bool robbed; /* since then; set by thieves */
	int64_t gathered_at;
	struct search search;
	uint64_t granted_tick; /* the run of the last thread that had waited for a P */
	bool in_turn;          /* that was a long-running task, whose turn has yet to be closed */
	int64_t turn_ended_at;
	_Atomic uint64_t turn_tick; /* the run that is a long-running task's turn */
	_Atomic int64_t turn_began_at;
	_Atomic int64_t safe_from_urgent;
	_Atomic int64_t safe_from_ordinary;
	_Atomic(struct machine *) holder;
	_Atomic uint8_t state;

	/* Written by the holder, read by thieves. */
	alignas(CACHE_LINE) struct runq runq;
	alignas(CACHE_LINE) struct sighting sighting;
	alignas(CACHE_LINE) struct poller poller;

	/* Under the node's lock. */
	alignas(CACHE_LINE) struct list_link idle_link;
	struct machine *watcher; /* asleep on this P's timers and sockets */
	int64_t watch_deadline;
	int64_t nap_until; /* WEFT_FOREVER unless it naps */
	bool watch_polls;
	bool watcher_chosen; /* the P is on its way to the watcher */

	/* Fixed. */
	int index; /* in wf_rt.procs */
	int rank;  /* in node->procs */
	/* Written with the world stopped. */
	_Atomic int cache_id; /* -1 unless it is pinned to a CPU */
	uint32_t pin_id;      /* equal for equal masks; 0 for the mask that threads start with */
	struct cpu_mask mask;

	/* sysmon. */
	alignas(CACHE_LINE) struct observation seen;

	alignas(CACHE_LINE) struct wheel timers;
	alignas(CACHE_LINE) struct probe probe;
};

enum {
	SEAMS = 256,
};

/* Where one batch in a shared queue ends and the next begins. */
struct seam {
	struct task *before;
	uint64_t position; /* the tasks ever put up to there, less those taken from the back */
};

/* Tasks that any P may take. Written under the node's lock. */
struct shared_queue {
	_Atomic uint32_t length;
	_Atomic int64_t since; /* when it was last empty */
	struct task_list tasks;
	uint64_t end; /* the position of the back */
	/* A stack that forgets its oldest. A seam is void once the task before it has gone. */
	uint32_t seam_count, top_seam;
	struct seam seams[SEAMS];
};

/* Threads whose tasks need only a P. Written under the node's lock. */
struct thread_queue {
	_Atomic uint32_t length;
	_Atomic uint32_t roaming; /* those that another node may take */
	_Atomic int64_t since;    /* when the first was queued */
	struct list machines;
};

/* node.idlers counts three things, so that one load tells a waker all it needs. */
#define IDLE_ONE (UINT64_C(1) << 0)
#define SEARCHING_ONE (UINT64_C(1) << 16)
#define NAPPING_ONE (UINT64_C(1) << 32)
#define IDLERS(word, one) ((uint16_t)((word) / (one)))

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): laid out by who writes what
struct node {
	/* Fixed. */
	int index;
	int id;
	int memory_id;
	struct node **by_distance; /* every node, this one first */
	/* Written with the world stopped; heir also under the lock. */
	_Atomic int proc_count; /* the first so many of procs are alive */
	int made_count;
	_Atomic(struct node *) heir; /* the nearest node that has Ps, if only itself */

	alignas(CACHE_LINE) _Atomic uint64_t idlers;
	int64_t interrupted_at; /* sysmon: when it last ended a turn for urgent work */
	_Atomic bool has_hogs;  /* a long-running task holds one of its Ps */
	_Atomic uint8_t hunger; /* for a thread; see recall.h */

	alignas(CACHE_LINE) struct spinlock lock;
	struct list idle;
	struct shared_queue overflow;  /* what did not fit a P's ring */
	struct shared_queue inbox;     /* readied from outside the node's Ps */
	struct shared_queue pinned;    /* the same, but no other node may take them */
	struct thread_queue returning; /* back from a blocking call, or locked and readied */
	struct thread_queue preempted;

	/* Under the lock of the spare Ms. */
	alignas(CACHE_LINE) struct list spares;

	alignas(CACHE_LINE) struct task_pool tasks;
	struct stack_pool stacks[STACK_CLASSES];

	alignas(CACHE_LINE) struct proc *procs[WEFT_MAX_PROCS];
};

/* A node's live P of some rank, or NULL. */
static inline struct proc *wf_node_proc(const struct node *node, int rank)
{
	/* Sees the entries of procs; pairs with the store in set_count(). */
	return rank < atomic_load_explicit(&node->proc_count, memory_order_acquire)
		       ? node->procs[rank]
		       : NULL;
}

/* Declares p, and runs the next statement for each of a node's live Ps. */
// NOLINTBEGIN(bugprone-macro-parentheses)
#define FOR_EACH_PROC(p, node) \
	for (struct proc *p = wf_node_proc(node, 0); p; p = wf_node_proc(node, p->rank + 1))
// NOLINTEND(bugprone-macro-parentheses)

/* Bits of runtime.dozing: threads that sleep long, until a P is taken or does its chores. */
enum {
	DOZING_SYSMON = 1,
	DOZING_KEEPER = 2,
};

/* Ps never change node, so moves between nodes leave dead ones behind. */
#define MOST_PROCS_EVER (2 * WEFT_MAX_PROCS)

struct runtime {
	/* Seldom written. */
	_Atomic bool cancelled;
	_Atomic bool world_stopping;
	_Atomic bool short_of_threads;
	_Atomic uint8_t dozing;
	bool has_membarrier;
	_Atomic int live_procs;
	_Atomic int proc_count; /* of procs, dead ones included */
	int node_count;
	struct node **nodes;
	_Atomic(struct machine *) machines; /* every M there has been */
	weft_config config;                 /* with the defaults filled in, but for procs */
	pid_t starter;
	sigset_t signal_mask; /* of the threads that run tasks */

	/* Held to stop the world, to take a P from its holder, and by sysmon as it looks. */
	alignas(CACHE_LINE) struct sleeplock world_lock;
	_Atomic int solos; /* Ps that are solo */
	_Atomic uint64_t last_id;
	_Atomic uint64_t started_outside; /* tasks started by plain threads */
	_Atomic uint64_t preemptions;
	_Atomic uint64_t hand_offs; /* Ps that left a thread in a blocking call */
	_Atomic int threads;        /* Ms */

	alignas(CACHE_LINE) struct proc *procs[MOST_PROCS_EVER];
};

extern struct runtime wf_rt;

static inline int wf_proc_count(void)
{
	/* Sees the new entries of procs; pairs with the store in add_proc(). */
	return atomic_load_explicit(&wf_rt.proc_count, memory_order_acquire);
}

/* Makes the holder go through the scheduler at its next switch. Any thread. */
static inline void wf_call_chores(struct proc *p)
{
	POKE(p->chores_at, 0);
}

static inline void wf_proc_move(struct proc *p, enum proc_state from, enum proc_state to)
{
	WF_ASSERT(PEEK(p->state) == from);
	/* Hands a stopped P over; pairs with the load in ask_holders(). */
	atomic_store_explicit(&p->state, (uint8_t)to, memory_order_release);
}

/* The M that holds a P, if any, as another thread sees it. */
static inline struct machine *wf_holder(const struct proc *p)
{
	return atomic_load_explicit(&p->holder, memory_order_acquire);
}
