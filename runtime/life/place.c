#include "runtime/life/place.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <weft/numa.h>

#include "runtime/life/phase.h"
#include "runtime/sched/gate.h"
#include "runtime/sched/pin.h"

/* Written by the keeper, under the lock. */
static struct topology current;
static struct spinlock current_lock;

static bool sort_by_distance(struct node *node)
{
	const uint8_t *distance = &current.distances[node->index * current.node_count];
	struct node **sorted = calloc((size_t)current.node_count, sizeof(struct node *));

	if (!sorted)
		return false;
	/* Starting from the node itself puts it first, and spreads ties over the others. */
	for (int count = 0; count < current.node_count; count++) {
		struct node *other = wf_rt.nodes[(node->index + count) % current.node_count];
		int at = count;

		for (; at > 1 && distance[sorted[at - 1]->index] > distance[other->index]; at--)
			sorted[at] = sorted[at - 1];
		sorted[at] = other;
	}
	node->by_distance = sorted;
	return true;
}

static bool add_node(const struct topology_node *about)
{
	struct node *node = wf_map_on_node(sizeof *node, about->memory_id);

	if (!node)
		return false;
	node->index = wf_rt.node_count;
	node->id = about->id;
	node->memory_id = about->memory_id;
	POKE(node->heir, node);
	wf_stack_pools_init(node->stacks, wf_rt.config.stack_size, node->index, node->memory_id);
	wf_rt.nodes[wf_rt.node_count++] = node;
	return true;
}

int wf_nodes_make(void)
{
	if (wf_topology_load(&current, wf_rt.starter))
		return -ENOMEM;
	wf_rt.nodes = calloc((size_t)current.node_count, sizeof(struct node *));
	if (!wf_rt.nodes)
		return -ENOMEM;
	for (int i = 0; i < current.node_count; i++)
		if (!add_node(&current.nodes[i]))
			return -ENOMEM;
	for (int i = 0; i < current.node_count; i++)
		if (!sort_by_distance(wf_rt.nodes[i]))
			return -ENOMEM;
	return 0;
}

void wf_nodes_free(void)
{
	for (int i = 0; i < wf_rt.node_count; i++) {
		struct node *node = wf_rt.nodes[i];

		for (int size_class = 0; size_class < STACK_CLASSES; size_class++)
			wf_stack_pool_free(&node->stacks[size_class]);
		wf_task_pool_free(&node->tasks);
		free(node->by_distance);
		munmap(node, sizeof *node);
	}
	free(wf_rt.nodes);
	wf_rt.node_count = 0;
	wf_topology_free(&current);
	current = (struct topology){0};
}

const struct topology *wf_topology(void)
{
	return &current;
}

bool wf_topology_is_stale(void)
{
	struct cpu_mask allowed;

	return wf_starter_mask(&allowed) && memcmp(&allowed, &current.allowed, sizeof allowed) != 0;
}

void wf_topology_swap(struct topology *topology)
{
	struct topology old = current;

	wf_spin_lock(&current_lock);
	current = *topology;
	wf_spin_unlock(&current_lock);
	*topology = old;
}

struct node *wf_node_by_id(int id)
{
	for (int i = 0; i < wf_rt.node_count; i++)
		if (wf_rt.nodes[i]->id == id)
			return wf_rt.nodes[i];
	return NULL;
}

struct node *wf_node_nearest(int id)
{
	struct node *nearest = NULL;
	int least = INT32_MAX;

	for (int i = 0; i < wf_rt.node_count; i++) {
		int distance = weft_node_distance(id, wf_rt.nodes[i]->id);

		if (distance >= 0 && distance < least) {
			nearest = wf_rt.nodes[i];
			least = distance;
		}
	}
	return nearest;
}

static int kernel_node(void)
{
	unsigned node = 0;

	getcpu(NULL, &node);
	return (int)node;
}

struct node *wf_node_here(void)
{
	struct node *node = wf_rt.node_count > 1 ? wf_node_by_id(kernel_node()) : NULL;

	return PEEK((node ? node : wf_rt.nodes[0])->heir);
}

void wf_confine_to_node(int index)
{
	wf_spin_lock(&current_lock);

	struct cpu_mask cpus =
		wf_rt.config.pinning == WEFT_PIN_NONE ? current.allowed : current.nodes[index].cpus;

	wf_spin_unlock(&current_lock);
	wf_confine(0, &cpus);
}

int weft_node_current(void)
{
	struct machine *m = wf_enter();
	int id = m ? m->proc->node->id : kernel_node();

	wf_leave(m);
	return id;
}

int weft_node_procs(int node)
{
	int result = weft_node_distance(node, node);

	if (result < 0)
		return result;
	if (!wf_visit_begin(PHASE_DRAINING))
		return 0;

	const struct node *ours = wf_node_by_id(node);

	result = ours ? PEEK(ours->proc_count) : 0;
	wf_visit_end();
	return result;
}

static int list_cpus(const struct topology *topology, weft_cpu *cpus, size_t capacity)
{
	for (size_t i = 0; cpus && i < capacity && i < (size_t)topology->cpu_count; i++) {
		const struct topology_cpu *cpu = &topology->cpus[i];

		cpus[i] = (weft_cpu){cpu->id, topology->nodes[cpu->node].id, cpu->core, cpu->cache};
	}
	return topology->cpu_count;
}

int weft_cpu_list(weft_cpu *cpus, size_t capacity)
{
	struct topology own;
	int count;

	if (wf_visit_begin(PHASE_DRAINING)) {
		struct machine *m = wf_enter();

		wf_spin_lock(&current_lock);
		count = list_cpus(&current, cpus, capacity);
		wf_spin_unlock(&current_lock);
		wf_leave(m);
		wf_visit_end();
		return count;
	}
	if (wf_topology_load(&own, gettid()))
		return -ENOMEM;
	count = list_cpus(&own, cpus, capacity);
	wf_topology_free(&own);
	return count;
}

void weft_steal_counts(uint64_t *local, uint64_t *remote)
{
	uint64_t near = 0, far = 0;

	if (wf_visit_begin(PHASE_DRAINING)) {
		for (int i = 0; i < wf_proc_count(); i++) {
			near += PEEK(wf_rt.procs[i]->counters.local_steals);
			far += PEEK(wf_rt.procs[i]->counters.remote_steals);
		}
		wf_visit_end();
	}
	if (local)
		*local = near;
	if (remote)
		*remote = far;
}
