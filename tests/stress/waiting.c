/* Steps that park, and check that nothing is lost, doubled or early. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/stress/stress.h"

enum {
	CHANNELS = 3,
	LONGEST_MESSAGE = 16384,
};

static weft_chan *channels[CHANNELS];
static _Atomic uint64_t in_flight; /* the sum of what was sent, less what was received */
static weft_mutex mutex = WEFT_MUTEX_INIT;
static struct actor *volatile mutex_holder;
static char echo_address[WEFT_ADDRESS_MAX];

static int64_t soon(struct actor *actor)
{
	return weft_after(up_to(actor, WEFT_MILLISECOND));
}

void step_yield(struct actor *actor)
{
	for (int64_t left = up_to(actor, 100); left; left--, actor->pulse++)
		weft_yield();
}

void step_sleep(struct actor *actor)
{
	int64_t when = soon(actor);

	CHECK_EQ(weft_sleep_until(when), 0);
	actor->pulse++;
	CHECK_OP(weft_now(), >=, when);
}

void step_mutex(struct actor *actor)
{
	if (weft_mutex_lock_until(&mutex, below(actor, 2) ? soon(actor) : WEFT_FOREVER))
		return;
	CHECK(!mutex_holder);
	mutex_holder = actor;
	if (below(actor, 2))
		weft_yield();
	compute_for(actor, up_to(actor, 300 * WEFT_MICROSECOND));
	CHECK(mutex_holder == actor);
	mutex_holder = NULL;
	weft_mutex_unlock(&mutex);
}

void step_channel(struct actor *actor)
{
	uint64_t out = next_random(&actor->random), in;
	weft_case cases[] = {weft_case_send(channels[below(actor, CHANNELS)], &out),
			     weft_case_recv(channels[below(actor, CHANNELS)], &in)};
	int64_t deadline = soon(actor);
	int chosen = weft_select(cases, 2, deadline);

	actor->pulse++;
	if (chosen < 0)
		CHECK(chosen == -ETIMEDOUT && weft_now() >= deadline);
	else
		in_flight += chosen ? -in : out;
}

static int return_each(void *chan)
{
	for (uint64_t ball; !weft_chan_recv(chan, &ball, WEFT_FOREVER);)
		CHECK_EQ(weft_chan_send(chan, &(uint64_t){ball + 1}, WEFT_FOREVER), 0);
	return 0;
}

/* No deadline here can hide a lost wake-up. */
void step_ping_pong(struct actor *actor)
{
	weft_chan *chan = weft_chan_new(sizeof(uint64_t), 0);
	weft_group *group = weft_group_new(0);

	CHECK_EQ(weft_group_go(group, return_each, chan), 0);
	for (uint64_t ball = (uint64_t)up_to(actor, 100), back; ball; ball--, actor->pulse++) {
		CHECK_EQ(weft_chan_send(chan, &ball, WEFT_FOREVER), 0);
		CHECK_EQ(weft_chan_recv(chan, &back, WEFT_FOREVER), 0);
		CHECK_EQ(back, ball + 1);
	}
	weft_group_free(group);
	weft_chan_free(chan);
}

struct family {
	_Atomic uint64_t seed;
	_Atomic int alive;
};

static int await_cancel(void *arg);

static void start_member(weft_group *group, struct family *family, size_t stack_size)
{
	weft_task_options options = {
		.size = sizeof options, .group = group, .stack_size = stack_size};

	family->alive++;
	CHECK_EQ(weft_go_with(&options, await_cancel, family), 0);
}

static int await_cancel(void *arg)
{
	struct family *family = arg;
	struct actor dice = {.random = family->seed++};
	int64_t way = below(&dice, 8);
	int pair[2];

	if (way == 0) {
		weft_group *group = weft_group_new(0);

		start_member(group, family, 0);
		start_member(group, family, 128 << 10);
		CHECK_EQ(weft_sleep(WEFT_FOREVER), -ECANCELED);
		weft_group_free(group);
	} else if (way == 1 && !weft_socketpair(SOCK_STREAM, pair)) {
		CHECK_EQ(weft_read(pair[0], &way, 1, WEFT_FOREVER), -ECANCELED);
		CHECK(!weft_close(pair[0]) && !weft_close(pair[1]));
	} else if (way == 2) {
		while (!weft_sleep(up_to(&dice, WEFT_MILLISECOND)))
			;
	} else if (way == 3) {
		CHECK_EQ(weft_sleep(WEFT_FOREVER), -ECANCELED);
	}
	family->alive--;
	return 0;
}

void step_group(struct actor *actor)
{
	struct family family = {.seed = next_random(&actor->random)};
	weft_group *group = weft_group_new(0);

	/* Now and then, more than a run queue holds. */
	for (int64_t left = up_to(actor, below(actor, 8) ? 16 : 600); left; left--)
		start_member(group, &family, 0);
	if (below(actor, 2))
		step_sleep(actor);
	weft_group_cancel(group);
	CHECK_EQ(weft_group_wait(group, NULL, WEFT_FOREVER), 0);
	CHECK_EQ(family.alive, 0);
	weft_group_free(group);
}

static int echo(void *arg)
{
	int fd = (int)(intptr_t)arg;
	char bytes[4096];

	for (ssize_t length; (length = weft_read(fd, bytes, sizeof bytes, WEFT_FOREVER)) > 0;)
		if (weft_write(fd, bytes, (size_t)length, NULL, WEFT_FOREVER))
			break;
	CHECK_EQ(weft_close(fd), 0);
	return 0;
}

static int accept_all(void *arg)
{
	int listener = (int)(intptr_t)arg, fd;

	while ((fd = weft_accept(listener, WEFT_FOREVER)) >= 0)
		CHECK_EQ(weft_go(echo, (void *)(intptr_t)fd), 0);
	CHECK_EQ(fd, -ECANCELED);
	CHECK_EQ(weft_close(listener), 0);
	return 0;
}

/* The end of the runtime cancels it. */
void start_echo_server(void)
{
	int listener = weft_listen("127.0.0.1:0");
	weft_address address;

	CHECK_EQ(weft_local_address(listener, &address), 0);
	CHECK(weft_address_format(&address, echo_address, sizeof echo_address));
	CHECK_EQ(weft_go(accept_all, (void *)(intptr_t)listener), 0);
}

void step_socket(struct actor *actor)
{
	uint64_t out[LONGEST_MESSAGE / sizeof(uint64_t)];
	char in[LONGEST_MESSAGE];
	size_t size = (size_t)up_to(actor, LONGEST_MESSAGE);

	if (actor->socket < 0)
		actor->socket = weft_dial(echo_address, WEFT_FOREVER);
	CHECK_OP(actor->socket, >=, 0);
	for (size_t i = 0; i * sizeof *out < size; i++)
		out[i] = next_random(&actor->random);
	CHECK_EQ(weft_write(actor->socket, out, size, NULL, WEFT_FOREVER), 0);
	for (size_t have = 0; have < size; actor->pulse++) {
		ssize_t got = weft_read(actor->socket, in + have, size - have,
					below(actor, 2) ? soon(actor) : WEFT_FOREVER);

		if (got == -ETIMEDOUT)
			continue;
		CHECK_OP(got, >, 0);
		have += (size_t)got;
	}
	CHECK(!memcmp(in, out, size));
	if (!below(actor, 200)) {
		CHECK_EQ(weft_close(actor->socket), 0);
		actor->socket = -1;
	}
}

static int end_locked(void *unused)
{
	(void)unused;
	weft_thread_lock();
	return weft_sleep(1000);
}

void step_locked(struct actor *actor)
{
	static void (*const inner[])(struct actor *) = {
		step_yield, step_sleep,  step_mutex,     step_channel,     step_ping_pong,
		step_group, step_socket, step_announced, step_unannounced, step_compute,
	};

	weft_thread_lock();

	pid_t thread = gettid();

	inner[below(actor, sizeof inner / sizeof *inner)](actor);
	CHECK_EQ(gettid(), thread);
	weft_thread_unlock();
	if (!below(actor, 8))
		CHECK_EQ(weft_go(end_locked, NULL), 0);
}

void waiting_begin(void)
{
	for (size_t i = 0; i < CHANNELS; i++)
		CHECK((channels[i] = weft_chan_new(sizeof(uint64_t), i * i)));
}

void waiting_end(void)
{
	for (size_t i = 0; i < CHANNELS; i++) {
		for (uint64_t left; !weft_chan_recv(channels[i], &left, 0);)
			in_flight -= left;
		weft_chan_free(channels[i]);
	}
	CHECK_EQ(in_flight, 0);
}
