/* One look by sysmon at every P. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

struct look {
	/* The epoll sets that no one else is attending to are added here. */
	struct pollfd *watched;
	nfds_t watched_count;

	int64_t now;
	int64_t again_by;
	bool saw_activity;
	bool only_hogs;  /* hold the Ps, so nothing changes but by a timer, a socket or the bell */
	bool suspicious; /* work is waiting for a thread that may have just blocked */
	bool freed_a_proc; /* from a blocked thread */
};

/* Holds the world lock. */
void wf_look(struct look *look);
