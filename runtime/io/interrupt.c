#include "runtime/io/interrupt.h"

#include "runtime/io/table.h"

void wf_fd_interrupt_reader(int fd, uint64_t task_id)
{
	struct descriptor *entry = wf_table_find(fd);

	if (!entry)
		return;

	struct machine *m = wf_enter();
	struct list claimed = {0};

	wf_spin_lock(&entry->lock);
	entry->interrupted_reader = task_id;
	/* Any other reader finds nothing, and parks again. */
	if (task_id)
		wf_waitq_claim_all(&entry->directions[READING].waiters, &claimed);
	wf_spin_unlock(&entry->lock);
	wf_waitq_wake_all(m, &claimed, 0);
	wf_leave(m);
}
