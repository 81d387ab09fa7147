/* Steps that stop every other task, and the sections that they must respect. */
#include <time.h>

#include "tests/stress/stress.h"

_Atomic uint64_t stops_begun, stops_ended;

void step_section(struct actor *actor)
{
	weft_preempt_disable();
	actor->in_section = true;
	compute_for(actor, up_to(actor, WEFT_MILLISECOND));
	actor->in_section = false;
	weft_preempt_enable();
}

static uint64_t sum_of_pulses(void)
{
	uint64_t sum = 0;

	for (int i = 0; i < MOST_ACTORS; i++) {
		CHECK(!actors[i].in_section);
		sum += actors[i].is_task ? actors[i].pulse : 0;
	}
	return sum;
}

static int note_task(const weft_task_roots *task, void *sightings)
{
	const char *low = task->stack_low, *high = task->stack_high;

	CHECK(task->id && low <= high && task->registers && task->registers_size);
	for (int i = 0; i < MOST_ACTORS; i++) {
		if (actors[i].task_id == task->id) {
			CHECK(low <= actors[i].frame && actors[i].frame < high);
			((int *)sightings)[i]++;
		}
	}
	return 0;
}

void step_stop_world(struct actor *actor)
{
	int sightings[MOST_ACTORS] = {0};

	/* Without this, the tasks would hardly run. */
	if (below(actor, 4)) {
		step_sleep(actor);
		return;
	}
	stops_begun++;
	CHECK_EQ(weft_world_stop(), 0);

	uint64_t pulses = sum_of_pulses();

	CHECK_EQ(weft_world_each_task(note_task, sightings), 0);
	for (int i = 0; i < MOST_ACTORS; i++)
		CHECK_EQ(sightings[i], actors[i].task_id != 0);
	nanosleep(&(struct timespec){.tv_nsec = up_to(actor, WEFT_MILLISECOND)}, NULL);
	CHECK_EQ(sum_of_pulses(), pulses);
	weft_world_start();
	stops_ended++;
}

void step_set_procs(struct actor *actor)
{
	if (below(actor, 4))
		step_sleep(actor);
	else
		CHECK_EQ(weft_set_procs((int)below(actor, MOST_PROCS + 1)), 0);
}
