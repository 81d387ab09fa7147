/*
 * Announced blocking calls.
 *
 * Announcing costs a few stores, and the thread keeps its P until sysmon takes it. sysmon then
 * notes where the call was made, and later calls from there give up the P as they begin, until one
 * of them turns out short.
 */
#pragma once

#include "runtime/sched/proc.h"

/* weft_syscall_enter(), once the registers are saved. site is NULL for a call that will wait. */
void wf_syscall_begin(const void *site);

/* Not by the thread-local's name: a compiler could keep its address across a change of thread. */
HOT_INLINE void wf_call_registers_save(void)
{
	const struct machine *m = wf_self();

	if (m)
		wf_registers_save(m->call_registers);
}

/* As weft_syscall_enter(), for a call that is sure to wait. Inlined, so that its frame lasts. */
HOT_INLINE void wf_long_call_begin(void)
{
	wf_call_registers_save();
	wf_syscall_begin(NULL);
}

void wf_note_blocking_site(const void *site);
