/*
 * Memory with store buffers, for a model that defines THREADS and WORDS.
 *
 * A store waits in its thread's buffer, where only that thread's loads see it, and reaches memory
 * at any later time. So a load can pass an earlier store, as on x86-64. A relaxed store can also
 * pass earlier stores to other words, as on AArch64. A fence waits for the buffer to empty, and so
 * does a read-modify-write. Loads keep their order, unless a model itself swaps two.
 *
 * Each process that uses this has a variable `me`, its thread's number.
 */

/* The model lists its safeguards as an mtype. scripts/test-models removes each in turn. */
mtype removed;
#define KEPT(safeguard) (removed != safeguard)
#define CHOOSE_SAFEGUARDS c_code { now.removed = getenv("WITHOUT") ? atoi(getenv("WITHOUT")) : 0; }

#define RELAXED 0
#define RELEASE 1
#define DEPTH 3

typedef Buffer {
	byte length;
	byte word[DEPTH];
	byte value[DEPTH];
	byte order[DEPTH]
}

byte memory[WORDS];
Buffer buffer[THREADS];
hidden byte entry;

#define HOLDS(i, w) (buffer[me].length > i && buffer[me].word[i] == (w))
#define LOAD(w)					\
	(HOLDS(2, w) -> buffer[me].value[2] :	\
	(HOLDS(1, w) -> buffer[me].value[1] :	\
	(HOLDS(0, w) -> buffer[me].value[0] : memory[w])))

/* As a statement, a full fence. As the guard of a d_step, it makes that a read-modify-write. */
#define DRAINED (buffer[me].length == 0)

/* For use inside a d_step that has made sure of the room. */
#define append(w, v, o)					\
	buffer[me].value[buffer[me].length] = v;	\
	buffer[me].word[buffer[me].length] = w;		\
	buffer[me].order[buffer[me].length] = o;	\
	buffer[me].length++

#define store(w, v, o) d_step { buffer[me].length < DEPTH -> append(w, v, o) }

inline commit(i)
{
	memory[buffer[me].word[i]] = buffer[me].value[i];
	buffer[me].length--;
	for (entry : i .. DEPTH - 2) {
		buffer[me].word[entry] = buffer[me].word[entry + 1];
		buffer[me].value[entry] = buffer[me].value[entry + 1];
		buffer[me].order[entry] = buffer[me].order[entry + 1]
	}
	buffer[me].word[DEPTH - 1] = 0;
	buffer[me].value[DEPTH - 1] = 0;
	buffer[me].order[DEPTH - 1] = 0
}

#define MAY_PASS(i, earlier) \
	(buffer[me].order[i] == RELAXED && buffer[me].word[i] != buffer[me].word[earlier])

/* These are the first processes, so their numbers are those of the threads. */
active [THREADS] proctype drain()
{
	byte me = _pid;

end:	do
	:: d_step { buffer[me].length > 0 -> commit(0) }
	:: d_step { buffer[me].length > 1 && MAY_PASS(1, 0) -> commit(1) }
	:: d_step { buffer[me].length > 2 && MAY_PASS(2, 0) && MAY_PASS(2, 1) -> commit(2) }
	od
}
