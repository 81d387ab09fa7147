#include "runtime/sched/shared.h"

#include "base/clock.h"

struct node *wf_node_lock(struct node *node)
{
	for (;;) {
		struct node *heir = PEEK(node->heir);

		/* A resize names the heirs, and then puts right what it finds under each lock. */
		wf_spin_lock(&heir->lock);
		if (likely(PEEK(node->heir) == heir && PEEK(heir->heir) == heir))
			return heir;
		wf_spin_unlock(&heir->lock);
		wf_cpu_relax();
	}
}

void wf_shared_put(struct shared_queue *queue, struct task_list *tasks)
{
	if (!queue->tasks.first)
		POKE(queue->since, wf_now());
	queue->seams[++queue->top_seam % SEAMS] = (struct seam){queue->tasks.last, queue->end};
	queue->seam_count = LESSER(queue->seam_count + 1, SEAMS);
	queue->end += tasks->count;
	wf_task_list_join(&queue->tasks, tasks);
	POKE(queue->length, queue->tasks.count);
}

struct task *wf_shared_pop(struct shared_queue *queue)
{
	struct task *g = wf_task_list_pop(&queue->tasks);

	POKE(queue->length, queue->tasks.count);
	return g;
}

void wf_shared_take(struct node *node, struct shared_queue *queue, uint32_t most,
		    struct task_list *taken)
{
	if (!PEEK(queue->length))
		return;
	wf_spin_lock(&node->lock);
	if (queue->tasks.count <= most)
		wf_task_list_join(taken, &queue->tasks);
	for (; most && queue->tasks.first; most--)
		wf_task_list_push(taken, wf_task_list_pop(&queue->tasks));
	POKE(queue->length, queue->tasks.count);
	wf_spin_unlock(&node->lock);
}

bool wf_shared_take_newest(struct node *node, struct shared_queue *queue, struct task_list *taken)
{
	wf_spin_lock(&node->lock);

	struct seam seam = queue->seams[queue->top_seam % SEAMS];
	uint64_t count = queue->end - seam.position;
	bool takes = queue->seam_count && count && count <= RUNQ_SLOTS / 2 &&
		     count < queue->tasks.count && !seam.before->next->stack;

	if (takes) {
		*taken = (struct task_list){seam.before->next, queue->tasks.last, (uint32_t)count};
		seam.before->next = NULL;
		queue->tasks.last = seam.before;
		queue->tasks.count -= taken->count;
		queue->end = seam.position;
		queue->top_seam--;
		queue->seam_count--;
		POKE(queue->length, queue->tasks.count);
	}
	wf_spin_unlock(&node->lock);
	return takes;
}

static struct machine *machine_at(struct list_link *link)
{
	return link ? CONTAINER_OF(link, struct machine, link) : NULL;
}

static void count_thread(struct thread_queue *queue, const struct machine *m, int change)
{
	const struct machine *first = machine_at(queue->machines.first);

	if (first)
		POKE(queue->since, first->queued_at);
	BUMP(queue->length, change);
	BUMP(queue->roaming, m->strict ? 0 : change);
}

void wf_threads_put(struct thread_queue *queue, struct machine *m, bool in_front)
{
	if (in_front)
		wf_list_prepend(&queue->machines, &m->link);
	else
		wf_list_append(&queue->machines, &m->link);
	count_thread(queue, m, 1);
}

struct machine *wf_threads_pop(struct thread_queue *queue, bool for_another_node)
{
	struct machine *m = machine_at(queue->machines.first);

	while (m && for_another_node && m->strict)
		m = machine_at(m->link.next);
	if (m) {
		wf_list_remove(&queue->machines, &m->link);
		count_thread(queue, m, -1);
	}
	return m;
}

struct machine *wf_threads_take(struct node *node, struct thread_queue *queue,
				bool for_another_node)
{
	if (!PEEK(*(for_another_node ? &queue->roaming : &queue->length)))
		return NULL;
	wf_spin_lock(&node->lock);

	struct machine *m = wf_threads_pop(queue, for_another_node);

	wf_spin_unlock(&node->lock);
	return m;
}
