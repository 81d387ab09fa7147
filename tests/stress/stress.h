/*
 * The stress program runs one runtime after another. Each *round* draws its settings, a number of
 * actors and a subset of the steps, which the actors then take at random. Rounds with few actors
 * and few steps matter as much as busy ones: there, nothing else covers up a lost wake-up.
 */
#pragma once

#include <stdatomic.h>

#include "tests/support/support.h"

enum {
	MOST_TASKS = 48,
	MOST_ACTORS = MOST_TASKS + 3,
	MOST_PROCS = 8,
};

struct actor {
	uint64_t random;
	bool is_task;
	int socket;                  /* to the echo server, or -1 */
	_Atomic(const char *) doing; /* NULL unless it is in a step */
	_Atomic uint64_t steps;
	_Atomic uint64_t task_id;    /* 0 unless it is a task that has started and not ended */
	_Atomic(const char *) frame; /* lies in the live part of its stack */
	_Atomic uint64_t pulse;      /* advances whenever it computes */
	_Atomic bool in_section;
};

extern struct actor actors[MOST_ACTORS];
/* A stop of the world may interrupt an unannounced call, so these excuse an EINTR. */
extern _Atomic uint64_t stops_begun, stops_ended;

static inline int64_t below(struct actor *actor, int64_t limit)
{
	return (int64_t)(next_random(&actor->random) % (uint64_t)limit);
}

/* Up to a limit, with small values as well covered as large ones. */
static inline int64_t up_to(struct actor *actor, int64_t limit)
{
	int64_t value = below(actor, limit);

	return 1 + (value >> below(actor, 10));
}

/* foreign.c: what code that has never heard of weft does. */
void foreign_begin(void);
void foreign_end(void);
void compute_for(struct actor *actor, int64_t ns);
void step_compute(struct actor *actor);
void step_malloc(struct actor *actor);
void step_stdio(struct actor *actor);
void step_pthread_lock(struct actor *actor);
void step_announced(struct actor *actor);
void step_unannounced(struct actor *actor);

/* waiting.c: weft's own waits. */
void waiting_begin(void);
void waiting_end(void);
void start_echo_server(void);
void step_yield(struct actor *actor);
void step_sleep(struct actor *actor);
void step_mutex(struct actor *actor);
void step_channel(struct actor *actor);
void step_ping_pong(struct actor *actor);
void step_group(struct actor *actor);
void step_socket(struct actor *actor);
void step_locked(struct actor *actor);

/* world.c: stopping everybody. */
void step_section(struct actor *actor);
void step_stop_world(struct actor *actor);
void step_set_procs(struct actor *actor);
