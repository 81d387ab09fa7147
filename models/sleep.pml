/*
 * Sleeping and waking: runtime/sched/idle.[ch], with find_task(), wf_steal() and their readiers.
 *
 * One node has up to three Ps. A task may ready another, end, or compute for ever, and there is no
 * sysmon to make up for a lost wake-up. A plain thread sends tasks to the inbox, or a thread back
 * from a blocking call borrows an idle P. The scenes are at the end.
 *
 * Checked: when nothing more can happen, no task is queued while a P is idle; the counts in idlers
 * are true; and no P is granted twice.
 *
 * A queue is only its length here, and a thread's sleep only a wait for a flag: runq.pml and
 * gate.pml have the rest. Thread p stands for P p's watcher, and for the spare that replaces it.
 */
#define MOST_PROCS 3
#define OUTSIDER MOST_PROCS
#define THREADS (MOST_PROCS + 1)

#define LOCK 0
#define INBOX 1
#define TAIL(p) (2 + (p))
#define WORDS (2 + MOST_PROCS)

#include "memory.inc"

mtype = {
	fence_after_readying,       /* wf_solo_fence() */
	fence_after_sending,        /* wf_call_node() */
	recheck_of_the_inbox,       /* wake_for_leftovers() */
	recheck_after_going_idle,   /* wf_idle_settle() */
	recheck_after_searching,    /* wf_search_end() */
	call_for_what_is_left,      /* wf_search_end() */
	recheck_after_ending_a_nap, /* wf_idle_taken() */
	solo_counting_as_work,      /* has_loot() */
	end_of_a_nap                /* wake_time() */
}

#define NAPS_AFTER_A_SIGHTING 2

/* The scene: its Ps, and how often a task may yet be readied, a thief hold off and a P go solo. */
byte procs, readies_left, patience_left, solos_left;
bool tasks_end = true;

/* node.idlers, which is one word. Only read-modify-writes change it. */
byte idle_count, searching_count, napping_count;
/* Likewise. */
bool solo[MOST_PROCS];

/* Under the lock. */
bool idle[MOST_PROCS], napping[MOST_PROCS];
/* The P's owner. */
bool searching[MOST_PROCS], granted[MOST_PROCS];

#define ALL_ASLEEP (idle_count && !searching_count && !napping_count)
#define HAS_WORK(p) (LOAD(TAIL(p)) > 0)
#define HAS_LOOT(p) (HAS_WORK(p) || solo[p] && KEPT(solo_counting_as_work))

/*
 * A hold of the lock in which others can see only one access is one step, with this guard. The
 * unlock is a buffered store wherever there are stores for it to publish.
 */
#define LOCK_IS_FREE (DRAINED && !memory[LOCK])

inline change_inbox(change)
{
	memory[LOCK] = true;
	append(INBOX, memory[INBOX] + change, RELAXED);
	append(LOCK, false, RELEASE)
}

/* A tail, buffered or not, is counted from its head, which keeps the states finite. */
inline move_head(p)
{
	memory[TAIL(p)]--;
	for (entry : 0 .. DEPTH - 1) {
		buffer[p].value[entry] = buffer[p].value[entry] - (buffer[p].word[entry] == TAIL(p))
	}
	skip
}

inline take(p, to_search)
{
	idle[p] = false;
	searching[p] = to_search;
	idle_count--;
	searching_count = searching_count + searching[p];
	napping_count = napping_count - napping[p];
	napping[p] = false
}

inline put(p, naps)
{
	idle[p] = true;
	napping[p] = naps;
	idle_count++;
	searching_count = searching_count - searching[p];
	napping_count = napping_count + napping[p];
	searching[p] = false
}

inline wf_grant(p)
{
	d_step { DRAINED -> assert(!granted[p]); granted[p] = true; p = 0 }
}

inline choose_idle(p)
{
	if
	:: idle[0] -> p = 0
	:: idle[1] -> p = 1
	:: idle[2] -> p = 2
	fi
}

inline wf_wake_searcher()
{
	if
	:: LOCK_IS_FREE && (searching_count || !idle_count)
	:: d_step { LOCK_IS_FREE && !searching_count && idle_count -> memory[LOCK] = true }
		atomic { choose_idle(other); take(other, true); memory[LOCK] = false }
		wf_grant(other)
	fi
}

inline wf_solo_fence()
{
	solo[me] || DRAINED || !KEPT(fence_after_readying)
}

inline wf_call_for_help()
{
	if
	:: ALL_ASLEEP -> wf_wake_searcher()
	:: else
	fi
}

inline wf_call_node()
{
	DRAINED || !KEPT(fence_after_sending);
	if
	:: idle_count && !searching_count -> wf_wake_searcher()
	:: else
	fi
}

inline wake_for_leftovers()
{
	if
	:: KEPT(recheck_of_the_inbox) && LOAD(INBOX) -> wf_call_node()
	:: else ->
		if
		:: ALL_ASLEEP ->
			do
			:: other < procs && HAS_LOOT(other) ->
				other = 0;
				wf_call_for_help();
				break
			:: d_step { other < procs && !HAS_LOOT(other) -> other++ }
			:: d_step { other == procs -> other = 0 }
				break
			od
		:: else
		fi
	fi
}

inline wf_search_end(p)
{
	if
	:: d_step { searching[p] && DRAINED -> searching[p] = false; searching_count-- }
		if
		:: KEPT(recheck_after_searching) -> wake_for_leftovers()
		:: else
		fi
	:: !searching[p] && KEPT(call_for_what_is_left) && HAS_WORK(p) ->
		wf_solo_fence();
		wf_call_for_help()
	:: !searching[p] && !(KEPT(call_for_what_is_left) && HAS_WORK(p))
	fi
}

inline wf_queue(count)
{
	store(TAIL(me), LOAD(TAIL(me)) + count, RELEASE)
}

inline wf_ready()
{
	wf_queue(1);
	wf_solo_fence();
	wf_call_for_help()
}

#define LOOKING (searching[me] && other < procs)

/* Goes to `stole` if it stole. Otherwise it sets naps. */
inline wf_steal()
{
	if
	:: d_step { solo[me] && DRAINED -> solo[me] = false }
	:: !solo[me]
	fi;
	if
	:: !searching[me] && 1 + idle_count + searching_count < procs &&
	   2 * searching_count < procs - idle_count ->
		d_step { DRAINED -> searching[me] = true; searching_count++ }
	:: else
	fi;
	do
	:: d_step { LOOKING && !HAS_WORK(other) && !solo[other] -> other++ }
	:: d_step {
			LOOKING && (HAS_WORK(other) || solo[other]) && patience_left ->
			patience_left--;
			naps_left = NAPS_AFTER_A_SIGHTING;
			other++
		}
	:: d_step {
			/* wf_solo_break(), with its barrier */
			LOOKING && solo[other] && DRAINED && buffer[other].length == 0 ->
			solo[other] = false;
			naps_left = NAPS_AFTER_A_SIGHTING
		}
	:: d_step {
			LOOKING && HAS_WORK(other) && !solo[other] && DRAINED ->
			move_head(other);
			other = 0;
			naps_left = 0
		}
		goto stole
	:: !LOOKING -> break
	od;
	atomic { other = 0; naps = searching[me] && naps_left; naps_left = naps_left - naps }
}

/* Returns when the thread has the P again. */
inline wf_idle()
{
	if
	:: LOCK_IS_FREE && memory[INBOX]
	:: d_step { LOCK_IS_FREE && !memory[INBOX] -> put(me, naps) }
		if
		:: KEPT(recheck_after_going_idle) -> wake_for_leftovers()
		:: else
		fi;
end_asleep:	if
		:: d_step { granted[me] -> granted[me] = false }
		:: d_step { LOCK_IS_FREE && napping[me] && KEPT(end_of_a_nap) -> take(me, true) }
		fi
	fi;
	naps = false
}

#define SCHEDULING 0
#define IN_A_TASK 1
#define ASLEEP 2

proctype machine(byte me, start)
{
	byte other, naps_left, count;
	bool naps;

	if
	:: start == IN_A_TASK -> goto task
	:: start == ASLEEP -> goto end_asleep
	:: else
	fi;
schedule:
	if
	:: d_step { DRAINED && HAS_WORK(me) -> move_head(me) }
		wf_search_end(me);
		goto task
	:: !HAS_WORK(me)
	fi;
	if
	:: LOAD(INBOX) ->
		d_step {
			LOCK_IS_FREE ->
			count = (memory[INBOX] -> memory[INBOX] / procs + (procs > 1) : 0);
			change_inbox(-count)
		}
		wf_queue(count);
		count = 0;
		goto schedule
	:: else
	fi;
	wf_steal();
	wf_idle();
	goto schedule;
stole:	wf_queue(1);
	goto schedule;
task:	do
	:: d_step { readies_left -> readies_left-- }
		wf_ready()
	:: d_step { solos_left && DRAINED -> solos_left--; solo[me] = true }
	:: d_step {
			/* It ends, and wf_pick() goes straight to the next. */
			tasks_end && solo[me] && HAS_WORK(me) && buffer[me].length < DEPTH ->
			append(TAIL(me), LOAD(TAIL(me)) - 1, RELEASE)
		}
	:: d_step { tasks_end && !solo[me] && HAS_WORK(me) && DRAINED -> move_head(me) }
	:: tasks_end -> goto schedule
	:: break /* it computes for ever */
	od
}

/* wf_send_home() */
proctype plain_thread(byte tasks)
{
	byte me = OUTSIDER, other;

	do
	:: d_step { tasks && LOCK_IS_FREE -> tasks--; change_inbox(1) }
		wf_call_node()
	:: break
	od
}

/* wf_seek_proc() finds an idle P. The task then computes for ever, or blocks again: hand_off(). */
proctype borrower()
{
	byte me = OUTSIDER, p, other;
	bool napped;

end:	atomic { LOCK_IS_FREE && idle_count -> choose_idle(p); napped = napping[p]; take(p, false) }
	if
	:: KEPT(recheck_after_ending_a_nap) && napped -> wake_for_leftovers()
	:: else
	fi;
	if
	:: LOCK_IS_FREE && memory[INBOX] -> wf_grant(p)
	:: d_step { LOCK_IS_FREE && !memory[INBOX] -> put(p, false); p = 0; napped = false }
		wake_for_leftovers()
	:: true
	fi
}

#define SUM(of) (of[0] + of[1] + of[2])
#define QUEUED(p) memory[TAIL(p)]

init {
	CHOOSE_SAFEGUARDS;
	atomic {
		if
		:: /* A plain thread readies tasks as the last M goes to sleep. */
			procs = 1;
			run machine(0, SCHEDULING);
			run plain_thread(2)
		:: /* Tasks ready others, perhaps solo, as the other M searches, naps and sleeps. */
			procs = 2;
			readies_left = 2;
			patience_left = 1;
			solos_left = 1;
			run machine(0, IN_A_TASK);
			run machine(1, SCHEDULING)
		:: /* A plain thread readies tasks as two Ms search. */
			procs = 2;
			patience_left = 1;
			run machine(0, SCHEDULING);
			run machine(1, SCHEDULING);
			run plain_thread(2)
		:: /* A third P is asleep, and the one that naps may be borrowed. */
			procs = 3;
			readies_left = 1;
			patience_left = 1;
			tasks_end = false;
			put(2, false);
			run machine(0, IN_A_TASK);
			run machine(1, SCHEDULING);
			run machine(2, ASLEEP);
			run borrower()
		:: /* A task and a plain thread ready one each. */
			procs = 2;
			readies_left = 1;
			patience_left = 1;
			run machine(0, IN_A_TASK);
			run machine(1, SCHEDULING);
			run plain_thread(1)
		fi
	}
	timeout;
	assert(!memory[LOCK] && !searching_count);
	assert(idle_count == SUM(idle) && napping_count == SUM(napping) && !SUM(searching));
	assert(!idle_count || memory[INBOX] + QUEUED(0) + QUEUED(1) + QUEUED(2) == 0)
}
