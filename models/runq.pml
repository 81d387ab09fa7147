/*
 * A P's run queue: runtime/sched/runq.h and solo.[ch], with wf_ready(), wf_spill() and yield().
 *
 * The holder readies and takes tasks in any order while two thieves raid it, and it may go solo.
 * The ring has two slots and its indices wrap. Checked: each task is taken exactly once, and its
 * taker sees what was written to it before it was queued.
 *
 * Two small scenes check what others rely on. While tasks yield to each other, which wakes nobody,
 * a searcher never finds the queue empty. And a task that parks never misses a cancel.
 */
#define THREADS 1 /* thieves make no plain stores */
#define SLOTS 2

#define HEAD 0
#define TAIL 1
#define NEXT 2
#define CONTENTS 3 /* the latest task to have been written to */
#define TAKING 4
#define WAITING 5
#define SLOT(index) (6 + (index) % SLOTS)
#define WORDS (6 + SLOTS)

#include "memory.inc"

mtype = {
	check_for_room,        /* wf_runq_push() */
	release_of_the_tail,   /* wf_runq_push() */
	release_of_next,       /* wf_ready() */
	exchange_of_next,      /* wf_runq_take_next() */
	compare_by_the_holder, /* wf_runq_take() */
	compare_by_a_thief,    /* wf_runq_take_half() */
	recheck_of_the_count,  /* wf_runq_take_half() */
	barrier_of_a_thief,    /* wf_thief_arrive() */
	wait_for_the_take,     /* wf_thief_arrive() */
	release_after_taking,  /* wf_solo_take() */
	check_for_thieves,     /* wf_solo_take() */
	break_by_a_cancel,     /* wf_solos_break() */
	queuing_before_taking, /* yield() */
	acquire_of_next,       /* wf_runq_has_work() */
	acquire_of_the_head    /* wf_runq_length() */
}

#define FIRST_INDEX 254
#define DISTANCE(from, to) (((to) - (from)) & 255)

#define SOLO 1
#define THIEF 2

/* Only read-modify-writes change these. */
byte access;
bool cancelled;

byte tasks, solos_left; /* the scene */
byte woken;
byte readied, taken; /* a count; a bit for each task, which are numbered from 1 */

/* Sets done, unless the ring is full. */
inline wf_runq_push(g)
{
	if
	:: KEPT(check_for_room) && DISTANCE(LOAD(HEAD), LOAD(TAIL)) >= SLOTS -> done = false
	:: else ->
		store(SLOT(LOAD(TAIL)), g, RELAXED);
		if
		:: KEPT(release_of_the_tail) -> store(TAIL, (LOAD(TAIL) + 1) & 255, RELEASE)
		:: else -> store(TAIL, (LOAD(TAIL) + 1) & 255, RELAXED)
		fi;
		done = true
	fi
}

/* The rest serve the holder and thieves alike: READ is LOAD for one and memory for the others. */
#define READ(w) (is_holder -> LOAD(w) : memory[w])
#define FENCED (!is_holder || DRAINED)

/* Sets got, to 0 if there is none. */
inline wf_runq_take_next()
{
	got = READ(NEXT);
	if
	:: got ->
		d_step {
			FENCED ->
			if
			:: KEPT(exchange_of_next) -> got = memory[NEXT]
			:: else
			fi;
			memory[NEXT] = 0
		}
	:: else
	fi
}

inline wf_runq_take()
{
	wf_runq_take_next();
	head = LOAD(HEAD);
	do
	:: !got && head != LOAD(TAIL) ->
		d_step {
			DRAINED ->
			if
			:: KEPT(compare_by_the_holder) && memory[HEAD] != head ->
				head = memory[HEAD]
			:: else -> got = memory[SLOT(head)]; memory[HEAD] = (head + 1) & 255
			fi
		}
	:: else -> break
	od;
	head = 0
}

/* Half of two slots is one task. Sets got. */
inline wf_runq_take_half()
{
	do
	:: head = READ(HEAD);
		count = DISTANCE(head, READ(TAIL));
		if
		:: count == 0 -> got = 0; break
		:: KEPT(recheck_of_the_count) && count > SLOTS
		:: else ->
			assert(count - count / 2 <= SLOTS / 2);
			d_step { count = 0; got = READ(SLOT(head)) }
			atomic {
				FENCED ->
				if
				:: KEPT(compare_by_a_thief) && memory[HEAD] != head -> got = 0
				:: else -> memory[HEAD] = (head + 1) & 255; break
				fi
			}
		fi
	od;
	head = 0
}

inline wf_solo_begin()
{
	d_step { DRAINED && solos_left && !access -> solos_left--; access = SOLO }
}

inline wf_solo_end()
{
	d_step { DRAINED && access & SOLO -> access = access & ~SOLO }
}

inline wf_take_unshared()
{
	got = LOAD(NEXT);
	if
	:: got -> store(NEXT, 0, RELEASE)
	:: else ->
		head = LOAD(HEAD);
		if
		:: head != LOAD(TAIL) ->
			got = LOAD(SLOT(head));
			store(HEAD, (head + 1) & 255, RELEASE)
		:: else
		fi;
		head = 0
	fi
}

inline wf_solo_take()
{
	store(TAKING, true, RELAXED);
	if
	:: access == SOLO || access & SOLO && !KEPT(check_for_thieves) -> wf_take_unshared()
	:: else -> wf_runq_take()
	fi;
	store(TAKING, false, (KEPT(release_after_taking) -> RELEASE : RELAXED))
}

inline wf_thief_arrive()
{
	if
	:: d_step { !(access & SOLO) -> access = access + THIEF }
	:: d_step { access & SOLO -> access = access + THIEF }
		buffer[0].length == 0 || !KEPT(barrier_of_a_thief);
		!memory[TAKING] || !KEPT(wait_for_the_take);
		access = access & ~SOLO
	fi
}

inline wf_thief_depart()
{
	access = access - THIEF
}

inline keep()
{
	d_step {
		if
		:: got ->
			assert(!(taken & 1 << got) && READ(CONTENTS) >= got);
			taken = taken | 1 << got;
			got = 0
		:: else
		fi
	}
}

inline wf_ready(g)
{
	store(CONTENTS, g, RELAXED);
	if
	:: !LOAD(NEXT) ->
		if
		:: KEPT(release_of_next) -> store(NEXT, g, RELEASE)
		:: else -> store(NEXT, g, RELAXED)
		fi
	:: else ->
		wf_runq_push(g);
		if
		:: !done -> wf_runq_take_half(); keep(); wf_runq_push(g); assert(done)
		:: else
		fi;
		done = false
	fi
}

/* The scheduler takes with wf_runq_take(), and a task that stops with wf_solo_take(). */
proctype holder(bool in_a_task)
{
	byte me, head, count, got;
	bool is_holder = true, done;

	do
	:: d_step { readied < tasks -> readied++ }
		wf_ready(readied)
	:: wf_solo_begin()
	:: wf_solo_end()
	:: if
		:: in_a_task -> wf_solo_take()
		:: !in_a_task -> wf_runq_take()
		fi;
		if
		:: !got && readied == tasks -> break
		:: else -> keep()
		fi
	od
}

proctype thief()
{
	byte me, head, count, got;
	bool is_holder;

	wf_thief_arrive();
	wf_runq_take_half();
	if
	:: !got -> wf_runq_take_next()
	:: else
	fi;
	wf_thief_depart();
	keep()
}

proctype yielder()
{
	byte me, head, got, round;
	bool is_holder = true, done;

	for (round : 1 .. 3) {
		if
		:: KEPT(queuing_before_taking) -> wf_runq_push(1); wf_solo_take()
		:: else -> wf_solo_take(); wf_runq_push(1)
		fi
	}
}

/* wf_runq_has_work(). Without an acquire, the load after it may be made first. */
proctype searcher()
{
	byte next, head, tail;

	if
	:: !KEPT(acquire_of_next) ->
		head = memory[HEAD]; tail = memory[TAIL]; next = memory[NEXT]
	:: !KEPT(acquire_of_the_head) ->
		next = memory[NEXT]; tail = memory[TAIL]; head = memory[HEAD]
	:: next = memory[NEXT]; head = memory[HEAD]; tail = memory[TAIL]
	fi;
	assert(next || head != tail)
}

inline wf_wait_cancel()
{
	d_step { FENCED -> woken = woken + memory[WAITING]; memory[WAITING] = false }
}

/* wf_wait_begin() and wf_park() */
proctype parker()
{
	byte me, head, got;
	bool is_holder = true;

	if
	:: wf_solo_begin()
	:: true
	fi;
	store(WAITING, true, RELEASE);
	wf_solo_take();
	got || DRAINED;
	if
	:: cancelled -> wf_wait_cancel()
	:: else
	fi
}

/* cancel_members() */
proctype canceller()
{
	byte me;
	bool is_holder;

	cancelled = true;
	if
	:: KEPT(break_by_a_cancel) && access & SOLO -> wf_thief_arrive(); wf_thief_depart()
	:: else
	fi;
	wf_wait_cancel()
}

inline raid(count, solos)
{
	atomic {
		tasks = count;
		solos_left = solos;
		run holder(solos > 0);
		run thief();
		run thief()
	}
	timeout;
	assert(taken == (2 << tasks) - 2)
}

init {
	CHOOSE_SAFEGUARDS;
	memory[HEAD] = FIRST_INDEX;
	memory[TAIL] = FIRST_INDEX;
	if
	:: atomic {
			if
			:: access = SOLO
			:: true
			fi;
			memory[NEXT] = 1;
			run yielder();
			run searcher()
		}
	:: atomic {
			memory[NEXT] = 1;
			memory[CONTENTS] = 1;
			solos_left = 1;
			run parker();
			run canceller();
			run thief()
		}
		timeout;
		assert(woken == 1)
	:: raid(2, 2)
	:: raid(4, 0)
	fi
}
