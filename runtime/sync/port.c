#include "runtime/sync/port.h"

#include <stdlib.h>

#include "base/report.h"

void wf_port_unlock_waking_all(struct machine *m, struct port *port, int outcome)
{
	struct list claimed = {0};

	wf_waitq_claim_all(&port->queues[RECEIVERS], &claimed);
	wf_waitq_claim_all(&port->queues[SENDERS], &claimed);
	wf_spin_unlock(&port->lock);
	wf_waitq_wake_all(m, &claimed, outcome);
}

void wf_port_close(struct port *port)
{
	struct machine *m = wf_enter();

	wf_spin_lock(&port->lock);
	POKE(port->closed, true);
	wf_port_unlock_waking_all(m, port, -EPIPE);
	wf_leave(m);
}

static bool is_unwanted(const struct port *port)
{
	return port->freed && !port->pins && !port->queues[RECEIVERS].leaving &&
	       !port->queues[SENDERS].leaving;
}

void wf_port_free(struct port *port, const char *call)
{
	struct machine *m = wf_enter();

	wf_spin_lock(&port->lock);
	if (wf_waitq_claim(&port->queues[RECEIVERS]) || wf_waitq_claim(&port->queues[SENDERS]))
		wf_fatal("%s: a task or thread is still waiting on it", call);
	port->freed = true;

	bool last = is_unwanted(port);

	wf_spin_unlock(&port->lock);
	wf_leave(m);
	if (last)
		free(port);
}

bool wf_port_leave(struct port *port, enum side side, struct wait_link *link)
{
	wf_spin_lock(&port->lock);
	wf_waitq_leave(&port->queues[side], link);

	bool last = is_unwanted(port);

	wf_spin_unlock(&port->lock);
	return last;
}

bool wf_port_unpin(struct port *port)
{
	wf_spin_lock(&port->lock);
	port->pins--;

	bool last = is_unwanted(port);

	wf_spin_unlock(&port->lock);
	return last;
}
