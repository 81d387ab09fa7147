/* A descriptor's place in a P's epoll set, and what becomes of its events. */
#pragma once

#include "runtime/io/descriptor.h"
#include "runtime/io/poller.h"

/* These three want the entry locked. */

/*
 * Sees to it that fd's edges are reported, before a task on own's P waits for them. With afresh,
 * nothing is taken on trust, and what is ready now counts as an edge. Returns 0 or -errno.
 */
int wf_interest_ensure(struct descriptor *entry, int fd, struct poller *own, bool writing,
		       bool afresh);
/* Takes fd out of its set. */
void wf_interest_remove(struct descriptor *entry, int fd);
/* Forgets the set without telling the kernel, which drops a file from it on the last close. */
void wf_interest_drop(struct descriptor *entry);

/* Moves every descriptor of a poller to heir, or drops them if that is NULL. */
void wf_interest_move_all(struct poller *from, struct poller *heir);

/* Adds the tasks that an epoll event concerns to ready. */
void wf_interest_deliver(struct descriptor *entry, uint32_t events, struct task_list *ready);
