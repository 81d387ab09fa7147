/* The timer wheel alone, against an array of deadlines. */
#include "runtime/timer/wheel.h"

#include "tests/support/support.h"

enum {
	TIMERS = 64,
};

static struct wheel wheels[2];
static struct timer timers[TIMERS];
/* The model: each timer's deadline, or 0, and its wheel. */
static int64_t due[TIMERS];
static int on_wheel[TIMERS];
static int64_t now;
static uint64_t random_state;

/* Every magnitude below 2^bits is equally likely. */
static int64_t span(unsigned bits)
{
	unsigned shift = 64 - bits + (unsigned)(next_random(&random_state) % bits);

	return (int64_t)(next_random(&random_state) >> shift);
}

static void fire(struct timer *timer, void *wheel)
{
	ptrdiff_t i = timer - timers;

	CHECK(due[i] && due[i] <= now && wheel == &wheels[on_wheel[i]]);
	due[i] = 0;
}

static void expire(int which)
{
	wf_wheel_expire(&wheels[which], now, UINT32_MAX, fire, &wheels[which]);
	for (int i = 0; i < TIMERS; i++)
		CHECK(!due[i] || on_wheel[i] != which || due[i] > now);
	/* Or whoever sleeps until then would spin. */
	CHECK_OP(wheels[which].next, >, now);
}

static void set(int i, int which, unsigned bits)
{
	int64_t when = next_random(&random_state) % 8 ? now + span(bits) : now - span(20);
	int64_t recently = now - span(30);

	due[i] = GREATER(when, 1);
	on_wheel[i] = which;
	wf_timer_set(&wheels[which], &timers[i], due[i], GREATER(recently, 0));
}

static void check_next(int which)
{
	int64_t earliest = WEFT_FOREVER;

	for (int i = 0; i < TIMERS; i++) {
		CHECK_EQ(timers[i].wheel != NULL, due[i] != 0);
		if (due[i] && on_wheel[i] == which)
			earliest = LESSER(earliest, due[i]);
	}
	CHECK_OP(wheels[which].next, <=, earliest);
	CHECK_EQ(wheels[which].next == WEFT_FOREVER, earliest == WEFT_FOREVER);
}

static void take_random_step(unsigned bits)
{
	uint64_t draw = next_random(&random_state);
	int i = (int)(draw % TIMERS), which = (int)(draw >> 8 & 1), action = (int)(draw >> 16 & 63);

	if (action < 40) {
		wf_timer_clear(&timers[i]);
		due[i] = 0;
		if (action < 30)
			set(i, which, bits);
	} else if (action < 63) {
		now += span(LESSER(bits, 46));
		expire(which);
	} else {
		wf_wheel_bequeath(&wheels[which], &wheels[!which]);
		for (i = 0; i < TIMERS; i++)
			on_wheel[i] = !which;
	}
	check_next(0);
	check_next(1);
}

/* As an idle P does. It may wake for nothing once a level, and once for each cleared timer. */
static void sleep_through(int which)
{
	for (int wakes = 0; wheels[which].next != WEFT_FOREVER; wakes++) {
		CHECK_OP(wakes, <, TIMERS * (WHEEL_LEVELS + 1));
		now = GREATER(now, wheels[which].next);
		expire(which);
		check_next(which);
	}
}

Test(wheel, fires_each_timer_once_and_exactly_when_due)
{
	random_state = test_seed();
	wf_wheel_init(&wheels[0]);
	wf_wheel_init(&wheels[1]);
	for (unsigned bits = 10; bits <= 62; bits += 2) {
		now = 1 + span(56);
		for (int step = 0; step < rounds(8000); step++)
			take_random_step(bits);
		sleep_through(0);
		sleep_through(1);
	}
}
