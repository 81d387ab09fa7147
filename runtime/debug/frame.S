/*
 * wf_backtrace_from(trace, arg, frame) calls _Unwind_Backtrace(trace, arg). Its unwind rules say
 * that its own caller is the struct frame, so the compiler's unwinder walks on into that stack.
 */
	.text
	.globl wf_backtrace_from
	.hidden wf_backtrace_from
	.type wf_backtrace_from, %function
	.p2align 4
wf_backtrace_from:
	.cfi_startproc
	.cfi_signal_frame

#if defined(__x86_64__)
	pushq %r12
	.cfi_adjust_cfa_offset 8
	movq %rdx, %r12
	.cfi_remember_state
	.cfi_def_cfa %r12, 0
	.cfi_offset %rip, 0
	.cfi_offset %rsp, 8
	.cfi_offset %rbp, 16
	.cfi_offset %rbx, 24
	call *_Unwind_Backtrace@GOTPCREL(%rip)
	popq %r12
	.cfi_restore_state
	.cfi_adjust_cfa_offset -8
	ret
#else
	/* The column that libgcc keeps for a return address that is in no register. */
	.cfi_return_column 96
	hint 34 /* bti c */
	stp x19, x30, [sp, -16]!
	mov x19, x2
	.cfi_def_cfa x19, 0
	.cfi_offset 96, 0
	.cfi_offset sp, 8
	.cfi_offset x29, 16
	.cfi_offset x30, 24
	bl _Unwind_Backtrace
	ldp x19, x30, [sp], 16
	ret
#endif

	.cfi_endproc
	.size wf_backtrace_from, . - wf_backtrace_from

#include "runtime/arch/notes.inc"
