#include "base/clock.h"

int64_t weft_now(void)
{
	return wf_now();
}

int64_t weft_after(int64_t ns)
{
	int64_t deadline;

	return __builtin_add_overflow(wf_now(), ns, &deadline) ? WEFT_FOREVER : deadline;
}
