#include "runtime/sched/ready.h"

#include "runtime/life/phase.h"
#include "runtime/sched/handoff.h"
#include "runtime/sched/overtake.h"
#include "runtime/wait/wait.h"

enum {
	/* So many sockets at once are worth the waking of another thread. */
	WORTH_SHARING = 8,
	HOT_FRAME_LINES = 6,
	/* The rest wait in the wheel as well as they would in a queue, and are touched once less.
	 */
	TIMERS_AT_ONCE = 64,
};

static bool is_strict(const struct task *g)
{
	return g->placement == WEFT_NODE_STRICT;
}

/* Sends the first task, and those after it that go to the same queue. */
static void send_some(struct task_list *tasks)
{
	struct task *g = wf_task_list_pop(tasks);
	struct task_list alike = {0};

	if (g->route == ROUTE_LOCKED) {
		wf_locked_arrive(g->stack->thread);
		return;
	}
	wf_task_list_push(&alike, g);
	while (tasks->first && tasks->first->route == g->route &&
	       is_strict(tasks->first) == is_strict(g))
		wf_task_list_push(&alike, wf_task_list_pop(tasks));

	struct node *node = wf_node_lock(wf_rt.nodes[g->route]);

	wf_shared_put(is_strict(g) ? &node->pinned : &node->inbox, &alike);
	wf_spin_unlock(&node->lock);
	wf_call_node(node);
}

void wf_send_home(struct task_list *tasks)
{
	if (!tasks->first)
		return;

	/* The tasks could be the last, and end while a plain thread is still in here. */
	bool visiting = !wf_self();

	if (visiting)
		wf_visit_extend();
	while (tasks->first)
		send_some(tasks);
	if (visiting)
		wf_visit_end();
}

void wf_send_one_home(struct task *g)
{
	struct task_list one = {0};

	wf_task_list_push(&one, g);
	wf_send_home(&one);
}

void wf_overflow(struct proc *p, struct task_list *tasks)
{
	p->search.takes_overflow = true;
	wf_spin_lock(&p->node->lock);
	wf_shared_put(&p->node->overflow, tasks);
	wf_spin_unlock(&p->node->lock);
}

void wf_spill(struct proc *p, struct task *g)
{
	struct task_list older = {0};

	wf_runq_take_half(&p->runq, &older);
	wf_overflow(p, &older);
	WF_ASSERT(wf_runq_push(&p->runq, g));
}

/* A task that has waited long is in no cache, and misses cost far less together than one by one. */
HOT_INLINE void prefetch_stack(const struct task *g)
{
	if (!g->stack)
		return;
	for (int line = -HOT_FRAME_LINES; line < (int)(sizeof *g->stack / CACHE_LINE); line++)
		__builtin_prefetch((const char *)g->stack + line * CACHE_LINE, 1);
}

void wf_queue_list(struct proc *p, struct task_list *tasks)
{
	for (uint32_t room = RUNQ_SLOTS - wf_runq_length(&p->runq); room && tasks->first; room--) {
		prefetch_stack(tasks->first);
		wf_queue(p, wf_task_list_pop(tasks));
	}
	if (tasks->first)
		wf_overflow(p, tasks);
}

void wf_queue_woken(struct proc *p, struct task_list *tasks)
{
	struct task_list ours = {0}, others = {0};

	for (struct task *g; (g = wf_task_list_pop(tasks));)
		wf_task_list_push(g->route == p->route ? &ours : &others, g);
	wf_queue_promptly(p, &ours);
	wf_send_home(&others);
}

/* These tasks run briefly and leave their cost to the flush, so thieves would not think them slow.
 */
void wf_queue_polled(struct proc *p, struct task_list *tasks)
{
	if (tasks->count >= WORTH_SHARING && IDLERS(PEEK(p->node->idlers), IDLE_ONE)) {
		struct task_list half = {0};

		while (half.count < tasks->count)
			wf_task_list_push(&half, wf_task_list_pop(tasks));
		wf_send_home(&half);
	}
	wf_queue_woken(p, tasks);
}

void wf_ready_list(struct machine *m, struct task_list *tasks)
{
	if (!m || !tasks->first) {
		wf_send_home(tasks);
		return;
	}
	wf_queue_woken(m->proc, tasks);
	wf_call_for_help(m->proc);
}

static void time_out(struct timer *timer, void *ready)
{
	struct waiter *waiter = &CONTAINER_OF(timer, struct task, timer)->waiter;

	if (wf_wait_claim(waiter))
		wf_wait_collect(ready, waiter, -ETIMEDOUT);
}

void wf_expire_timers(struct proc *p, int64_t now, struct task_list *ready)
{
	if (PEEK(p->timers.next) <= now)
		wf_wheel_expire(&p->timers, now, TIMERS_AT_ONCE, time_out, ready);
}
