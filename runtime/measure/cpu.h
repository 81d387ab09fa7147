/* The CPU time of this process and of the server that it measures. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>
#include <sys/types.h>

struct cpu_time {
	int64_t user;
	int64_t system;
	int64_t server; /* or -1 */
};

/* A reading that several tasks race to take. Look at it only once they have all ended. */
struct cpu_mark {
	atomic_bool taken;
	struct cpu_time time;
};

/* server is a process, or 0 for none. */
struct cpu_time wf_cpu_read(pid_t server);

/* Takes the reading, unless it is already taken. */
void wf_cpu_mark(struct cpu_mark *mark, pid_t server);
