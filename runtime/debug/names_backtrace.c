/* Names from libbacktrace, which gets its memory from mmap() and never gives it back. */
#include "base/compiler.h"
#include "runtime/debug/libbacktrace.h"
#include "runtime/debug/symbols.h"

#include BACKTRACE_HEADER

struct finds {
	struct symbol *found;
	int count;
};

static _Atomic(struct backtrace_state *) state;

/* An object that has no debugging information is no fault. */
static void ignore(void *data, const char *message, int error)
{
	(void)data;
	(void)message;
	(void)error;
}

/* The last place is kept for the outermost function. */
static int add(void *data, uintptr_t pc, const char *file, int line, const char *function)
{
	struct finds *finds = data;

	finds->count = LESSER(finds->count + 1, MOST_INLINED);
	finds->found[finds->count - 1] = (struct symbol){function, file, line, pc};
	return 0;
}

static void name_last(void *data, uintptr_t pc, const char *name, uintptr_t start, uintptr_t size)
{
	struct finds *finds = data;

	(void)pc;
	(void)start;
	(void)size;
	finds->found[finds->count - 1].function = name;
}

int wf_names_find(uintptr_t pc, struct symbol found[MOST_INLINED])
{
	struct finds finds = {found, 0};

	if (!state)
		state = backtrace_create_state(NULL, true, ignore, NULL);
	if (!state)
		return 0;
	backtrace_pcinfo(state, pc, add, ignore, &finds);
	if (!finds.count)
		add(&finds, pc, NULL, 0, NULL);
	if (!found[finds.count - 1].function)
		backtrace_syminfo(state, pc, name_last, ignore, &finds);
	return finds.count;
}

void wf_names_forget(void)
{
	state = NULL;
}
