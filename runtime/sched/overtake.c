#include "runtime/sched/overtake.h"

#include "runtime/sched/ready.h"

/* The tasks in the ring before an index, which the head may have passed. */
static uint32_t tasks_before(const struct proc *p, uint32_t index)
{
	uint32_t count = index - PEEK(p->runq.head);

	return count <= RUNQ_SLOTS ? count : 0;
}

static void drain(struct proc *p, uint32_t most, struct task_list *taken)
{
	for (struct task *g; most && (g = wf_runq_take(&p->runq)); most--)
		wf_task_list_push(taken, g);
}

static void overtake(struct proc *p, struct task_list *tasks)
{
	struct task_list ahead = {0}, passed = {0};

	drain(p, tasks_before(p, p->promised_until) + (PEEK(p->runq.next) != NULL), &ahead);
	drain(p, tasks_before(p, p->woken_from), &passed);
	drain(p, tasks_before(p, p->woken_until), &ahead);
	drain(p, RUNQ_SLOTS, &passed);
	wf_task_list_join(&ahead, tasks);
	p->woken_from = p->woken_until = PEEK(p->runq.tail);
	p->promised_until = p->woken_from + LESSER(ahead.count + (passed.count > 0), RUNQ_SLOTS);
	wf_task_list_join(&ahead, &passed);
	wf_queue_list(p, &ahead);
}

void wf_queue_promptly(struct proc *p, struct task_list *tasks)
{
	if (!tasks->first)
		return;
	if (unlikely(wf_is_sluggish(p))) {
		overtake(p, tasks);
		return;
	}
	if (!tasks_before(p, p->woken_until))
		p->woken_from = PEEK(p->runq.tail);
	wf_queue_list(p, tasks);
	p->woken_until = PEEK(p->runq.tail);
}

void wf_overtake_late(struct proc *p)
{
	if (unlikely(wf_is_sluggish(p)) && tasks_before(p, p->woken_until))
		overtake(p, &(struct task_list){0});
}
