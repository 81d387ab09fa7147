/*
 * The serve call: accepting, and draining.
 *
 * Three groups set out who is cancelled by what:
 *
 *	front      the acceptor; cancelled with the caller, or by the first signal
 *	handlers   the connections; cancelled only when the drain runs out, or by a second signal
 *	watch      the task that waits for those signals
 *
 * The last two are made under a shield, so that cancelling the caller does not reach them.
 */
#include <stdlib.h>
#include <weft/group.h>
#include <weft/io.h>
#include <weft/net.h>
#include <weft/numa.h>
#include <weft/process.h>
#include <weft/runtime.h>

#include "base/options.h"
#include "syscall/serve/server.h"

/* Within the 30 s that container managers allow between SIGTERM and SIGKILL. */
#define DEFAULT_DRAIN_NS (20 * WEFT_SECOND)
/* A busy client's next request is on its way about one round trip after the last reply. */
#define LAST_CALL_NS (100 * WEFT_MILLISECOND)
/* Other code may free a descriptor without telling us, so a shortage is also retried by time. */
#define FIRST_BACK_OFF_NS WEFT_MILLISECOND
#define LONGEST_BACK_OFF_NS (100 * WEFT_MILLISECOND)

struct service {
	struct server server;
	int listener;
	weft_cpu *cpus; /* in the order that Ps take them; NULL on a machine with one node */
	unsigned cpu_count, accepted;
	weft_group *front;
	weft_group *watch;
	weft_signals *signals;
	atomic_bool cut_short;
};

static bool is_shortage(int error)
{
	return error == -EMFILE || error == -ENFILE || error == -ENOBUFS || error == -ENOMEM;
}

/* Parks until fewer than count connections are open. */
static int await_fewer_than(struct server *server, unsigned count, int64_t deadline)
{
	int error = 0;

	weft_mutex_lock(&server->lock);
	while (!error && server->conn_count >= count)
		error = weft_cond_wait(&server->conn_ended, &server->lock, deadline);
	weft_mutex_unlock(&server->lock);
	return error;
}

/* Parks until a connection ends, or for *delay, which then grows. False if it is time to stop. */
static bool back_off(struct server *server, int64_t *delay, int64_t deadline)
{
	int64_t until = weft_after(*delay);

	if (until > deadline)
		return false;
	*delay = LESSER(2 * *delay, LONGEST_BACK_OFF_NS);
	weft_mutex_lock(&server->lock);
	weft_cond_wait(&server->conn_ended, &server->lock, until);
	weft_mutex_unlock(&server->lock);
	return !weft_cancelled();
}

static weft_task_options task_in(weft_group *group, const struct server *server)
{
	return (weft_task_options){.size = sizeof(weft_task_options),
				   .group = group,
				   .stack_size = server->options.stack_size};
}

/* Deals connections to the nodes, one for each P in turn. Within a node, idle Ps steal them. */
static int start_conn(struct service *service, int fd)
{
	weft_task_options task = task_in(service->server.handlers, &service->server);

	if (service->cpus) {
		unsigned proc = service->accepted++ % (unsigned)weft_procs();

		task.placement = WEFT_NODE_PREFER;
		task.node = service->cpus[proc % service->cpu_count].node;
	}
	return wf_conn_start(&service->server, fd, &task);
}

/* Accepts one connection and starts its task, sitting out any shortage. */
static int admit(struct service *service, int64_t deadline)
{
	struct server *server = &service->server;
	int64_t delay = FIRST_BACK_OFF_NS;
	int error = 0, fd;

	if (server->options.max_connections)
		error = await_fewer_than(server, server->options.max_connections, deadline);
	if (error)
		return error;
	while (is_shortage(fd = weft_accept(service->listener, deadline)))
		if (!back_off(server, &delay, deadline))
			return fd;
	if (fd < 0)
		return fd;
	while (is_shortage(error = start_conn(service, fd)) && back_off(server, &delay, deadline))
		;
	if (error)
		weft_close(fd);
	return error;
}

static int accept_until_stopped(void *arg)
{
	int error;

	while (!(error = admit(arg, WEFT_FOREVER)))
		;
	return weft_cancelled() ? 0 : error;
}

static int watch_signals(void *arg)
{
	struct service *service = arg;

	if (weft_signals_wait(service->signals, WEFT_FOREVER) < 0)
		return 0;
	weft_group_cancel(service->front);
	if (weft_signals_wait(service->signals, WEFT_FOREVER) < 0)
		return 0;
	atomic_store(&service->cut_short, true);
	weft_group_cancel(service->server.handlers);
	return 0;
}

/* Closing a listener resets the connections in its queue, whose clients think they are in. */
static void admit_queued(struct service *service)
{
	for (int count = 0; count < SOMAXCONN && !admit(service, 0); count++)
		;
}

static int drain(struct service *service)
{
	struct server *server = &service->server;
	int64_t deadline = weft_after(server->options.drain_ns);
	int64_t last_call = weft_after(LESSER(LAST_CALL_NS, server->options.drain_ns / 2));

	/* Sequentially consistent; pairs with the store and the load in peek_while_idle(). */
	atomic_store(&server->idle_deadline, last_call);
	wf_conns_wake_idle(server);

	int error = weft_group_wait(server->handlers, NULL, deadline);

	return atomic_load(&service->cut_short) ? -ETIMEDOUT : error;
}

static int read_options(weft_serve_options *options, const weft_serve_options *given)
{
	int error = wf_options_copy(options, sizeof *options, given,
				    SIZE_THROUGH(weft_serve_options, flags));

	if (error || options->drain_ns < 0 || options->flags & ~WEFT_SERVE_SIGNALS)
		return -EINVAL;
	if (!options->drain_ns)
		options->drain_ns = DEFAULT_DRAIN_NS;
	return 0;
}

static int find_nodes(struct service *service)
{
	if (weft_node_list(NULL, 0) == 1)
		return 0;
	service->cpus = calloc(WEFT_MAX_PROCS, sizeof *service->cpus);

	int count = service->cpus ? weft_cpu_list(service->cpus, WEFT_MAX_PROCS) : -ENOMEM;

	if (count < 0)
		return count;
	service->cpu_count = (unsigned)LESSER(count, WEFT_MAX_PROCS);
	return 0;
}

/* Shielded. */
static int start_service(struct service *service)
{
	service->server.handlers = weft_group_new(0);
	if (!service->front || !service->server.handlers || find_nodes(service))
		return -ENOMEM;
	if (service->server.options.flags & WEFT_SERVE_SIGNALS) {
		service->watch = weft_group_new(0);
		service->signals = weft_signals_new((int[]){SIGTERM, SIGINT}, 2);
		if (!service->watch || !service->signals)
			return -errno;

		int error = weft_group_go(service->watch, watch_signals, service);

		if (error)
			return error;
	}

	/* With a handler's stack size, so that a bad one is refused before any client comes. */
	weft_task_options acceptor = task_in(service->front, &service->server);

	acceptor.name = "weft_serve";
	return weft_go_with(&acceptor, accept_until_stopped, service);
}

int weft_serve(int listener, const weft_serve_options *options, weft_handler *handler, void *arg)
{
	struct service service = {
		.server = {.handler = handler, .arg = arg, .idle_deadline = WEFT_FOREVER},
		.listener = listener,
	};
	int error = handler ? read_options(&service.server.options, options) : -EINVAL;

	if (error || !weft_task_id()) {
		weft_close(listener);
		return error ? error : -EPERM;
	}
	service.front = weft_group_new(0);
	weft_shield_begin();
	error = start_service(&service);
	if (!error)
		weft_group_wait(service.front, &error, WEFT_FOREVER);
	if (!error)
		admit_queued(&service);
	weft_close(listener);

	int drained = service.server.handlers ? drain(&service) : 0;

	weft_group_free(service.watch);
	weft_group_free(service.server.handlers);
	weft_group_free(service.front);
	weft_signals_free(service.signals);
	free(service.cpus);
	weft_shield_end();
	return error ? error : drained;
}
