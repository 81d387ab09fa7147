/* A node's queues, of tasks and of threads, which all of its Ps share. */
#pragma once

#include "runtime/sched/proc.h"

/* Locks a node or, if it has no P, the one that does its work. Returns the one locked. */
struct node *wf_node_lock(struct node *node);

/* These hold the node's lock. */
void wf_shared_put(struct shared_queue *queue, struct task_list *tasks);
struct task *wf_shared_pop(struct shared_queue *queue);
void wf_threads_put(struct thread_queue *queue, struct machine *m, bool in_front);
struct machine *wf_threads_pop(struct thread_queue *queue, bool for_another_node);

/* These take it. */
void wf_shared_take(struct node *node, struct shared_queue *queue, uint32_t most,
		    struct task_list *taken);
/* The last batch that was put, if it is small and its first task has yet to start. */
bool wf_shared_take_newest(struct node *node, struct shared_queue *queue, struct task_list *taken);
struct machine *wf_threads_take(struct node *node, struct thread_queue *queue,
				bool for_another_node);

/* One P's part of a queue that is not empty. */
static inline uint32_t wf_shared_part(const struct node *node, const struct shared_queue *queue)
{
	uint32_t part = PEEK(queue->length) / (uint32_t)GREATER(PEEK(node->proc_count), 1) + 1;

	return LESSER(part, RUNQ_SLOTS / 2);
}

/* Whether tasks were readied from outside the node's Ps. */
static inline bool wf_node_has_mail(const struct node *node)
{
	return PEEK(node->inbox.length) || PEEK(node->pinned.length);
}

/* Whether anything waits that the first free P must take. The overflow queue can be left a while.
 */
static inline bool wf_node_has_callers(const struct node *node)
{
	return wf_node_has_mail(node) || PEEK(node->returning.length) ||
	       PEEK(node->preempted.length);
}

/* Whether there is a task that p could start or resume. */
static inline bool wf_proc_has_tasks(const struct proc *p)
{
	return wf_runq_has_work(&p->runq) || wf_node_has_mail(p->node) ||
	       PEEK(p->node->overflow.length);
}

/* Makes p's node the home of a task that has come to it, unless the task asked for another. */
static inline void wf_settle(const struct proc *p, struct task *g)
{
	if (g->placement != WEFT_NODE_ANY)
		return;
	g->node = p->route;
	if (g->route != ROUTE_LOCKED)
		g->route = p->route;
}
