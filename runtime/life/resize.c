/*
 * A P never changes node, since its memory is there. So a new placement is a count for each node:
 * the first so many of its Ps live, and the rest are dead and leave all they had to an heir.
 */
#include "runtime/life/resize.h"

#include <string.h>
#include <sys/mman.h>

#include "runtime/life/place.h"
#include "runtime/sched/handoff.h"
#include "runtime/sched/ready.h"
#include "runtime/sched/world.h"
#include "runtime/sysmon/sysmon.h"

static uint32_t last_pin_id;

static int add_proc(struct node *node)
{
	int index = wf_proc_count();
	struct proc *p =
		index < MOST_PROCS_EVER ? wf_map_on_node(sizeof *p, node->memory_id) : NULL;

	if (!p)
		return -ENOMEM;

	int error = wf_poller_open(&p->poller);

	if (error) {
		munmap(p, sizeof *p);
		return error;
	}
	p->index = index;
	p->rank = node->made_count;
	p->node = node;
	p->route = (uint16_t)node->index;
	wf_wheel_init(&p->timers);
	node->procs[node->made_count++] = p;
	wf_rt.procs[index] = p;
	atomic_store_explicit(&wf_rt.proc_count, index + 1, memory_order_release);
	return 0;
}

static const struct topology_cpu *cpu_for(const struct topology *topology, int number)
{
	return &topology->cpus[number % topology->cpu_count];
}

/* A ring's memory comes from the node that makes it. */
static int add_procs(const struct topology *topology, int count)
{
	int needed[MAX_NODES] = {0};
	int error = 0;

	for (int i = 0; i < count; i++)
		needed[cpu_for(topology, i)->node]++;
	for (int i = 0; !error && i < wf_rt.node_count; i++) {
		if (wf_rt.node_count > 1 && wf_rt.nodes[i]->made_count < needed[i])
			wf_affinity_set(0, &topology->nodes[i].cpus);
		while (!error && wf_rt.nodes[i]->made_count < needed[i])
			error = add_proc(wf_rt.nodes[i]);
	}
	if (wf_rt.node_count > 1)
		wf_affinity_set(0, &topology->allowed);
	return error;
}

static bool same_mask(const struct cpu_mask *a, const struct cpu_mask *b)
{
	return !memcmp(a, b, sizeof *a);
}

static void place(struct proc *p, const struct topology_cpu *cpu, bool mask_has_changed)
{
	const struct topology *topology = wf_topology();
	weft_pinning pinning = wf_rt.config.pinning;
	const struct proc *eldest = p->node->procs[0];

	p->mask = pinning == WEFT_PIN_NODE ? topology->nodes[cpu->node].cpus : topology->allowed;
	if (pinning == WEFT_PIN_CPU) {
		p->mask = (struct cpu_mask){0};
		MASK_ADD(&p->mask, cpu->id);
	}
	POKE(p->cache_id, pinning == WEFT_PIN_CPU ? cpu->cache : -1);
	if (!mask_has_changed && same_mask(&p->mask, &topology->allowed))
		p->pin_id = 0;
	else if (p != eldest && same_mask(&p->mask, &eldest->mask))
		p->pin_id = eldest->pin_id;
	else
		p->pin_id = ++last_pin_id;
	if (PEEK(p->state) == PROC_DEAD)
		wf_proc_move(p, PROC_DEAD, PROC_STOPPED);
}

static void set_count(struct node *node, int count)
{
	atomic_store_explicit(&node->proc_count, count, memory_order_release);
}

/* Puts what waited on a node that has lost its Ps behind what waits on its heir. */
static void move_queues(struct node *from, struct node *to)
{
	struct shared_queue *old[] = {&from->overflow, &from->inbox, &from->pinned};
	struct shared_queue *new[] = {&to->overflow, &to->inbox, &to->pinned};

	for (size_t i = 0; i < COUNT_OF(old); i++) {
		wf_shared_put(new[i], &old[i]->tasks);
		POKE(old[i]->length, 0);
	}
	for (struct machine *m; (m = wf_threads_pop(&from->returning, false));)
		wf_threads_put(&to->returning, m, false);
	for (struct machine *m; (m = wf_threads_pop(&from->preempted, false));)
		wf_threads_put(&to->preempted, m, false);
}

/* Nobody else holds two nodes' locks. */
static void name_heir(struct node *node)
{
	struct node *const *heir = node->by_distance;

	while (!PEEK((*heir)->proc_count))
		heir++;
	wf_spin_lock(&node->lock);
	POKE(node->heir, *heir);
	if (*heir != node) {
		wf_spin_lock(&(*heir)->lock);
		move_queues(node, *heir);
		wf_spin_unlock(&(*heir)->lock);
	}
	wf_spin_unlock(&node->lock);
}

static void bury(struct proc *p)
{
	struct node *node = PEEK(p->node->heir);
	struct proc *heir = node->procs[p->rank % PEEK(node->proc_count)];
	struct task_list tasks = {0};

	for (struct task *g; (g = wf_runq_take(&p->runq));)
		wf_task_list_push(&tasks, g);
	wf_queue_list(heir, &tasks);
	wf_wheel_bequeath(&p->timers, &heir->timers);
	wf_poller_bequeath(&p->poller, &heir->poller);
	wf_task_cache_drain(&p->free_tasks);
	wf_stack_give(&p->node->stacks[0], p->free_stacks.stacks, p->free_stacks.count);
	p->free_stacks.count = 0;
	wf_proc_move(p, PROC_STOPPED, PROC_DEAD);
	wf_idle_dismiss(p);
}

static void requeue_threads(struct node *node, struct thread_queue *queue, enum seek why)
{
	struct machine *m;

	for (uint32_t left = PEEK(queue->length); left && (m = wf_threads_take(node, queue, false));
	     left--)
		wf_seek_proc(m, why);
}

/* Strict tasks that an heir took in go back to a node that has Ps again. */
static void end_exiles(struct node *node)
{
	struct task_list tasks = {0};

	/* Waits for a sender that chose this node before the heirs changed. */
	wf_spin_lock(&node->lock);
	wf_spin_unlock(&node->lock);
	wf_shared_take(node, &node->pinned, UINT32_MAX, &tasks);
	wf_shared_take(node, &node->overflow, UINT32_MAX, &tasks);
	FOR_EACH_PROC(p, node)
		for (struct task *g; (g = wf_runq_take(&p->runq));)
			wf_task_list_push(&tasks, g);
	wf_send_home(&tasks);
	requeue_threads(node, &node->returning, SEEK_RETURNING);
	requeue_threads(node, &node->preempted, SEEK_PREEMPTED);
}

static void rearrange(int count, bool mask_has_changed)
{
	int placed[MAX_NODES] = {0};
	bool node_revived = false;

	for (int i = 0; i < count; i++) {
		const struct topology_cpu *cpu = cpu_for(wf_topology(), i);

		place(wf_rt.nodes[cpu->node]->procs[placed[cpu->node]++], cpu, mask_has_changed);
	}
	for (int i = 0; i < wf_rt.node_count; i++) {
		node_revived |= placed[i] && !PEEK(wf_rt.nodes[i]->proc_count);
		set_count(wf_rt.nodes[i], placed[i]);
	}
	/* Those with Ps first, so that each is its own heir before it is another's. */
	for (int pass = 0; pass < 2; pass++)
		for (int i = 0; i < wf_rt.node_count; i++)
			if ((placed[i] == 0) == pass)
				name_heir(wf_rt.nodes[i]);
	for (int i = 0; i < wf_proc_count(); i++) {
		struct proc *p = wf_rt.procs[i];

		if (p->rank >= placed[p->route] && PEEK(p->state) == PROC_STOPPED)
			bury(p);
	}
	for (int i = 0; node_revived && i < wf_rt.node_count; i++)
		end_exiles(wf_rt.nodes[i]);
	atomic_store(&wf_rt.live_procs, count);
}

static int default_count(const struct topology *topology)
{
	int quota = wf_cpu_quota();
	int count = quota ? LESSER(quota, topology->cpu_count) : topology->cpu_count;

	return LESSER(count, WEFT_MAX_PROCS);
}

/* Threads that hold no P follow a new mask too. */
static void follow_mask(const struct cpu_mask *allowed)
{
	wf_affinity_set(0, allowed);
	wf_sysmon_confine(allowed);
	for (struct machine *m = PEEK(wf_rt.machines); m; m = m->next)
		if (m->has_thread && !PEEK(m->retiring) && PEEK(m->thread.id))
			wf_affinity_set(PEEK(m->thread.id), allowed);
}

int wf_procs_resize(int wanted)
{
	struct topology fresh = {0};
	bool stale = wf_topology_is_stale();

	if (stale && wf_topology_load(&fresh, wf_rt.starter))
		return -ENOMEM;

	const struct topology *topology = stale ? &fresh : wf_topology();
	int count = wanted ? wanted : default_count(topology);

	stale = stale && !same_mask(&fresh.allowed, &wf_topology()->allowed);

	bool changes = stale || count != PEEK(wf_rt.live_procs);
	int error = changes ? add_procs(topology, count) : 0;

	if (changes && !error) {
		wf_procs_stop();
		if (stale) {
			wf_topology_swap(&fresh);
			follow_mask(&wf_topology()->allowed);
			last_pin_id++;
		}
		rearrange(count, last_pin_id != 0);
		wf_procs_start();
	}
	wf_topology_free(&fresh);
	return error;
}

void wf_procs_free(void)
{
	for (int i = 0; i < wf_proc_count(); i++)
		wf_poller_close(&wf_rt.procs[i]->poller);
	for (int i = 0; i < wf_proc_count(); i++)
		munmap(wf_rt.procs[i], sizeof(struct proc));
	last_pin_id = 0;
}
