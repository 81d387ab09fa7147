/*
 * An open loop is one timetable that all workers share. Ticket n falls due n intervals after the
 * warm-up, whose own tickets are negative. A free worker takes the next ticket and sleeps until it
 * is due. So a slow worker holds up no operation while another is free, and when all are slow the
 * backlog is just the distance from the next ticket to the clock: it takes no memory.
 *
 * A closed loop uses tickets only to count up to a limit, and otherwise shares nothing.
 */
#include "runtime/measure/pace.h"

/* How long after the end an open loop may still begin what was due before it. */
#define GRACE_NS (100 * WEFT_MILLISECOND)

/* Beyond any run, and small enough to add to a time or a ticket. */
#define FAR 2e18

static int64_t round_up(double value)
{
	int64_t whole = (int64_t)CLAMP(value, -FAR, FAR);

	return whole + ((double)whole < value);
}

int64_t wf_pace_due(const struct pace *pace, int64_t ticket)
{
	return pace->begin + round_up((double)ticket * pace->interval);
}

int64_t wf_pace_first_after(const struct pace *pace, int64_t time)
{
	return LESSER(round_up(((double)(time - pace->begin) + 0.5) / pace->interval),
		      pace->tickets);
}

void wf_pace_init(struct pace *pace, const weft_measure_options *options, int64_t now)
{
	pace->begin = now + LESSER(options->warmup, (int64_t)FAR);
	pace->end = pace->give_up = wf_time_add(pace->begin, options->duration);
	pace->tickets = options->limit ? (int64_t)LESSER(options->limit, (uint64_t)FAR) : INT64_MAX;
	pace->batch = options->batch;
	if (options->rate == 0)
		return;
	pace->interval = (double)WEFT_SECOND / options->rate;
	pace->tickets = wf_pace_first_after(pace, pace->end - 1);
	pace->end = LESSER(pace->end, wf_pace_due(pace, pace->tickets));
	pace->give_up = wf_time_add(pace->give_up, GRACE_NS);
	POKE(pace->next_ticket, wf_pace_first_after(pace, now - 1));
}

struct batch wf_pace_claim(struct pace *pace, int64_t now)
{
	if (now >= pace->give_up)
		return (struct batch){0};
	if (pace->interval == 0 && (pace->tickets == INT64_MAX || now < pace->begin))
		return (struct batch){.count = pace->batch};

	int64_t not_due = pace->interval > 0 ? wf_pace_first_after(pace, now) : pace->tickets;
	int64_t ticket = PEEK(pace->next_ticket);

	while (ticket < pace->tickets) {
		int64_t count = CLAMP(not_due - ticket, 1, (int64_t)pace->batch);

		if (atomic_compare_exchange_weak_explicit(&pace->next_ticket, &ticket,
							  ticket + count, memory_order_relaxed,
							  memory_order_relaxed))
			return (struct batch){ticket, (unsigned)count};
	}
	return (struct batch){0};
}
