/* Waiting for time alone, and the calls that ask about or hide cancellation. */
#include "base/clock.h"
#include "runtime/wait/wait.h"

static int sleep_until(int64_t when, bool passed)
{
	struct wait_terms terms = {.reason = "sleep", .deadline = when, .cancellable = true};
	struct machine *m = wf_enter();
	int result = wf_wait_refusal(m);

	if (result || passed) {
		wf_spend(&m);
	} else {
		result = wf_wait_park(&m, wf_wait_begin(m, terms), terms);
		if (result == -ETIMEDOUT && (!m || when <= wf_task_deadline(m->task)))
			result = 0;
	}
	wf_leave(m);
	return result;
}

int weft_sleep_until(int64_t when)
{
	return sleep_until(when, wf_expired(when));
}

int weft_sleep(int64_t ns)
{
	return sleep_until(weft_after(ns), ns <= 0);
}

bool weft_cancelled(void)
{
	return wf_wait_refusal(wf_self()) != 0;
}

void weft_shield_begin(void)
{
	struct machine *m = wf_self();

	if (m && !++m->task->shields)
		wf_fatal("weft_shield_begin: shields are nested over %d deep", UINT16_MAX);
}

void weft_shield_end(void)
{
	struct machine *m = wf_self();

	if (m && !m->task->shields--)
		wf_fatal("weft_shield_end: the task has no shield");
}
