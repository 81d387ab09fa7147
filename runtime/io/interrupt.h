/*
 * Ending one task's waits to read a descriptor, and leaving its other users alone.
 *
 * An interrupt is a mark on the entry, which a reader looks at under the lock before it parks. So
 * it also catches a read that has yet to begin. The read fails as if its deadline had passed, which
 * loses no byte, and which every layer above, such as TLS, already survives.
 */
#pragma once

#include <stdint.h>

/*
 * For tasks, outside the runtime, on a descriptor that weft has used and that is still open. From
 * now on the task with this id gets -ETIMEDOUT where it would wait to read. An id of 0 lifts that.
 */
void wf_fd_interrupt_reader(int fd, uint64_t task_id);
