/* Nodes and distances come from libnuma; cores and caches, which it does not know, from sysfs. */
#include "numa/hardware.h"

#include "base/compiler.h"
#include "numa/text.h"

#include <numa.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What ACPI assumes between nodes where the firmware gives no table. */
#define DEFAULT_DISTANCE 20
/* sysfs numbers a CPU's caches from the innermost: two at level 1, then up to level 4. */
#define LAST_CACHE_INDEX 4

/* The first CPU in one of a CPU's sysfs lists, which names the whole list; or -1. */
static int first_listed(int cpu, const char *list)
{
	char path[128];
	uint64_t first;

	snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/%s", cpu, list);
	return wf_read_numbers(path, &first, 1) && first < MAX_CPUS ? (int)first : -1;
}

static void describe_cpu(struct topology_cpu *cpu)
{
	cpu->core = first_listed(cpu->id, "topology/thread_siblings_list");
	if (cpu->core < 0)
		cpu->core = cpu->id;
	for (int index = LAST_CACHE_INDEX; index >= 0; index--) {
		char list[48];

		snprintf(list, sizeof list, "cache/index%d/shared_cpu_list", index);
		cpu->cache = first_listed(cpu->id, list);
		if (cpu->cache >= 0)
			return;
	}
	cpu->cache = MAX_CPUS + cpu->node;
}

static void copy_cpus(struct cpu_mask *to, const struct bitmask *from)
{
	for (int cpu = 0; from && cpu < MAX_CPUS; cpu++)
		if (numa_bitmask_isbitset(from, cpu))
			MASK_ADD(to, cpu);
}

static int list_nodes(int ids[MAX_NODES])
{
	int count = 0;

	for (int id = 0; numa_nodes_ptr && id < MAX_NODES; id++)
		if (numa_bitmask_isbitset(numa_nodes_ptr, id))
			ids[count++] = id;
	if (!count)
		ids[count++] = 0;
	return count;
}

/* Returns whether any node has a CPU. */
static bool ask_libnuma(struct hardware *hardware)
{
	struct bitmask *cpus = numa_allocate_cpumask();
	uint8_t *distance = hardware->distances;
	int found = 0;

	for (int from = 0; from < hardware->node_count; from++) {
		struct hardware_node *node = &hardware->nodes[from];

		if (!numa_node_to_cpus(node->id, cpus))
			copy_cpus(&node->cpus, cpus);
		found += MASK_COUNT(&node->cpus);
		for (int to = 0; to < hardware->node_count; to++) {
			int told = numa_distance(node->id, hardware->nodes[to].id);

			if (told < LOCAL_DISTANCE)
				told = DEFAULT_DISTANCE;
			*distance++ =
				from == to ? LOCAL_DISTANCE : (uint8_t)LESSER(told, UINT8_MAX);
		}
	}
	numa_bitmask_free(cpus);
	return found;
}

static struct hardware *read_hardware(void)
{
	int ids[MAX_NODES];
	size_t count = list_nodes(ids);
	struct hardware *hardware =
		calloc(1, sizeof *hardware + count * (sizeof *hardware->nodes + count));

	if (!hardware)
		return NULL;
	hardware->node_count = (int)count;
	hardware->nodes = (struct hardware_node *)(hardware + 1);
	hardware->distances = (uint8_t *)(hardware->nodes + count);
	hardware->describe_cpu = describe_cpu;
	for (size_t i = 0; i < count; i++)
		hardware->nodes[i].id = ids[i];
	/* With one node libnuma has nothing to add, and without sysfs it would print warnings. */
	if (count == 1 || !ask_libnuma(hardware)) {
		hardware->node_count = 1;
		hardware->distances[0] = LOCAL_DISTANCE;
		memset(&hardware->nodes[0].cpus, 0xff, sizeof(struct cpu_mask));
	}
	return hardware;
}

const struct hardware *wf_hardware(void)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static _Atomic(struct hardware *) known;
	/* Sees the contents; pairs with the store below. */
	struct hardware *hardware = atomic_load_explicit(&known, memory_order_acquire);

	if (hardware)
		return hardware;
	pthread_mutex_lock(&lock);
	hardware = PEEK(known);
	if (!hardware)
		hardware = read_hardware();
	/* Publishes the contents; pairs with the load above. */
	atomic_store_explicit(&known, hardware, memory_order_release);
	pthread_mutex_unlock(&lock);
	return hardware;
}

void wf_allowed_cpus(pid_t thread, struct cpu_mask *allowed)
{
	*allowed = (struct cpu_mask){0};
	/* libnuma read the process's mask from /proc when it was loaded. */
	if (!wf_affinity_get(thread, allowed))
		copy_cpus(allowed, numa_all_cpus_ptr);
	if (!MASK_COUNT(allowed))
		MASK_ADD(allowed, 0);
}
