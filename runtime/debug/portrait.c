#include "runtime/debug/portrait.h"

#include <inttypes.h>
#include <string.h>

#include "runtime/debug/peek.h"
#include "runtime/debug/symbols.h"

static const struct machine *thread_of(const struct task *g)
{
	const struct machine *m = atomic_load(&wf_rt.machines);

	while (m && wf_peek_task(m) != g)
		m = m->next;
	return m;
}

static const struct pose *pose_of(const struct snapshot *snapshot, const struct machine *m)
{
	return PEEK(m->pose.sitting) == snapshot->sitting && m->pose.task == m->task ? &m->pose
										     : NULL;
}

static void unwind_thread(const struct machine *m, const struct pose *pose, struct calls *calls)
{
	const struct standstill *at = PEEK(m->standstill);
	const struct stack *stack = m->task->stack;
	bool announced = PEEK(m->where) == IN_SYSCALL;

	if (at) {
		wf_unwind(at->interrupted ? wf_frame_of_signal(at->interrupted)
					  : wf_frame_of_registers(at->registers),
			  calls);
		return;
	}
	if (pose) {
		struct frame from = pose->frame;
		bool lacks_fp = pose->kind == POSE_BLOCKED;

		if (lacks_fp && announced)
			from.fp = wf_frame_of_registers(m->call_registers).fp;
		if (lacks_fp && stack && from.sp >= (uintptr_t)stack->low)
			wf_unwind_guessing(from, stack, calls);
		else
			wf_unwind(from, calls);
	}
	if (announced && !calls->whole) {
		struct calls outer;

		wf_unwind(wf_frame_of_registers(m->call_registers), &outer);
		if (outer.whole)
			*calls = outer;
	}
}

/* As far as sysmon has noticed. */
static int64_t running_since(const struct machine *m)
{
	const struct proc *p = m->proc;

	if (wf_holder(p) != m)
		return GREATER(PEEK(m->absence.since), m->released_at);
	return p->seen.holder == m && p->seen.tick == PEEK(p->tick) ? p->seen.since : 0;
}

static void portray_on_thread(const struct snapshot *snapshot, const struct machine *m,
			      struct likeness *likeness, struct particulars *particulars)
{
	const struct pose *pose = pose_of(snapshot, m);

	particulars->thread = PEEK(m->thread.id);
	if (!snapshot->refusal || snapshot->is_still)
		unwind_thread(m, pose, &likeness->calls);
	likeness->is_elusive = !snapshot->refusal && !likeness->calls.count;
	if (likeness->reason)
		return;
	/* A hog that has lost its P runs on until the signal reaches it. */
	if (PEEK(m->standstill) || PEEK(m->attention) & ATTEND_QUEUED) {
		likeness->state = "waiting for a P";
		particulars->since = m->queued_at;
		return;
	}
	if (pose ? pose->kind == POSE_BLOCKED : PEEK(m->where) == IN_SYSCALL)
		likeness->state = "blocked";
	particulars->since = running_since(m);
}

GLIMPSES void wf_portray(const struct snapshot *snapshot, const struct task *g,
			 struct likeness *likeness, struct particulars *particulars)
{
	static const char *const states[] = {[TASK_FREE] = "ended",
					     [TASK_HELD] = "held by a group's limit",
					     [TASK_RUNNABLE] = "runnable",
					     [TASK_RUNNING] = "running",
					     [TASK_WAITING] = "waiting"};
	uint8_t state = PEEK(g->state);
	const struct stack *top = GLIMPSE(g->stack);
	struct stack stack = {.sp = NULL};

	*likeness = (struct likeness){.state = states[state], .fn = g->fn, .origin = g->origin};
	*particulars = (struct particulars){.task = g, .id = g->id};
	if (!top) {
		if (state == TASK_RUNNABLE)
			likeness->state = "not started";
		return;
	}
	wf_peek(&stack, top, sizeof stack);
	if (state == TASK_WAITING) {
		likeness->reason = stack.wait_reason;
		particulars->object = stack.wait_object;
		particulars->since = stack.wait_since;
	}

	const struct machine *m = PEEK(stack.sp) ? NULL : thread_of(g);

	if (m)
		portray_on_thread(snapshot, m, likeness, particulars);
	else if (PEEK(stack.sp) && (!snapshot->refusal || snapshot->is_still))
		wf_unwind(wf_frame_of_context(PEEK(stack.sp)), &likeness->calls);
}

void wf_put_task(struct output *out, uint64_t id, const char *name)
{
	wf_put(out, "task %" PRIu64, id);
	if (*name) {
		wf_put(out, " \"");
		wf_put_escaped(out, name);
		wf_put(out, "\"");
	}
}

static bool has_prefix(const struct symbol *symbol, const char *prefix)
{
	return symbol->function && !strncmp(symbol->function, prefix, strlen(prefix));
}

static void put_symbol_line(struct output *out, const char *lead, const struct symbol *symbol)
{
	wf_put(out, "    %s ", lead);
	wf_put_symbol(out, symbol);
	wf_put(out, "\n");
}

/* How weft parks a task is of no interest, so that stack starts at the weft call. */
static int first_to_show(const struct symbol *symbols, int count)
{
	for (int i = 0; i < count && has_prefix(&symbols[0], "wf_"); i++)
		if (has_prefix(&symbols[i], "weft_"))
			return i;
	return 0;
}

void wf_put_stack(struct output *out, const struct likeness *likeness)
{
	const struct calls *calls = &likeness->calls;
	struct symbol symbols[MOST_FRAMES * MOST_INLINED];
	int count = 0;

	for (int i = 0; i < calls->count; i++)
		count += wf_symbols_at(calls->pcs[i], symbols + count);
	for (int i = first_to_show(symbols, count); i < count; i++)
		if (!has_prefix(&symbols[i], "wf_"))
			put_symbol_line(out, "at", &symbols[i]);
	if (calls->count == MOST_FRAMES || (calls->count && !calls->whole))
		wf_put(out, "    ...\n");
	if (likeness->is_elusive)
		wf_put(out, "    (no stack: its thread could not be stopped)\n");
	if (calls->guessed)
		wf_put(out, "    (some callers were found by searching the stack)\n");
	wf_symbols_at((uintptr_t)likeness->origin - 1, symbols);
	put_symbol_line(out, "started by", symbols);
}
