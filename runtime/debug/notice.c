#include "runtime/debug/notice.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "runtime/debug/observe.h"
#include "runtime/debug/peek.h"
#include "runtime/debug/portrait.h"
#include "runtime/debug/reporter.h"
#include "runtime/debug/symbols.h"

enum {
	PENDING = 16,
	REMEMBERED = 64,
};

/* Between two notices of one kind about the same function. */
#define SILENCE_NS (10 * WEFT_SECOND)

struct notice {
	bool is_hog;
	weft_fn *fn;
	int64_t at;
	int64_t for_ns;
	const struct task *task;
	uint64_t id;
	char name[SHORT_NAME_SIZE];
};

static struct {
	/* A ring with one writer and one reader. */
	struct notice pending[PENDING];
	_Atomic uint32_t head;
	_Atomic uint32_t tail;
	/* sysmon. */
	struct notice recent[REMEMBERED];
} notices;

void wf_notices_reset(void)
{
	memset(&notices, 0, sizeof notices);
}

/* Returns where to remember it, or NULL if it is too soon. */
static struct notice *place_for(const struct notice *notice)
{
	struct notice *vacant = NULL;

	for (struct notice *old = notices.recent; old < notices.recent + REMEMBERED; old++) {
		if (!old->at || notice->at - old->at >= SILENCE_NS)
			vacant = old;
		else if (old->fn == notice->fn && old->is_hog == notice->is_hog)
			return NULL;
	}
	return vacant;
}

GLIMPSES static void post(const struct machine *m, bool is_hog, int64_t for_ns)
{
	struct notice notice = {is_hog, .at = wf_now(), .for_ns = for_ns, .task = wf_peek_task(m)};
	uint32_t tail = PEEK(notices.tail);

	if (!notice.task || tail - atomic_load(&notices.head) == PENDING)
		return;
	notice.fn = GLIMPSE(notice.task->fn);
	notice.id = GLIMPSE(notice.task->id);

	struct notice *place = place_for(&notice);

	if (!place)
		return;
	wf_peek_name(notice.task, notice.name, sizeof notice.name);
	notices.pending[tail % PENDING] = *place = notice;
	atomic_store(&notices.tail, tail + 1);
	wf_reporter_rouse();
}

/* The task must still be the one that sysmon has been timing. */
void wf_observe_hog(const struct proc *p)
{
	if (wf_observing.notices && p->seen.ran_ns >= wf_rt.config.slice_ns &&
	    p->seen.tick == PEEK(p->tick))
		post(p->seen.holder, true, p->seen.ran_ns);
}

void wf_observe_blocked(struct proc *p, struct machine *m, bool announced)
{
	POKE(m->absence.since, wf_now());
	wf_observe_parting(p, announced ? "blocking call" : "blocked");
	if (wf_observing.notices && !announced)
		post(m, false, 0);
}

static void put_headline(struct output *out, const struct notice *notice)
{
	wf_put(out, "weft: ");
	wf_put_task(out, notice->id, notice->name);
	wf_put(out, " of ");
	wf_put_function(out, (uintptr_t)notice->fn);
	if (notice->is_hog) {
		wf_put(out, " hogs a P: it has computed for ");
		wf_put_duration(out, notice->for_ns);
		wf_put(out, " without waiting\n");
	} else {
		wf_put(out, " blocks its thread, in a call that it did not announce\n");
	}
}

/* The stack is left out if the task has since parked or ended. */
static int print(const struct snapshot *snapshot, struct output *out)
{
	const struct notice *notice = snapshot->arg;
	struct likeness likeness;
	struct particulars particulars;

	put_headline(out, notice);
	wf_portray(snapshot, notice->task, &likeness, &particulars);
	if (particulars.id == notice->id && particulars.thread && !likeness.reason)
		wf_put_stack(out, &likeness);
	return 0;
}

void wf_notices_print(void)
{
	for (uint32_t head = PEEK(notices.head); head != atomic_load(&notices.tail); head++) {
		const struct notice *notice = &notices.pending[head % PENDING];
		struct snapshot snapshot = {.fd = STDERR_FILENO, .print = print, .arg = notice};

		/* The runtime is stopping. */
		if (wf_snapshot(&snapshot) == -ESRCH) {
			struct output out = {.fd = STDERR_FILENO};

			put_headline(&out, notice);
			wf_flush(&out);
		}
		atomic_store(&notices.head, head + 1);
	}
}
