/* AArch64's side of runtime/arch/arch.h. */
#pragma once

#include <signal.h>
#include <stdint.h>
#include <ucontext.h>

#include "base/compiler.h"

struct machine;

/* A compiler may keep a pointer in any of these, the floating-point ones too. */
struct callee_saved {
	void (*x19)(struct machine *);
	void *x20_to_x29[10];
	void (*x30)(void);
	uint64_t d8_to_d15[8];
};

struct registers {
	struct callee_saved saved;
	void *sp;
};

/* What wf_context_switch() leaves on a stack. Zero is the default floating-point environment. */
struct context {
	struct callee_saved saved;
	uint64_t fpcr;
	uint64_t fpsr;
};

enum {
	CONTEXT_SIZE = sizeof(struct context),
	RED_ZONE = 0,
};

_Static_assert(sizeof(struct callee_saved) == 160 && CONTEXT_SIZE == 176, "as in aarch64.S");

void wf_context_entry(void);

HOT_INLINE struct machine *wf_self(void)
{
	struct machine *m;
	uintptr_t offset;

	__asm__ volatile("adrp %1, :gottprel:wf_this_machine\n\t"
			 "ldr %1, [%1, :gottprel_lo12:wf_this_machine]\n\t"
			 "mrs %0, tpidr_el0\n\t"
			 "ldr %0, [%0, %1]"
			 : "=r"(m), "=r"(offset)
			 :
			 : "memory");
	return m;
}

HOT_INLINE void *wf_context_make(void *top, void (*entry)(struct machine *))
{
	struct context *context = (struct context *)top - 1;

	*context = (struct context){.saved = {.x19 = entry, .x30 = wf_context_entry}};
	return context;
}

HOT_INLINE void wf_float_reset(void)
{
	uint64_t control, status;

	__asm__ volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(control), "=r"(status));
	if (unlikely(control | status))
		__asm__ volatile("msr fpcr, xzr\n\tmsr fpsr, xzr");
}

/* Here even a sequentially consistent read-modify-write lets a later relaxed load pass its store.
 */
HOT_INLINE void wf_fence_after_atomic(void)
{
	atomic_thread_fence(memory_order_seq_cst);
}

static inline char *wf_signal_sp(const ucontext_t *interrupted)
{
	return (char *)interrupted->uc_mcontext.sp;
}

/*
 * A list of records with the vector state follows the general registers. What does not fit, such as
 * wide SVE registers, runs on past the context's end, and a record says how far.
 */
static inline const void *wf_signal_registers(const ucontext_t *interrupted, size_t *size)
{
	const char *first = (const char *)interrupted->uc_mcontext.regs;
	const struct _aarch64_ctx *record = (const void *)interrupted->uc_mcontext.__reserved;

	while (record->magic && record->magic != EXTRA_MAGIC)
		record = (const void *)((const char *)record + record->size);

	const struct extra_context *extra = (const void *)record;
	const char *end =
		record->magic ? (const char *)extra->datap + extra->size : (const char *)record;

	*size = (size_t)(end - first);
	return first;
}
