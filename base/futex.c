#include "base/futex.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

bool wf_signals_are_deferred;

void wf_take_deferred_signals(void)
{
	if (wf_signals_are_deferred)
		clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0});
}

bool wf_futex_wait(_Atomic uint32_t *word, uint32_t value, int64_t deadline)
{
	struct timespec until = wf_timespec(deadline < 0 ? 0 : deadline);
	int saved_errno = errno;
	/* After a handler the kernel restarts only a sleep that has no limit. */
	bool unlimited = deadline == WEFT_FOREVER && !wf_signals_are_deferred;

	wf_take_deferred_signals();

	long result = syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, value,
			      unlimited ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY);
	bool timed_out = result < 0 && errno == ETIMEDOUT;

	wf_take_deferred_signals();
	errno = saved_errno;
	return !timed_out;
}

void wf_nap(int64_t ns)
{
	_Atomic uint32_t never = 0;

	wf_futex_wait(&never, 0, wf_now() + ns);
}

void wf_futex_wake(_Atomic uint32_t *word, int count)
{
	int saved_errno = errno;

	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, count);
	errno = saved_errno;
}
