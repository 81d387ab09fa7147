#include "runtime/stack/overflow.h"

#include <inttypes.h>
#include <sys/auxv.h>

#include "runtime/life/handler.h"
#include "runtime/sched/proc.h"

static struct handler handler;

static const struct stack *guarded_at(const char *address)
{
	const struct stack *stack = NULL;

	for (int i = 0; !stack && i < wf_rt.node_count * STACK_CLASSES; i++)
		stack = wf_stack_guarded_at(
			&wf_rt.nodes[i / STACK_CLASSES]->stacks[i % STACK_CLASSES], address);
	return stack;
}

/* A stray pointer into some other stack's guard is no overflow. */
static const struct stack *overflowed(const siginfo_t *info, const ucontext_t *context)
{
	const char *sp = wf_signal_sp(context);
	/* With no room on the stack for another signal's frame, the kernel gives no address. */
	const struct stack *stack =
		guarded_at(info->si_code == SI_KERNEL ? sp - RED_ZONE - getauxval(AT_MINSIGSTKSZ)
						      : info->si_addr);

	return stack && stack->task && sp >= stack->low - GUARD_SIZE && sp < (const char *)stack
		       ? stack
		       : NULL;
}

static void on_fault(int signal, siginfo_t *info, void *context)
{
	bool was_sent = info->si_code <= 0;
	const struct stack *stack = wf_self() && !was_sent ? overflowed(info, context) : NULL;

	if (stack) {
		const struct task *g = stack->task;

		wf_fatal("stack overflow in task %" PRIu64 "%s%s%s (function %p): it has %td KiB; "
			 "stack_size in weft_config or weft_task_options gives more",
			 g->id, g->name ? " \"" : "", g->name ? g->name : "", g->name ? "\"" : "",
			 (void *)g->fn, ((const char *)stack - stack->low) / 4096 * 4);
	}
	if (wf_handler_chain(&handler, signal, info, context) ||
	    (was_sent && handler.theirs.sa_handler == SIG_IGN))
		return;
	/* A real fault happens again on return, and ends the process where it was made. */
	sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
	if (was_sent || info->si_code == SI_KERNEL)
		(void)raise(signal);
}

int wf_overflow_start(void)
{
	return wf_handler_install(&handler, SIGSEGV, on_fault);
}

void wf_overflow_stop(void)
{
	wf_handler_remove(&handler);
}
