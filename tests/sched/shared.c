/* A node's shared queue alone, taken from at both ends. */
#include "runtime/sched/shared.h"

#include "tests/support/support.h"

enum {
	/* More batches of one than the queue has seams. */
	TASKS = 4096,
};

static struct task tasks[TASKS];
static bool begins_batch[TASKS];
static struct node node;
static struct shared_queue *const queue = &node.overflow;
/* The queue should hold the tasks from front up to back. */
static unsigned front, back;

static void put(unsigned count, bool started)
{
	static struct stack stack;
	struct task_list batch = {0};

	for (unsigned i = 0; i < count && back - front < TASKS; i++, back++) {
		begins_batch[back % TASKS] = !i;
		tasks[back % TASKS].stack = started ? &stack : NULL;
		wf_task_list_push(&batch, &tasks[back % TASKS]);
	}
	if (batch.first)
		wf_shared_put(queue, &batch);
}

static void check_run(struct task_list *taken, unsigned from)
{
	CHECK(!taken->first || taken->last == &tasks[(from + taken->count - 1) % TASKS]);
	for (const struct task *g; (g = wf_task_list_pop(taken));)
		CHECK(g == &tasks[from++ % TASKS]);
	CHECK_EQ(taken->count, 0);
}

static void take_oldest(unsigned most)
{
	struct task_list taken = {0};
	unsigned count = LESSER(most, back - front);

	wf_shared_take(&node, queue, most, &taken);
	CHECK_EQ(taken.count, count);
	check_run(&taken, front);
	front += count;
}

static bool take_newest(void)
{
	struct task_list taken = {0};

	if (!wf_shared_take_newest(&node, queue, &taken))
		return false;
	back -= taken.count;
	CHECK(back > front && taken.count <= RUNQ_SLOTS / 2 && !taken.first->stack);
	for (unsigned i = 0; i < taken.count; i++)
		CHECK_EQ(begins_batch[(back + i) % TASKS], !i);
	check_run(&taken, back);
	return true;
}

Test(shared, agrees_with_a_plain_queue)
{
	uint64_t random = test_seed();

	for (int step = 0; step < 20000; step++) {
		unsigned count = 1 + (unsigned)(next_random(&random) % (step % 2 ? 4 : 200));

		switch (next_random(&random) % 5) {
		case 0:
			take_oldest(count);
			break;
		case 1:
		case 2:
			take_newest();
			break;
		default:
			put(count, next_random(&random) % 8 == 0);
		}
		CHECK_EQ(queue->length, back - front);
	}
}

Test(shared, gives_the_newest_batches_that_it_remembers)
{
	int batches = 0;

	for (int i = 0; i < 2 * SEAMS; i++)
		put(2, false);
	while (take_newest())
		batches++;
	CHECK_EQ(batches, SEAMS);
	take_oldest(TASKS);
	CHECK_EQ(queue->length, 0);
}
