/* Releasing, when the runtime stops, what a part of it took on first use. */
#pragma once

struct cleanup {
	void (*run)(struct cleanup *cleanup);
	struct cleanup *next;
};

/* Runs cleanup once, after every task has ended; the newest first. Any thread; takes no lock. */
void wf_at_stop(struct cleanup *cleanup);

void wf_run_cleanups(void);
