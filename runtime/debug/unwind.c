#include "runtime/debug/unwind.h"

#include <setjmp.h>
#include <signal.h>
#include <unistd.h>
#include <unwind.h>
#include <weft/base.h>

enum {
	/* The unwinder reports wf_backtrace_from() first. */
	OWN_FRAMES = 1,
	/* A damaged stack can lead in a circle. */
	LONGEST_WALK = 100000,
	ENTRY_CODE_SIZE = 8,
	FRAME_ALIGNMENT = 16,
	MOST_GUESSES = 1000,
};

struct walk {
	struct frame from;
	struct calls *calls;
	int steps;
};

void wf_backtrace_from(_Unwind_Trace_Fn trace, void *arg, const struct frame *from);

static bool catching;
static sigjmp_buf *way_out;

static void on_fault(int signal)
{
	(void)signal;
	if (!way_out)
		_exit(EFAULT);
	siglongjmp(*way_out, 1);
}

void wf_catch_faults(void)
{
	static const int faults[] = {SIGSEGV, SIGBUS, SIGABRT, SIGALRM};
	struct sigaction action = {.sa_handler = on_fault, .sa_flags = SA_NODEFER};
	sigset_t caught;

	sigemptyset(&caught);
	for (size_t i = 0; i < COUNT_OF(faults); i++) {
		sigaction(faults[i], &action, NULL);
		sigaddset(&caught, faults[i]);
	}
	pthread_sigmask(SIG_UNBLOCK, &caught, NULL);
	catching = true;
}

bool wf_try(void (*fn)(void *arg), void *arg)
{
	sigjmp_buf here;

	if (!catching) {
		fn(arg);
		return true;
	}
	way_out = &here;
	/* ThreadSanitizer blocks every signal in a handler, so the jump has to restore the mask. */
	if (sigsetjmp(here, true)) {
		way_out = NULL;
		return false;
	}
	fn(arg);
	way_out = NULL;
	return true;
}

static _Unwind_Reason_Code stop_at_once(struct _Unwind_Context *context, void *arg)
{
	(void)context;
	(void)arg;
	return _URC_END_OF_STACK;
}

void wf_unwind_prepare(void)
{
	_Unwind_Backtrace(stop_at_once, NULL);
}

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *arg)
{
	struct walk *walk = arg;
	struct calls *calls = walk->calls;
	int is_exact;
	uintptr_t pc = _Unwind_GetIPInfo(context, &is_exact);

	if (walk->steps++ < OWN_FRAMES)
		return _URC_NO_REASON;
	calls->whole = pc - (uintptr_t)wf_context_entry < ENTRY_CODE_SIZE;
	if (calls->whole || !pc || walk->steps > LONGEST_WALK)
		return _URC_END_OF_STACK;
	if (calls->count < MOST_FRAMES)
		calls->pcs[calls->count++] = pc - !is_exact;
	return _URC_NO_REASON;
}

static void take_walk(void *walk)
{
	wf_backtrace_from(note_frame, walk, &((struct walk *)walk)->from);
}

void wf_unwind(struct frame from, struct calls *calls)
{
	calls->count = 0;
	calls->whole = calls->guessed = false;
	wf_try(take_walk, &(struct walk){from, calls, 0});
}

static const void *function_at(uintptr_t pc)
{
	return _Unwind_FindEnclosingFunction((void *)(pc + 1)); // NOLINT(performance-no-int-to-ptr)
}

/* What a function's earlier calls left in its variables looks like frames that lead back to it. */
static bool comes_again(const struct calls *calls, int index)
{
	for (int i = index + 1; i < calls->count; i++)
		if (function_at(calls->pcs[i]) == function_at(calls->pcs[index]))
			return true;
	return false;
}

/*
 * The walk sticks at the first function that keeps its frame in the frame pointer. That points to
 * a return address, so each such place is tried until one leads to the start of the task.
 */
__attribute__((no_sanitize("address"))) void wf_unwind_guessing(struct frame from, const void *top,
								struct calls *calls)
{
	struct calls guess;
	int guesses = 0;

	wf_unwind(from, calls);
	for (from.fp = ROUND_UP(from.sp, FRAME_ALIGNMENT);
	     !calls->whole && calls->count && from.fp < (uintptr_t)top && guesses < MOST_GUESSES;
	     from.fp += FRAME_ALIGNMENT) {
		const uintptr_t *record = (void *)from.fp; // NOLINT(performance-no-int-to-ptr)

		if (!record[1] || !function_at(record[1] - 1))
			continue;
		guesses++;
		wf_unwind(from, &guess);
		if (guess.whole && !comes_again(&guess, calls->count - 1)) {
			*calls = guess;
			calls->guessed = true;
		}
	}
}
