/*
 * The x86-64 context switch. Both stacks hold a struct context at the moment of the switch, so one
 * set of unwind rules is true on either side of it.
 */

.macro FUNCTION name
	.globl \name
	.type \name, @function
	.p2align 4
\name:
	.cfi_startproc
.endm

.macro END name
	.cfi_endproc
	.size \name, . - \name
.endm

.macro SAVE register
	pushq \register
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset \register, 0
.endm

.macro RESTORE register
	popq \register
	.cfi_adjust_cfa_offset -8
	.cfi_restore \register
.endm

/* Fills the struct registers at %rdi. */
.macro SAVE_REGISTERS
	movq %rbx, 0(%rdi)
	movq %rbp, 8(%rdi)
	movq %r12, 16(%rdi)
	movq %r13, 24(%rdi)
	movq %r14, 32(%rdi)
	movq %r15, 40(%rdi)
	movq %rsp, 48(%rdi)
.endm

	.text

	.hidden wf_context_switch
FUNCTION wf_context_switch
	SAVE %rbp
	SAVE %rbx
	SAVE %r12
	SAVE %r13
	SAVE %r14
	SAVE %r15
	subq $8, %rsp
	.cfi_adjust_cfa_offset 8
	stmxcsr (%rsp)
	fnstcw 4(%rsp)
	movl (%rsp), %r8d
	movzwl 4(%rsp), %r9d

	movq %rsp, %rcx
	movq %rsi, %rsp
	movq %rcx, (%rdi)

	/* Loading the control words is slow, and they seldom differ. */
	cmpl (%rsp), %r8d
	jne 2f
	cmpw 4(%rsp), %r9w
	jne 2f
	.cfi_remember_state
1:	addq $8, %rsp
	.cfi_adjust_cfa_offset -8
	RESTORE %r15
	RESTORE %r14
	RESTORE %r13
	RESTORE %r12
	RESTORE %rbx
	RESTORE %rbp
	movq %rdx, %rax
	ret
	.cfi_restore_state
2:	ldmxcsr (%rsp)
	fldcw 4(%rsp)
	jmp 1b
END wf_context_switch

/*
 * The outermost frame of every task. An unwinder looks up the byte before a return address, so the
 * rules start one instruction early.
 */
	.globl wf_context_entry
	.hidden wf_context_entry
	.type wf_context_entry, @function
	.cfi_startproc
	.cfi_undefined %rip
	nop
wf_context_entry:
	movq %rax, %rdi
	call *%rbx
	ud2
END wf_context_entry

	.hidden wf_registers_save
FUNCTION wf_registers_save
	SAVE_REGISTERS
	ret
END wf_registers_save

FUNCTION weft_syscall_enter
	movq %fs:0, %rdi
	addq wf_call_registers@gottpoff(%rip), %rdi
	SAVE_REGISTERS
	movq (%rsp), %rdi
	jmp wf_syscall_begin
END weft_syscall_enter

#include "runtime/arch/notes.inc"
