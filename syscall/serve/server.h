/* What the accept loop shares with its connections. */
#pragma once

#include <weft/serve.h>
#include <weft/sync.h>
#include <weft/task.h>

#include "base/compiler.h"
#include "base/list.h"

struct server {
	/* Fixed while it serves. */
	weft_serve_options options;
	weft_handler *handler;
	void *arg;
	weft_group *handlers;

	/* When idle waits end: WEFT_FOREVER until the drain, then fixed. */
	_Atomic int64_t idle_deadline;

	/* Under lock. */
	alignas(CACHE_LINE) weft_mutex lock;
	weft_cond conn_ended;
	struct list conns;
	unsigned conn_count;
};

/* Starts a task that serves fd and closes it. Returns 0, or -errno with fd still the caller's. */
int wf_conn_start(struct server *server, int fd, const weft_task_options *task);

/* Wakes the handlers that wait in weft_conn_await(). */
void wf_conns_wake_idle(struct server *server);
