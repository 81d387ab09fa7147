/*
 * Taking a P from a running M: runtime/sched/gate.[ch], machine.c and handoff.c.
 *
 * One M goes in and out of the runtime, and may step aside there. sysmon tries twice to take the P
 * that it saw the M holding. Another M hands off a second P at some time. The kernel may or may not
 * offer membarrier().
 *
 * Checked: no two threads use a P at once; each user sees what the last one wrote; the M never asks
 * for a P twice; and it never sleeps for ever.
 */
#define THREADS 3
#define TASK 0
#define SYSMON 1
#define OTHER 2

#define WHERE 0
#define PROC 1 /* m->proc */
#define HOLDER(p) (2 + (p)) /* whether it is the M */
#define CONTENTS(p) (4 + (p)) /* stands for all that a P's owner writes without atomics */
#define WORDS 6

#include "memory.inc"

mtype = {
	membarrier,               /* wf_revoke_fence() */
	fence_without_membarrier, /* ATTEND_FENCE */
	recheck_of_where,         /* wf_revoke_finish() */
	recheck_of_the_holder,    /* wf_revoke_finish() */
	compare_in_the_swap,      /* wf_revoke_finish() */
	mark_of_being_queued,     /* ATTEND_QUEUED */
	clearing_of_revoking,     /* wf_attend() */
	release_on_leaving,       /* wf_leave() */
	recheck_by_the_futex      /* wf_machine_sleep() */
}

#define IN_RUNTIME 0
#define IN_TASK 1

#define NO_PROC 1
#define QUEUED 2
#define REVOKING 4
#define SLEEPING 16
#define FENCE 64

#define CALLS 3
#define ATTEMPTS 2
#define NONE 2

/* Only read-modify-writes change it, so it is never in a buffer. */
byte attention;
bool has_membarrier, in_futex;
/* Under the node's lock. */
bool idle[2], queued;
/* For the assertions alone. */
bool in_use[2], latest[2];

inline use(p)
{
	d_step { assert(!in_use[p] && LOAD(CONTENTS(p)) == latest[p]); in_use[p] = true }
	d_step {
		buffer[me].length < DEPTH ->
		latest[p] = !latest[p];
		append(CONTENTS(p), latest[p], RELAXED);
		in_use[p] = false
	}
}

inline wf_grant(p)
{
	store(PROC, p, RELAXED);
	store(HOLDER(p), true, RELEASE);
	d_step { DRAINED -> seen = attention; assert(seen & NO_PROC); attention = seen & FENCE }
	d_step { in_futex = in_futex && !(seen & SLEEPING); seen = 0 }
}

inline wf_machine_sleep()
{
	do
	:: d_step {
			DRAINED && attention & NO_PROC ->
			attention = attention | SLEEPING;
			seen = attention
		}
		d_step {
			if
			:: KEPT(recheck_by_the_futex) -> in_futex = attention == seen
			:: else -> in_futex = true
			fi;
			seen = 0
		}
		!in_futex
	:: !(attention & NO_PROC) -> break
	od;
	atomic { DRAINED -> attention = attention & ~SLEEPING }
}

inline wf_seek_proc()
{
	d_step {
		DRAINED ->
		assert(!queued && attention & NO_PROC);
		found = (idle[LOAD(PROC)] -> LOAD(PROC) : (idle[0] -> 0 : (idle[1] -> 1 : NONE)));
		if
		:: found == NONE -> queued = true
		:: else -> idle[found] = false
		fi
	}
	if
	:: found != NONE -> wf_grant(found)
	:: else
	fi;
	found = 0
}

inline wf_hand_off(p)
{
	use(p);
	if
	:: d_step { DRAINED && queued -> queued = false }
		wf_grant(p)
	:: d_step { DRAINED && !queued -> idle[p] = true }
	fi
}

inline wf_attend()
{
	d_step {
		DRAINED ->
		seen = attention;
		if
		:: KEPT(clearing_of_revoking) -> attention = attention & ~REVOKING
		:: else
		fi
	}
	if
	:: seen & NO_PROC ->
		if
		:: d_step { !(seen & QUEUED) -> seen = 0 }
			wf_seek_proc()
		:: d_step { seen & QUEUED -> seen = 0 }
		fi;
		wf_machine_sleep()
	:: else -> seen = 0
	fi
}

inline wf_enter()
{
	store(WHERE, IN_RUNTIME, RELAXED);
	if
	:: attention -> wf_attend()
	:: else
	fi
}

inline wf_leave()
{
	if
	:: KEPT(release_on_leaving) -> store(WHERE, IN_TASK, RELEASE)
	:: else -> store(WHERE, IN_TASK, RELAXED)
	fi
}

inline wf_step_aside(p)
{
	store(HOLDER(p), false, RELAXED);
	d_step { DRAINED -> attention = attention | NO_PROC }
	wf_seek_proc();
	wf_hand_off(p);
	wf_machine_sleep()
}

proctype task()
{
	byte me = TASK, call, p, seen, found;
	bool stepped_aside;

	for (call : 1 .. CALLS) {
		wf_enter();
		p = LOAD(PROC);
		assert(!idle[p]);
		use(p);
		if
		:: !stepped_aside -> stepped_aside = true; wf_step_aside(p)
		:: true
		fi;
		p = 0;
		wf_leave()
	}
}

/* Goes to `failed`, or else owns p. */
inline wf_revoke_finish(p)
{
	seen = attention;
	if
	:: (seen & (REVOKING | NO_PROC)) != REVOKING -> goto failed
	:: else
	fi;
	if
	:: KEPT(recheck_of_where) && LOAD(WHERE) == IN_RUNTIME -> goto failed
	:: else
	fi;
	if
	:: KEPT(recheck_of_the_holder) && !LOAD(HOLDER(p)) -> goto failed
	:: else
	fi;
	atomic {
		DRAINED ->
		if
		:: KEPT(compare_in_the_swap) && attention != seen -> goto failed
		:: else
		fi;
		attention = seen & FENCE | NO_PROC;
		seen = 0;
		if
		:: KEPT(mark_of_being_queued) && will_queue -> attention = attention | QUEUED
		:: else
		fi
	}
	store(HOLDER(p), false, RELAXED)
}

proctype sysmon()
{
	byte me = SYSMON, attempt, p, seen, found;
	bool will_queue;

	for (attempt : 1 .. ATTEMPTS) {
end:		if
		:: d_step { LOAD(HOLDER(0)) -> p = 0 }
		:: d_step { LOAD(HOLDER(1)) -> p = 1 }
		fi;
		d_step { DRAINED -> attention = attention | REVOKING }
		if
		:: KEPT(membarrier) && has_membarrier -> buffer[TASK].length == 0
		:: else
		fi;
		if
		:: will_queue = true
		:: true
		fi;
		wf_revoke_finish(p);
		if
		:: will_queue -> wf_seek_proc()
		:: else
		fi;
		wf_hand_off(p);
failed:		atomic { p = 0; seen = 0; will_queue = false }
	}
}

proctype other()
{
	byte me = OTHER, seen;

	wf_hand_off(1)
}

init {
	CHOOSE_SAFEGUARDS;
	atomic {
		if
		:: attention = (KEPT(fence_without_membarrier) -> FENCE : 0)
		:: has_membarrier = true
		fi;
		memory[WHERE] = IN_TASK;
		memory[HOLDER(0)] = true;
		run task();
		run sysmon();
		run other()
	}
}
