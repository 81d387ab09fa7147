/* The run queue alone, so small that it is always wrapping, filling and emptying. */
#define RUNQ_SLOTS 4
#include "runtime/sched/runq.h"

#include <pthread.h>

#include "tests/support/support.h"

enum {
	TASKS = 16,
	THIEVES = 2,
};

static struct task tasks[TASKS];
/* Both indices soon pass 2^32. */
static struct runq queue = {.head = UINT32_MAX - 100, .tail = UINT32_MAX - 100};

Test(runq, agrees_with_a_plain_queue)
{
	uint64_t random = test_seed();
	unsigned added = 0, removed = 0;
	struct task runs_next;

	for (int step = 0; step < 20000; step++) {
		unsigned length = added - removed;
		struct task_list stolen = {0};

		CHECK_EQ(wf_runq_length(&queue), length);
		CHECK_EQ(wf_runq_has_work(&queue), length > 0);
		switch (next_random(&random) % 6) {
		case 0:
			CHECK(wf_runq_take(&queue) == (length ? &tasks[removed++ % TASKS] : NULL));
			break;
		case 1:
			wf_runq_take_half(&queue, &stolen);
			CHECK_EQ(stolen.count, (length + 1) / 2);
			for (const struct task *g; (g = wf_task_list_pop(&stolen));)
				CHECK(g == &tasks[removed++ % TASKS]);
			break;
		case 2:
			queue.next = &runs_next;
			CHECK(wf_runq_has_work(&queue) && wf_runq_take(&queue) == &runs_next);
			CHECK(!wf_runq_take_next(&queue));
			break;
		default:
			CHECK_EQ(wf_runq_push(&queue, &tasks[added % TASKS]), length < RUNQ_SLOTS);
			added += length < RUNQ_SLOTS;
		}
	}
}

static _Atomic bool queued[TASKS], done;

static void receive(const struct task *g)
{
	if (g)
		CHECK(atomic_exchange(&queued[g - tasks], false));
}

static void *steal(void *unused)
{
	while (!done) {
		struct task_list stolen = {0};

		wf_runq_take_half(&queue, &stolen);
		for (const struct task *g; (g = wf_task_list_pop(&stolen));)
			receive(g);
		receive(wf_runq_take_next(&queue));
	}
	return unused;
}

Test(runq, each_task_goes_to_one_taker)
{
	uint64_t random = test_seed();
	pthread_t thieves[THIEVES];

	for (int i = 0; i < THIEVES; i++)
		CHECK_EQ(pthread_create(&thieves[i], NULL, steal, NULL), 0);
	for (int64_t end = weft_after(300 * WEFT_MILLISECOND); weft_now() < end;) {
		uint64_t draw = next_random(&random);
		size_t i = draw % TASKS;

		if (draw >> 8 & 1 || atomic_exchange(&queued[i], true))
			receive(wf_runq_take(&queue));
		else if (draw >> 9 & 1 && !queue.next)
			queue.next = &tasks[i];
		else if (!wf_runq_push(&queue, &tasks[i]))
			receive(&tasks[i]);
	}
	done = true;
	for (int i = 0; i < THIEVES; i++)
		CHECK_EQ(pthread_join(thieves[i], NULL), 0);
	while (wf_runq_has_work(&queue))
		receive(wf_runq_take(&queue));
	for (int i = 0; i < TASKS; i++)
		CHECK(!queued[i]);
}
