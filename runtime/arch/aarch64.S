/*
 * The AArch64 context switch. Both stacks hold a struct context at the moment of the switch, so one
 * set of unwind rules is true on either side of it.
 */

.macro FUNCTION name
	.globl \name
	.type \name, %function
	.p2align 4
\name:
	.cfi_startproc
	hint 34 /* bti c, which older processors ignore */
.endm

.macro END name
	.cfi_endproc
	.size \name, . - \name
.endm

.macro SAVE first, second, offset
	stp \first, \second, [sp, \offset]
	.cfi_rel_offset \first, \offset
	.cfi_rel_offset \second, \offset + 8
.endm

.macro RESTORE first, second, offset
	ldp \first, \second, [sp, \offset]
	.cfi_restore \first
	.cfi_restore \second
.endm

/* Applies a macro to each pair of callee-saved registers, with its offset in struct callee_saved. */
.macro EACH_PAIR action
	\action x19, x20, 0
	\action x21, x22, 16
	\action x23, x24, 32
	\action x25, x26, 48
	\action x27, x28, 64
	\action x29, x30, 80
	\action d8, d9, 96
	\action d10, d11, 112
	\action d12, d13, 128
	\action d14, d15, 144
.endm

#define AFTER_CALLEE_SAVED 160
#define CONTEXT_SIZE 176

.macro COPY_OUT first, second, offset
	stp \first, \second, [x0, \offset]
.endm

/* Fills the struct registers at x0. */
.macro SAVE_REGISTERS
	EACH_PAIR COPY_OUT
	mov x9, sp
	str x9, [x0, AFTER_CALLEE_SAVED]
.endm

	.text

	.hidden wf_context_switch
FUNCTION wf_context_switch
	sub sp, sp, CONTEXT_SIZE
	.cfi_adjust_cfa_offset CONTEXT_SIZE
	EACH_PAIR SAVE
	mrs x9, fpcr
	mrs x10, fpsr
	stp x9, x10, [sp, AFTER_CALLEE_SAVED]

	mov x11, sp
	mov sp, x1
	/* Publishes the old stack; pairs with the acquiring load by whoever resumes it. */
	stlr x11, [x0]

	/* Writing the floating-point control and status is slow, and they seldom differ. */
	ldp x11, x12, [sp, AFTER_CALLEE_SAVED]
	cmp x9, x11
	b.eq 1f
	msr fpcr, x11
1:	cmp x10, x12
	b.eq 2f
	msr fpsr, x12
2:	EACH_PAIR RESTORE
	add sp, sp, CONTEXT_SIZE
	.cfi_adjust_cfa_offset -CONTEXT_SIZE
	mov x0, x2
	ret
END wf_context_switch

/*
 * The outermost frame of every task. An unwinder looks up the byte before a return address, so the
 * rules start one instruction early.
 */
	.globl wf_context_entry
	.hidden wf_context_entry
	.type wf_context_entry, %function
	.cfi_startproc
	.cfi_undefined x30
	nop
wf_context_entry:
	blr x19
	brk 0
END wf_context_entry

	.hidden wf_registers_save
FUNCTION wf_registers_save
	SAVE_REGISTERS
	ret
END wf_registers_save

FUNCTION weft_syscall_enter
	mrs x9, tpidr_el0
	adrp x0, :gottprel:wf_call_registers
	ldr x0, [x0, :gottprel_lo12:wf_call_registers]
	add x0, x0, x9
	SAVE_REGISTERS
	mov x0, x30
	b wf_syscall_begin
END weft_syscall_enter

#include "runtime/arch/notes.inc"
