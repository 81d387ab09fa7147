/* Running a function beside a test, in a task or on a plain thread. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "tests/support/support.h"

#define MS WEFT_MILLISECOND
#define HOUR (3600 * WEFT_SECOND)

/* One P and no preemption: tasks take turns only where the test says, so order can be checked. */
#define IN_TURN .procs = 1, .flags = WEFT_NO_SYSMON

struct actor {
	weft_fn *fn;
	void *arg;
	weft_group *group; /* NULL on a plain thread */
	pthread_t thread;
	int result;
	atomic_bool done;
};

static inline int act(void *arg)
{
	struct actor *actor = arg;

	actor->result = actor->fn(actor->arg);
	actor->done = true;
	return 0;
}

static inline void *act_on_thread(void *actor)
{
	act(actor);
	return NULL;
}

static inline void start(struct actor *actor, bool plain, weft_fn *fn, void *arg)
{
	*actor = (struct actor){.fn = fn, .arg = arg};
	if (plain) {
		CHECK_EQ(pthread_create(&actor->thread, NULL, act_on_thread, actor), 0);
	} else {
		CHECK((actor->group = weft_group_new(0)));
		CHECK_EQ(weft_group_go(actor->group, act, actor), 0);
	}
}

/* Awaits the actor and returns its result. */
static inline int finish(struct actor *actor)
{
	if (actor->group) {
		CHECK_EQ(weft_group_wait(actor->group, NULL, WEFT_FOREVER), 0);
		weft_group_free(actor->group);
	} else {
		weft_syscall_enter();
		CHECK_EQ(pthread_join(actor->thread, NULL), 0);
		weft_syscall_exit();
	}
	return actor->result;
}

/* Under IN_TURN, lets the other tasks run until they park. */
static inline void settle(void)
{
	for (int turn = 0; turn < 8; turn++)
		weft_yield();
}

/* Under IN_TURN, starts a task and checks that it parks. */
static inline void start_parked(struct actor *actor, weft_fn *fn, void *arg)
{
	start(actor, false, fn, arg);
	settle();
	CHECK(!actor->done);
}

static inline int send_one(void *chan)
{
	return weft_chan_send(chan, &(int){1}, WEFT_FOREVER);
}

/* Returns the int that it receives, or the failure. */
static inline int receive_one(void *chan)
{
	int value = 0;
	int result = weft_chan_recv(chan, &value, WEFT_FOREVER);

	return result ? result : value;
}

static inline int sleep_for_an_hour(void *unused)
{
	(void)unused;
	return weft_sleep(HOUR);
}
