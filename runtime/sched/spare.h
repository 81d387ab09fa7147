/* Ms that have neither a task nor a P. Only the keeper can make more, so some are kept ready. */
#pragma once

#include "runtime/sched/proc.h"

enum {
	SPARES_KEPT = 2,
};

/* Takes one, from the node if it has any. Without one, sets wf_rt.short_of_threads. */
struct machine *wf_spare_take(struct node *node);

/* Has the keeper make more if they are low. Hold no lock. */
void wf_spare_restock(void);

/* Sleeps as a spare until m has a P. False if the thread should end. */
bool wf_spare_wait(struct machine *m, struct node *node, bool is_new);

/* For the keeper: how many to start; how many it has started, or failed to (negative). */
int wf_spare_shortfall(void);
void wf_spare_expect(int count);

/* Takes one that has been spare since before a time, if more than the usual stock is left. */
struct machine *wf_spare_take_stale(int64_t before);
bool wf_spare_surplus(void);

void wf_spare_reset(void);
