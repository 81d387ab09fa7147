/* The public calls that ask about the machine, and so need no runtime. */
#include "numa/cgroup.h"
#include "numa/hardware.h"

#include <sys/mman.h>
#include <weft/numa.h>

/* Returns the node's index in wf_hardware(), -ENODEV or -ENOMEM. */
static int find_node(int node)
{
	const struct hardware *hardware = wf_hardware();

	if (!hardware)
		return -ENOMEM;
	for (int i = 0; i < hardware->node_count; i++)
		if (hardware->nodes[i].id == node)
			return i;
	return -ENODEV;
}

int weft_node_list(int *nodes, size_t capacity)
{
	const struct hardware *hardware = wf_hardware();

	if (!hardware)
		return -ENOMEM;
	for (size_t i = 0; nodes && i < capacity && i < (size_t)hardware->node_count; i++)
		nodes[i] = hardware->nodes[i].id;
	return hardware->node_count;
}

int weft_node_distance(int from, int to)
{
	int row = find_node(from), column = find_node(to);

	if (row < 0 || column < 0)
		return row < 0 ? row : column;

	const struct hardware *hardware = wf_hardware();

	return hardware->distances[row * hardware->node_count + column];
}

int weft_node_memory(int node)
{
	int index = find_node(node);
	struct node_mask choices;

	if (index < 0)
		return index;
	wf_memory_choices(&choices);
	node = wf_nearest_memory(wf_hardware(), index, &choices);
	return node < 0 ? -ENOTSUP : node;
}

void *weft_node_alloc(int node, size_t size)
{
	int memory_id = weft_node_memory(node);

	if (memory_id == -ENOTSUP)
		return wf_map_on_node(size, -1);
	if (memory_id >= 0)
		return wf_map_on_node(size, memory_id);
	errno = -memory_id;
	return NULL;
}

void weft_node_free(void *memory, size_t size)
{
	if (memory)
		munmap(memory, size);
}

double weft_cpu_quota(void)
{
	return wf_cgroup_quota();
}
