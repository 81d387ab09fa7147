#include "base/clock.h"

#include <sys/prctl.h>

void wf_be_punctual(bool punctual)
{
	/* Zero stands for the slack that the thread began with. */
	/* Valgrind checks the unused arguments too. */
	prctl(PR_SET_TIMERSLACK, punctual ? WEFT_MICROSECOND : 0, 0L, 0L, 0L);
}

int64_t weft_now(void)
{
	return wf_now();
}

int64_t weft_after(int64_t ns)
{
	int64_t deadline;

	return __builtin_add_overflow(wf_now(), ns, &deadline) ? WEFT_FOREVER : deadline;
}
