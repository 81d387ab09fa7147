/* Where to start unwinding a stack, from each of the ways in which registers get saved. */
#pragma once

#include "runtime/arch/arch.h"

/* The registers that unwind rules are written in. frame.S knows this layout. */
struct frame {
	uintptr_t pc; /* inside an instruction: for a return address, the byte before it */
	uintptr_t sp;
	uintptr_t fp;
	uintptr_t other; /* rbx, or the link register */
};

#if defined(__x86_64__)

static inline struct frame wf_frame_of_context(const struct context *saved)
{
	return (struct frame){(uintptr_t)saved->resume - 1, (uintptr_t)(saved + 1),
			      (uintptr_t)saved->rbp, (uintptr_t)saved->rbx};
}

/*
 * While the function that saved them is in any call, that call's return address is at sp, unless it
 * has arguments on the stack.
 */
static inline struct frame wf_frame_of_registers(const struct registers *saved)
{
	const uintptr_t *sp = saved->sp;

	return (struct frame){*sp - 1, (uintptr_t)(sp + 1), (uintptr_t)saved->rbp,
			      (uintptr_t)saved->rbx};
}

static inline struct frame wf_frame_of_signal(const ucontext_t *interrupted)
{
	const greg_t *saved = interrupted->uc_mcontext.gregs;

	return (struct frame){(uintptr_t)saved[REG_RIP], (uintptr_t)saved[REG_RSP],
			      (uintptr_t)saved[REG_RBP], (uintptr_t)saved[REG_RBX]};
}

#else

static inline struct frame wf_frame_of_call(const struct callee_saved *saved, const void *sp)
{
	return (struct frame){(uintptr_t)saved->x30 - 1, (uintptr_t)sp,
			      (uintptr_t)saved->x20_to_x29[9], 0};
}

static inline struct frame wf_frame_of_context(const struct context *saved)
{
	return wf_frame_of_call(&saved->saved, saved + 1);
}

static inline struct frame wf_frame_of_registers(const struct registers *saved)
{
	return wf_frame_of_call(&saved->saved, saved->sp);
}

static inline struct frame wf_frame_of_signal(const ucontext_t *interrupted)
{
	const mcontext_t *saved = &interrupted->uc_mcontext;

	return (struct frame){saved->pc, saved->sp, saved->regs[29], saved->regs[30]};
}

#endif
