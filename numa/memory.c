/* Memory policies, by system call: libnuma's wrappers allocate, and print when refused. */
#include "numa/hardware.h"

#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <weft/base.h>

/* The kernel takes one bit fewer than it is told. */
#define NODE_BITS (MAX_NODES + 1UL)

void wf_memory_choices(struct node_mask *choices)
{
	int saved = errno, mode = MPOL_DEFAULT;

	/*
	 * A mapping's policy overrides the thread's, so giving it one would escape an outside
	 * `numactl --membind` or undo `--interleave`.
	 */
	if (syscall(SYS_get_mempolicy, &mode, NULL, 0UL, NULL, 0UL) ||
	    (mode != MPOL_DEFAULT && mode != MPOL_LOCAL) ||
	    syscall(SYS_get_mempolicy, NULL, choices, NODE_BITS, NULL, (long)MPOL_F_MEMS_ALLOWED))
		*choices = (struct node_mask){0};
	errno = saved;
}

void *wf_map_on_node(size_t size, int memory_id)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		return NULL;
	if (memory_id >= 0) {
		struct node_mask node = {0};
		int saved = errno;

		MASK_ADD(&node, memory_id);
		syscall(SYS_mbind, memory, size, (long)MPOL_PREFERRED, &node, NODE_BITS, 0UL);
		errno = saved;
	}
	return memory;
}
