/*
 * Whether a thread that is about to sleep should first poll for a moment.
 *
 * A sleep costs the sleeper two context switches and its waker an interrupt to another CPU, which
 * is dear in a virtual machine. Polling for about as long as that takes saves both if the event
 * comes. Each failure doubles the number of sleeps that go without, so a quiet thread, or one that
 * shares its CPU with its waker, all but stops trying.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	LINGER_NS = 30000,
};

struct linger_record {
	uint8_t penalty;
	uint8_t skips_left;
};

static inline bool wf_linger_pays(struct linger_record *record)
{
	if (!record->skips_left)
		return true;
	record->skips_left--;
	return false;
}

static inline void wf_linger_note(struct linger_record *record, bool paid)
{
	record->penalty = paid ? record->penalty / 2 : (uint8_t)(2 * record->penalty + 1);
	record->skips_left = paid ? 0 : record->penalty / 2;
}
