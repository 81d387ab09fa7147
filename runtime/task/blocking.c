#include "runtime/task/blocking.h"

#include <weft/thread.h>

#include "base/clock.h"
#include "base/hash.h"
#include "runtime/sched/gate.h"
#include "runtime/sched/handoff.h"
#include "runtime/sched/ready.h"

enum {
	SITE_BITS = 7,
	/* A call this short costs others less than a hand-off and a return would. */
	SHORT_CALL_NS = 30000,
};

static _Atomic(const void *) blocking_sites[1 << SITE_BITS];

HOT_INLINE _Atomic(const void *) *slot_of(const void *site)
{
	return &blocking_sites[wf_hash((uintptr_t)site) >> (64 - SITE_BITS)];
}

void wf_note_blocking_site(const void *site)
{
	POKE(*slot_of(site), site);
}

static SLOW_PATH void release(struct machine *m)
{
	int saved_errno = *m->errno_at;

	atomic_fetch_add_explicit(&wf_rt.hand_offs, 1, memory_order_relaxed);
	wf_observe_parting(m->proc, "blocking call");
	wf_hand_off(wf_disown(m));
	m->released_at = wf_now();
	*m->errno_at = saved_errno;
}

static SLOW_PATH void flush(struct machine *m)
{
	int saved_errno = *m->errno_at;
	struct task_list ready = {0};

	wf_poller_flush(&m->proc->poller, &m->proc->poller, &ready);
	wf_ready_list(m, &ready);
	*m->errno_at = saved_errno;
}

/* A site of NULL is sure to wait. */
HOT_INLINE bool gives_up_proc(const void *site)
{
	return !site || PEEK(*slot_of(site)) == site || wf_rt.config.flags & WEFT_NO_SYSMON;
}

HOT_INLINE void note_call(struct machine *m, const void *site)
{
	BUMP(m->calls, 1);
	POKE(m->call_site, site);
}

HOT_INLINE void leave_for_call(struct machine *m)
{
	/* Publishes the P and the saved registers, as wf_leave() does. */
	atomic_store_explicit(&m->where, IN_SYSCALL, memory_order_release);
}

static __attribute__((noinline)) void announce(struct machine *m, const void *site)
{
	wf_pass_gate(m);
	note_call(m, site);
	if (gives_up_proc(site))
		release(m);
	else if (PEEK(m->proc->poller.batch))
		flush(m);
	leave_for_call(m);
}

/* The slow path is a tail call, so the fast one saves no register. */
__attribute__((used)) void wf_syscall_begin(const void *site)
{
	struct machine *m = wf_self();

	if (unlikely(!m))
		return;
	if (unlikely(PEEK(m->where) != IN_TASK))
		wf_gate_misuse(m);
	if (unlikely(!wf_try_gate(m) || gives_up_proc(site) || PEEK(m->proc->poller.batch))) {
		announce(m, site);
		return;
	}
	note_call(m, site);
	leave_for_call(m);
}

static __attribute__((noinline)) void come_back(struct machine *m)
{
	const void *site = PEEK(m->call_site);

	if (m->released_at && site && wf_now() - m->released_at < SHORT_CALL_NS)
		POKE(*slot_of(site), NULL);
	m->released_at = 0;
	wf_pass_gate(m);
	wf_leave(m);
}

void weft_syscall_exit(void)
{
	struct machine *m = wf_self();

	if (unlikely(!m))
		return;
	if (unlikely(PEEK(m->where) != IN_SYSCALL))
		wf_fatal("weft_syscall_exit: the task has not called weft_syscall_enter()");
	if (unlikely(m->released_at || !wf_try_gate(m)))
		come_back(m);
	else
		wf_leave(m);
}

int weft_call_blocking(weft_fn *fn, void *arg)
{
	wf_call_registers_save();
	wf_syscall_begin((const void *)fn);

	int result = fn(arg);

	weft_syscall_exit();
	return result;
}
