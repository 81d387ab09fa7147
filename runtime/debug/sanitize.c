/*
 * The runtime's side of AddressSanitizer, ThreadSanitizer and Valgrind. A process has at most one.
 *
 * ASan and Valgrind only need to know which stack a thread is on. A task's first switch makes its
 * stack known, and its last one withdraws it; no task inherits another's stack.
 *
 * To TSan each task is a fiber, and there are two ways to treat a switch:
 *
 * - In an ordinary libweft, TSan sees nothing of the runtime. A switch orders nothing, and the
 * hooks declare only the order that the API promises. So two tasks race even if they happened to
 * share a thread, and a program can be checked with one P.
 * - In a libweft built with TSan, the subject is the runtime. Its own atomics have to account for
 *   every order, so the hooks are silent. Tasks that share a thread also share its M and its P, so
 *   a switch orders them.
 */
#include "runtime/debug/sanitize.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/futex.h"
#include "base/hash.h"
#include "runtime/debug/leaks.h"
#include "runtime/debug/tool.h"
#include "runtime/sched/switch.h"
#include "runtime/task/group.h"

#if __has_include(<valgrind/valgrind.h>)
#include <valgrind/valgrind.h>
#else
#define RUNNING_ON_VALGRIND 0
#define VALGRIND_STACK_REGISTER(low, high) 0U
#define VALGRIND_STACK_DEREGISTER(id) (void)(id)
#endif

#ifndef __has_feature
#define __has_feature(feature) 0
#endif

#if defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
#define TSAN_SEES_THE_RUNTIME true
#else
#define TSAN_SEES_THE_RUNTIME false
#endif

void asan_start_switch(void **fake_stack, const void *low, size_t size)
	TOOL_CALL(__sanitizer_start_switch_fiber);
void asan_finish_switch(void *fake_stack, const void **old_low, size_t *old_size)
	TOOL_CALL(__sanitizer_finish_switch_fiber);
void asan_forget_frames(void) TOOL_CALL(__asan_handle_no_return);

void *tsan_this_fiber(void) TOOL_CALL(__tsan_get_current_fiber);
void *tsan_new_fiber(unsigned flags) TOOL_CALL(__tsan_create_fiber);
void tsan_free_fiber(void *fiber) TOOL_CALL(__tsan_destroy_fiber);
void tsan_name_fiber(void *fiber, const char *name) TOOL_CALL(__tsan_set_fiber_name);
void tsan_switch(void *fiber, unsigned flags) TOOL_CALL(__tsan_switch_to_fiber);
void tsan_acquire(const void *address) TOOL_CALL(__tsan_acquire);
void tsan_release(const void *address) TOOL_CALL(__tsan_release);
void tsan_ignore_begin(const char *file, int line) TOOL_CALL(AnnotateIgnoreWritesBegin);
void tsan_ignore_end(const char *file, int line) TOOL_CALL(AnnotateIgnoreWritesEnd);
void tsan_unordered_begin(const char *file, int line) TOOL_CALL(AnnotateIgnoreSyncBegin);
void tsan_unordered_end(const char *file, int line) TOOL_CALL(AnnotateIgnoreSyncEnd);
void tsan_allow_races(const char *file, int line, const void *low, size_t size, const char *why)
	TOOL_CALL(AnnotateBenignRaceSized);

enum {
	TSAN_SWITCH_UNORDERED = 1,
	CHANNEL_TOKEN_BITS = 14,
};

uint8_t wf_checker;

/* The thread's own stack and fiber, on which its scheduler runs. */
static STATIC_TLS struct {
	void *low;
	size_t size;
	void *state;
} own;

static bool tsan_needs_telling(void)
{
	return wf_checker == CHECKER_THREAD && !TSAN_SEES_THE_RUNTIME;
}

/* TSan ignores reads along with writes. */
void wf_sanitize_hide(bool hidden)
{
	if (tsan_needs_telling())
		(hidden ? tsan_ignore_begin : tsan_ignore_end)(__FILE__, __LINE__);
}

/*
 * The address under which TSan keeps an order. It forgets those in a block that is freed, and a
 * sender may free a channel before its receiver has woken, so channels borrow theirs. Two that
 * share one can hide a race, but never invent one.
 */
static const void *token_of(const void *object, enum order order)
{
	static uint64_t channels[1 << CHANNEL_TOKEN_BITS], others[ORDER_IO + 1];
	uint64_t hash = wf_hash((uintptr_t)object);

	if (order >= ORDER_CANCEL)
		return &others[order];
	if (order >= ORDER_SENT)
		object = &channels[hash >> (64 - CHANNEL_TOKEN_BITS)];
	/* An odd address is no atomic variable's. */
	return (const char *)object + (ptrdiff_t)order * 2 + 1;
}

/* No build of the runtime lets TSan see what goes through a ring. */
static bool must_declare(enum order order)
{
	return order == ORDER_IO ? wf_checker == CHECKER_THREAD : tsan_needs_telling();
}

void wf_sanitize_note_release(const void *object, enum order order)
{
	if (must_declare(order))
		tsan_release(token_of(object, order));
}

void wf_sanitize_note_acquire(const void *object, enum order order)
{
	if (must_declare(order))
		tsan_acquire(token_of(object, order));
}

void wf_sanitize_thread_begin(void)
{
	pthread_attr_t attributes;

	if (!wf_sanitizing())
		return;
	if (pthread_getattr_np(pthread_self(), &attributes))
		wf_fatal("cannot find a thread's stack for the sanitizer: out of memory");
	pthread_attr_getstack(&attributes, &own.low, &own.size);
	pthread_attr_destroy(&attributes);
	if (wf_checker == CHECKER_THREAD)
		own.state = tsan_this_fiber();
	if (tsan_needs_telling()) {
		const char *frame = __builtin_frame_address(0);

		/* Above this frame are errno and the other thread-locals, which tasks use in turn.
		 */
		tsan_allow_races(__FILE__, __LINE__, frame,
				 (size_t)((char *)own.low + own.size - frame), "thread-locals");
	}
	wf_sanitize_hide(true);
}

/* Thread-local destructors run next, and free what any task on this thread has made. */
void wf_sanitize_thread_end(void)
{
	wf_sanitize_acquire(&own, ORDER_OBJECT);
	wf_sanitize_hide(false);
}

void wf_sanitize_clone_begin(const void *stack, size_t size)
{
	void *fake_stack;

	if (wf_checker == CHECKER_ADDRESS) {
		asan_start_switch(&fake_stack, stack, size);
		asan_finish_switch(fake_stack, NULL, NULL);
	}
	if (wf_checker == CHECKER_THREAD)
		tsan_ignore_begin(__FILE__, __LINE__);
}

static size_t size_of(const struct stack *stack)
{
	return (size_t)((const char *)stack - stack->low);
}

static UNCHECKED void finish_asan_switch(void *fake_stack)
{
	asan_finish_switch(fake_stack, NULL, NULL);
	wf_leaks_switch_end();
}

static UNCHECKED _Noreturn void begin_task(struct machine *m)
{
	const struct task *g = m->task;

	if (wf_checker == CHECKER_ADDRESS)
		finish_asan_switch(NULL);
	wf_sanitize_acquire(g, ORDER_OBJECT);
	if (g->group && wf_scope(g->group)->limit)
		wf_sanitize_acquire(g->group, ORDER_READERS);
	wf_task_main(m);
}

/*
 * TSan would take the last task's use of this stack for a race with the next one's, and only a new
 * mapping makes it forget. The header's page cannot be replaced, so the task starts below it.
 */
static void *wipe(struct stack *stack)
{
	size_t size = size_of(stack) / (size_t)getpagesize() * (size_t)getpagesize();

	wf_sanitize_hide(true);
	if (mmap(stack->low, size, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) == MAP_FAILED)
		wf_fatal("cannot renew a stack for ThreadSanitizer: out of memory or mappings");
	wf_sanitize_hide(false);
	madvise(stack->low, size, MADV_NOHUGEPAGE);
	return stack->low + size;
}

/* The task that happens to be switching is not the new one's parent. */
static void *make_fiber(const struct task *g)
{
	char name[64];

	tsan_unordered_begin(__FILE__, __LINE__);
	wf_sanitize_hide(true);

	void *fiber = tsan_new_fiber(0);

	(void)snprintf(name, sizeof name, "task %" PRIu64 "%s%s", g->id, g->name ? " " : "",
		       g->name ? g->name : "");
	tsan_name_fiber(fiber, name);
	wf_sanitize_hide(false);
	tsan_unordered_end(__FILE__, __LINE__);
	return fiber;
}

/* Makes the stack of a task that has yet to start known, and returns its first context. */
static void *introduce(struct stack *stack)
{
	void *top = tsan_needs_telling() ? wipe(stack) : stack;

	stack->checked = true;
	if (wf_checker == CHECKER_THREAD)
		stack->checker_state = make_fiber(stack->task);
	else if (wf_checker == CHECKER_VALGRIND)
		stack->checker_id = VALGRIND_STACK_REGISTER(stack->low, stack);
	else
		stack->checker_state = NULL;
	return wf_context_make(top, begin_task);
}

/* TSan keeps a deferred signal with the fiber, which may never run again. */
static UNCHECKED void change_fiber(void *fiber)
{
	uint64_t all = UINT64_MAX, before;

	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
	wf_take_deferred_signals();
	tsan_switch(fiber, TSAN_SEES_THE_RUNTIME ? 0 : TSAN_SWITCH_UNORDERED);
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
}

/* The tool's state for whatever is left goes in *state. If that is NULL, it is gone for good. */
static UNCHECKED __attribute__((noinline)) struct machine *cross(_Atomic(void *) *sp, void **state,
								 void *context, struct machine *m)
{
	struct stack *to = m->task ? m->task->stack : NULL;

	wf_sanitize_release(&own, ORDER_OBJECT);
	if (to && !to->checked)
		context = introduce(to);
	if (wf_checker == CHECKER_ADDRESS) {
		asan_start_switch(state, to ? to->low : own.low, to ? size_of(to) : own.size);
	} else if (wf_checker == CHECKER_THREAD) {
		void *left = tsan_this_fiber();

		/* TSan cannot see the switch's store; pairs with wf_take_context(). */
		if (TSAN_SEES_THE_RUNTIME)
			tsan_release(sp);
		change_fiber(to ? to->checker_state : own.state);
		if (!state)
			tsan_free_fiber(left);
	}
	m = wf_context_switch(sp, context, m);
	if (wf_checker == CHECKER_ADDRESS && state)
		finish_asan_switch(*state);
	return m;
}

struct machine *wf_sanitize_switch(struct stack *from, void *context, struct machine *m)
{
	if (wf_checker == CHECKER_ADDRESS)
		wf_leaks_switch_begin(from);
	if (!from)
		return cross(&m->scheduler_sp, &own.state, context, m);
	m = cross(&from->sp, &from->checker_state, context, m);
	if (wf_task_cancelled(m->task))
		wf_sanitize_acquire(NULL, ORDER_CANCEL);
	return m;
}

void wf_sanitize_exit(struct stack *from, void *context, struct machine *m)
{
	wf_sanitize_release(NULL, ORDER_END);
	if (wf_checker == CHECKER_ADDRESS) {
		asan_forget_frames();
		wf_leaks_switch_begin(NULL);
	} else if (wf_checker == CHECKER_VALGRIND) {
		VALGRIND_STACK_DEREGISTER(from->checker_id);
	}
	from->checked = false;
	cross(&from->sp, NULL, context, m);
	__builtin_unreachable();
}

/* Early, because another constructor may already use a lock. */
static __attribute__((constructor(101))) void find_checker(void)
{
	if (asan_start_switch)
		wf_checker = CHECKER_ADDRESS;
	else if (tsan_switch)
		wf_checker = CHECKER_THREAD;
	else if (RUNNING_ON_VALGRIND)
		wf_checker = CHECKER_VALGRIND;
	wf_signals_are_deferred = wf_checker == CHECKER_THREAD;
}
