/*
 * One served connection: its task, its idle wait and its close.
 *
 * A drain must end idle waits and leave requests alone, and a handler may have received the first
 * bytes of a request without having run yet. So the drain does nothing to the socket, as shutdown()
 * would. It interrupts the handler's read, which loses no byte and leaves other tasks' calls on the
 * socket alone, and the handler then looks once more and decides for itself.
 *
 * The interrupt must not hit the handler's later reads. The drain makes it under the server's lock,
 * having moved the connection from IDLE to WAKING. A handler that finds WAKING as it goes back to
 * BUSY takes that lock, and so lifts the interrupt only after it was made.
 */
#include <linux/sockios.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <weft/io.h>
#include <weft/net.h>

#include "runtime/io/interrupt.h"
#include "syscall/serve/reader.h"
#include "syscall/serve/server.h"

/* The longest that a close waits for its last bytes to be acknowledged, and how often it looks. */
#define LINGER_NS (2 * WEFT_SECOND)
#define LINGER_STEP_NS (10 * WEFT_MILLISECOND)

enum activity {
	BUSY,
	IDLE,
	WAKING
};

struct weft_conn {
	struct server *server;
	int fd;
	_Atomic enum activity activity;
	uint64_t idler; /* the task in weft_conn_await(); published by IDLE */

	/* Only the handler's task. */
	bool aborted;

	/* Under the server's lock. */
	struct list_link link;
};

int weft_conn_fd(const weft_conn *conn)
{
	return conn->fd;
}

bool weft_conn_draining(const weft_conn *conn)
{
	return PEEK(conn->server->idle_deadline) != WEFT_FOREVER;
}

void weft_conn_abort(weft_conn *conn)
{
	conn->aborted = true;
}

void wf_conns_wake_idle(struct server *server)
{
	weft_mutex_lock(&server->lock);
	for (struct list_link *link = server->conns.first; link; link = link->next) {
		weft_conn *conn = CONTAINER_OF(link, weft_conn, link);
		enum activity seen = IDLE;

		if (atomic_compare_exchange_strong(&conn->activity, &seen, WAKING))
			wf_fd_interrupt_reader(conn->fd, conn->idler);
	}
	weft_mutex_unlock(&server->lock);
}

/* Peeks at one byte. Also fails with -ETIMEDOUT if a drain has begun, before or meanwhile. */
static ssize_t peek_while_idle(weft_conn *conn, weft_reader *reader, int64_t deadline)
{
	struct server *server = conn->server;
	ssize_t held = -ETIMEDOUT;

	conn->idler = weft_task_id();
	/* Sequentially consistent, as in drain(): either it sees IDLE or this sees its deadline. */
	atomic_store(&conn->activity, IDLE);
	if (atomic_load(&server->idle_deadline) == WEFT_FOREVER)
		held = weft_reader_peek(reader, 1, NULL, deadline);
	if (atomic_exchange(&conn->activity, BUSY) == WAKING) {
		weft_mutex_lock(&server->lock);
		wf_fd_interrupt_reader(conn->fd, 0);
		weft_mutex_unlock(&server->lock);
	}
	return held;
}

int weft_conn_await(weft_conn *conn, weft_reader *reader, int64_t deadline)
{
	if (weft_reader_peek(reader, 0, NULL, 0) > 0)
		return 0;

	ssize_t held = wf_reader_flush_tied(reader, deadline);

	if (held)
		return (int)held;
	held = peek_while_idle(conn, reader, deadline);
	if (held == -ETIMEDOUT && weft_conn_draining(conn)) {
		int64_t last_call = PEEK(conn->server->idle_deadline);

		held = weft_reader_peek(reader, 1, NULL, LESSER(deadline, last_call));
		if (held == -ETIMEDOUT)
			return -ESHUTDOWN;
	}
	return held < 0 ? (int)held : 0;
}

/* queue is SIOCINQ for bytes that are unread, or SIOCOUTQ for those that are undelivered. */
static bool holds_bytes(int fd, unsigned long queue)
{
	int count = 0;

	return !ioctl(fd, queue, &count) && count > 0;
}

/* Not inlined, or every connection would touch another page of its stack as it ends. */
static SLOW_PATH ssize_t discard_input(int fd)
{
	char discarded[4096];

	return weft_read(fd, discarded, sizeof discarded, weft_after(LINGER_STEP_NS));
}

/*
 * Input that meets a closed socket is answered with a reset, which drops whatever is still to be
 * sent. So input is discarded until the peer has finished, or has all our bytes and is quiet.
 */
static void linger(int fd)
{
	if ((!holds_bytes(fd, SIOCOUTQ) && !holds_bytes(fd, SIOCINQ)) || weft_shutdown(fd, SHUT_WR))
		return;

	int64_t deadline = weft_after(LINGER_NS);
	ssize_t count;

	do {
		count = discard_input(fd);
	} while ((count > 0 || (count == -ETIMEDOUT && holds_bytes(fd, SIOCOUTQ))) &&
		 weft_now() < deadline);
}

static void enrol(weft_conn *conn)
{
	struct server *server = conn->server;

	weft_mutex_lock(&server->lock);
	wf_list_append(&server->conns, &conn->link);
	server->conn_count++;
	weft_mutex_unlock(&server->lock);
}

static void retire(weft_conn *conn)
{
	struct server *server = conn->server;

	weft_mutex_lock(&server->lock);
	wf_list_remove(&server->conns, &conn->link);
	server->conn_count--;
	weft_mutex_unlock(&server->lock);
	weft_cond_signal(&server->conn_ended);
	free(conn);
}

static int serve_conn(void *arg)
{
	weft_conn *conn = arg;

	conn->server->handler(conn, conn->server->arg);
	if (conn->aborted || weft_cancelled())
		setsockopt(conn->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
			   sizeof(struct linger));
	else
		linger(conn->fd);
	weft_close(conn->fd);
	retire(conn);
	return 0;
}

int wf_conn_start(struct server *server, int fd, const weft_task_options *task)
{
	weft_conn *conn = malloc(sizeof *conn);

	if (!conn)
		return -ENOMEM;
	*conn = (weft_conn){.server = server, .fd = fd, .activity = BUSY};
	enrol(conn);

	int error = weft_go_with(task, serve_conn, conn);

	if (error)
		retire(conn);
	return error;
}
