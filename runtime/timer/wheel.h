/*
 * A hierarchical timing wheel: setting and clearing a timer cost the same however many there are.
 *
 * Level 0 has a slot for each tick of 16 us, and each level above covers 64 times as much. A timer
 * sits at the level of the highest digit in which its tick differs from the wheel's own, and moves
 * down as the wheel gets nearer. Ticks only sort: a timer fires by its exact time, never early.
 */
#pragma once

#include <weft/base.h>

#include "base/list.h"
#include "base/lock.h"

enum {
	WHEEL_SLOTS = 64,
	WHEEL_LEVELS = 9, /* enough for any positive int64_t */
};

struct timer {
	struct list_link link;
	int64_t when;
	_Atomic(struct wheel *) wheel; /* NULL unless set */
};

struct wheel_slot {
	struct list timers;
	int64_t earliest; /* no later than any of them */
};

struct wheel {
	/* No timer is due before this. Anyone may read it. */
	_Atomic int64_t next;
	struct spinlock lock;
	/* Under the lock. */
	uint32_t occupied_levels;
	uint64_t tick;
	uint64_t occupied[WHEEL_LEVELS];
	struct wheel_slot slots[WHEEL_LEVELS][WHEEL_SLOTS];
};

/* Prepares zeroed memory. */
void wf_wheel_init(struct wheel *wheel);

/* when is positive; recently is any time not in the future. */
void wf_timer_set(struct wheel *wheel, struct timer *timer, int64_t when, int64_t recently);

/* Any thread. Afterwards the timer is not set, and its firing, if any, is over. */
void wf_timer_clear(struct timer *timer);

/*
 * Fires the timers that are due, in order of their ticks and under the lock. It stops at the end of
 * a tick once it has fired enough. Any thread.
 */
void wf_wheel_expire(struct wheel *wheel, int64_t now, uint32_t enough,
		     void (*fire)(struct timer *, void *), void *arg);

/* Moves every timer to another wheel. Nobody sets or clears one meanwhile. */
void wf_wheel_bequeath(struct wheel *dead, struct wheel *heir);
