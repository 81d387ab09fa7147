/*
 * The leak check at exit() scans threads' stacks but no mapping, so it would report all that parked
 * tasks and the runtime still hold. An exit handler names those as roots before the check runs.
 *
 * Tasks go on running in between, so from then on each new task is named as it is made, and each
 * stack as it is left. A lock that every switch holds puts the switch wholly before the handler's
 * scan or wholly after it, and keeps a task from ending while its frames are read.
 */
#include "runtime/debug/leaks.h"

#include <stdlib.h>
#include <weft/thread.h>

#include "base/hash.h"
#include "runtime/debug/sanitize.h"
#include "runtime/debug/tool.h"
#include "runtime/sched/proc.h"

void *asan_this_fake_stack(void) TOOL_CALL(__asan_get_current_fake_stack);
void *asan_find_fake_frame(void *fake_stack, void *address, void **low, void **high)
	TOOL_CALL(__asan_addr_is_in_fake_stack);
void lsan_add_roots(const void *low, size_t size) TOOL_CALL(__lsan_register_root_region);

enum {
	NAMED_BITS = 14,
};

static _Atomic bool runtime_is_readable;
static struct spinlock switching;
static _Atomic bool exiting;

/* Under the lock. The check scans a range as often as it was named, so repeats are left out. */
static void add_range(const void *low, const void *high)
{
	static uint64_t named[1 << NAMED_BITS];
	size_t size = (size_t)((const char *)high - (const char *)low);
	uint64_t hash = wf_hash((uintptr_t)low) + size, *slot = &named[hash >> (64 - NAMED_BITS)];

	if (*slot != hash)
		lsan_add_roots(low, size);
	*slot = hash;
}

/* ASan may have moved a function's variables to a fake frame, to which its real one points. */
static UNCHECKED void add_fake_frames(void *fake_stack, const void *sp, const struct stack *stack)
{
	void *low, *high;

	for (void *const *word = sp; fake_stack && (const void *)word < (const void *)stack; word++)
		if (asan_find_fake_frame(fake_stack, *word, &low, &high))
			add_range(low, high);
}

static int add_task(struct task *g, void *unused)
{
	const struct stack *stack = g->stack;

	(void)unused;
	add_range(g, g + 1);
	if (!stack)
		return 0;

	const void *sp = PEEK(stack->sp);

	/* Another thread's task may be one that it has chosen, and has yet to switch to. */
	if (!sp)
		sp = wf_self() && wf_self()->task == g ? (const void *)stack : stack->low;
	sp = wf_stack_clamp(stack, sp);
	add_range(sp, stack + 1);
	if (stack->checked)
		add_fake_frames(stack->checker_state, sp, stack);
	return 0;
}

static void add_runtime(void)
{
	atomic_store(&exiting, true);
	/* Pairs with the fence in wf_leaks_new_task(). */
	atomic_thread_fence(memory_order_seq_cst);
	wf_task_each(add_task, NULL);
	for (int i = 0; i < wf_rt.node_count; i++)
		add_range(wf_rt.nodes[i], wf_rt.nodes[i] + 1);
	for (int i = 0; i < wf_proc_count(); i++)
		add_range(wf_rt.procs[i], wf_rt.procs[i] + 1);
}

static void add_roots(void)
{
	/* A signal handler has called exit(), perhaps in the middle of a switch. */
	if (wf_self() && PEEK(wf_self()->where) == IN_RUNTIME) {
		add_runtime();
		return;
	}
	/* For good: the check itself holds a lock that naming a root takes. */
	weft_preempt_disable();
	wf_spin_lock(&switching);
	if (atomic_load(&runtime_is_readable))
		add_runtime();
	wf_spin_unlock(&switching);
}

UNCHECKED void wf_leaks_switch_begin(const struct stack *from)
{
	struct registers registers;

	wf_spin_lock(&switching);
	if (!from || !PEEK(exiting))
		return;
	add_range(from->low, from + 1);
	wf_registers_save(&registers);
	add_fake_frames(asan_this_fake_stack(), wf_stack_clamp(from, &registers), from);
}

/* The header, which has the task's locals, lies beyond what ASan takes for the thread's stack. */
void wf_leaks_switch_end(void)
{
	const struct task *g = wf_self()->task;

	if (g && PEEK(exiting))
		add_range(g->stack, g->stack + 1);
	wf_spin_unlock(&switching);
}

void wf_leaks_new_task(const struct task *g)
{
	atomic_thread_fence(memory_order_seq_cst);
	if (!PEEK(exiting))
		return;
	wf_spin_lock(&switching);
	add_range(g, g + 1);
	wf_spin_unlock(&switching);
}

void wf_leaks_forked(void)
{
	wf_spin_unlock(&switching);
}

void wf_leaks_start(void)
{
	static bool watching_exit;

	if (wf_checker == CHECKER_ADDRESS && lsan_add_roots && !watching_exit)
		watching_exit = !atexit(add_roots);
	atomic_store(&runtime_is_readable, true);
}

void wf_leaks_stop(void)
{
	wf_spin_lock(&switching);
	atomic_store(&runtime_is_readable, false);
	wf_spin_unlock(&switching);
}
