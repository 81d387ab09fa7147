/* x86-64's side of runtime/arch/arch.h. */
#pragma once

#include <stdint.h>
#include <ucontext.h>

#include "base/compiler.h"

struct machine;

struct registers {
	void *rbx, *rbp, *r12, *r13, *r14, *r15;
	void *sp;
};

/* What wf_context_switch() leaves on a stack. */
struct context {
	uint32_t mxcsr;
	uint16_t x87_control;
	void *r15, *r14, *r13, *r12;
	void (*rbx)(struct machine *);
	void *rbp;
	void (*resume)(void);
};

enum {
	CONTEXT_SIZE = sizeof(struct context),
	RED_ZONE = 128,
	DEFAULT_MXCSR = 0x1f80,
	DEFAULT_X87_CONTROL = 0x037f,
};

void wf_context_entry(void);

HOT_INLINE struct machine *wf_self(void)
{
	struct machine *m;

	__asm__ volatile("movq wf_this_machine@gottpoff(%%rip), %0\n\t"
			 "movq %%fs:(%0), %0"
			 : "=r"(m)
			 :
			 : "memory");
	return m;
}

HOT_INLINE void *wf_context_make(void *top, void (*entry)(struct machine *))
{
	struct context *context = (struct context *)top - 1;

	*context = (struct context){.mxcsr = DEFAULT_MXCSR,
				    .x87_control = DEFAULT_X87_CONTROL,
				    .rbx = entry,
				    .resume = wf_context_entry};
	return context;
}

HOT_INLINE void wf_float_reset(void)
{
	static const uint16_t default_control = DEFAULT_X87_CONTROL;
	uint16_t control;

	/* Setting this one takes less time than reading it. */
	__builtin_ia32_ldmxcsr(DEFAULT_MXCSR);
	__asm__ volatile("fnstcw %0" : "=m"(control));
	if (unlikely(control != DEFAULT_X87_CONTROL))
		__asm__ volatile("fldcw %0" : : "m"(default_control));
}

HOT_INLINE void wf_fence_after_atomic(void)
{
	atomic_signal_fence(memory_order_seq_cst);
}

static inline char *wf_signal_sp(const ucontext_t *interrupted)
{
	return (char *)interrupted->uc_mcontext.gregs[REG_RSP]; // NOLINT(performance-no-int-to-ptr)
}

/* The kernel puts the vector state above the context, and notes its size in spare bytes. */
static inline const void *wf_signal_registers(const ucontext_t *interrupted, size_t *size)
{
	enum {
		LEGACY_SIZE = 512,
		NOTE_OFFSET = 464,
		NOTE_MAGIC = 0x46505853
	};
	const char *first = (const char *)interrupted->uc_mcontext.gregs;
	const char *vectors = (const char *)interrupted->uc_mcontext.fpregs;

	*size = sizeof interrupted->uc_mcontext.gregs;
	if (vectors > first) {
		const uint32_t *note = (const void *)(vectors + NOTE_OFFSET);

		*size = (size_t)(vectors - first) + (note[0] == NOTE_MAGIC ? note[1] : LEGACY_SIZE);
	}
	return first;
}
