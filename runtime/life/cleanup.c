#include "runtime/life/cleanup.h"

#include "base/compiler.h"

static _Atomic(struct cleanup *) cleanups;

void wf_at_stop(struct cleanup *cleanup)
{
	cleanup->next = PEEK(cleanups);
	while (!atomic_compare_exchange_weak(&cleanups, &cleanup->next, cleanup))
		;
}

void wf_run_cleanups(void)
{
	for (struct cleanup *cleanup = atomic_exchange(&cleanups, NULL), *next; cleanup;
	     cleanup = next) {
		next = cleanup->next;
		cleanup->run(cleanup);
	}
}
