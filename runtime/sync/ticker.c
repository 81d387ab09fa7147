#include "runtime/sync/ticker.h"

#include <limits.h>
#include <stdlib.h>
#include <weft/chan.h>

#include "base/clock.h"
#include "base/report.h"

static void require_ticker(const weft_ticker *ticker, const char *call)
{
	if (!ticker)
		wf_fatal("%s: the ticker is NULL", call);
}

weft_ticker *weft_ticker_new(int64_t period_ns)
{
	if (period_ns <= 0) {
		errno = EINVAL;
		return NULL;
	}

	weft_ticker *ticker = malloc(sizeof *ticker);

	if (ticker)
		*ticker = (weft_ticker){.period_ns = period_ns, .next_tick = weft_after(period_ns)};
	return ticker;
}

int wf_ticker_take(weft_ticker *ticker)
{
	int64_t now = wf_now();
	int result = NOT_READY;

	wf_spin_lock(&ticker->port.lock);
	if (PEEK(ticker->port.closed)) {
		result = -EPIPE;
	} else if (now >= ticker->next_tick) {
		int64_t due = (now - ticker->next_tick) / ticker->period_ns + 1;

		ticker->next_tick += due * ticker->period_ns;
		result = (int)LESSER(due, INT_MAX);
	}
	wf_spin_unlock(&ticker->port.lock);
	return result;
}

int weft_ticker_wait(weft_ticker *ticker, int64_t deadline)
{
	require_ticker(ticker, __func__);

	weft_case tick = weft_case_tick(ticker);
	int chosen = weft_select(&tick, 1, deadline);

	return chosen < 0 ? chosen : tick.result;
}

int weft_ticker_reset(weft_ticker *ticker, int64_t period_ns)
{
	require_ticker(ticker, __func__);
	if (period_ns <= 0)
		return -EINVAL;

	int64_t next_tick = weft_after(period_ns);
	struct machine *m = wf_enter();

	wf_spin_lock(&ticker->port.lock);
	POKE(ticker->port.closed, false);
	ticker->period_ns = period_ns;
	ticker->next_tick = next_tick;
	wf_port_unlock_waking_all(m, &ticker->port, NOT_READY);
	wf_leave(m);
	return 0;
}

void weft_ticker_stop(weft_ticker *ticker)
{
	require_ticker(ticker, __func__);
	wf_port_close(&ticker->port);
}

void weft_ticker_free(weft_ticker *ticker)
{
	if (ticker)
		wf_port_free(&ticker->port, __func__);
}
