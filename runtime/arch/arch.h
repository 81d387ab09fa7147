/*
 * What differs between architectures. Each supplies NAME.S with the functions declared here, and
 * NAME.h with:
 *
 *	struct registers         the callee-saved registers, and the stack pointer as ->sp
 *	CONTEXT_SIZE             the bytes of registers at a switched-out stack pointer
 *	RED_ZONE                 the bytes below the stack pointer that code may use
 *	wf_self()                the thread's M, read so that no compiler can keep the answer
 *	wf_context_make()        a context at the top of a stack that calls entry(value)
 *	wf_float_reset()         puts the floating-point environment back to the default
 *	wf_fence_after_atomic()  makes the read-modify-write just before it a full fence
 *	wf_signal_sp()           where a signal found the stack pointer
 *	wf_signal_registers()    where it saved every register, vector ones too
 *
 * NAME.S also defines weft_syscall_enter(), which must see the caller's registers untouched: it
 * saves them in wf_call_registers and jumps to wf_syscall_begin() with its return address.
 */
#pragma once

#include "base/compiler.h"

struct machine;

#if defined(__x86_64__)
#include "runtime/arch/x86_64.h"
#else
#include "runtime/arch/aarch64.h"
#endif

/* Reaching one of these never calls into the dynamic loader, which takes locks. */
#define STATIC_TLS _Thread_local __attribute__((tls_model("initial-exec")))

extern STATIC_TLS struct machine *wf_this_machine;
extern STATIC_TLS struct registers wf_call_registers;

/*
 * Saves the caller's context and resumes another, whose own switch then returns value. The old
 * stack pointer goes to *save, with release order, only once the old stack is no longer in use.
 */
struct machine *wf_context_switch(_Atomic(void *) *save, void *to, struct machine *value);

void wf_registers_save(struct registers *registers);
