#include "runtime/stack/guard.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <weft/base.h>

#include "numa/topology.h"

#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#endif

enum {
	THIS_THREAD = -10000, /* the kernel's PIDFD_SELF */
	DEFAULT_MAP_LIMIT = 65530,
	/* A guard takes two mappings, so these leave over half for threads and for the program. */
	MAPS_PER_LASTING_GUARD = 6,
	MAPS_PER_FLOATING_GUARD = 16,
	/* Past their share, floating guards are added only while all are under running tasks. */
	MOST_FLOATING = 1 << 20,
};

static struct {
	_Atomic bool can_mark;
	_Atomic long lasting_left;
	struct sleeplock lock;
	/* Under the lock. Slot 0 is not used. */
	struct stack **floating;
	uint32_t count;
	uint32_t share;
	uint32_t hand;
} guards;

static long map_limit(void)
{
	char text[32] = "";
	int fd = open("/proc/sys/vm/max_map_count", O_RDONLY | O_CLOEXEC);

	if (fd >= 0) {
		(void)!read(fd, text, sizeof text - 1);
		close(fd);
	}

	long limit = strtol(text, NULL, 10);

	return limit > 0 ? limit : DEFAULT_MAP_LIMIT;
}

/* An emulator may accept any advice and do nothing, so see that the kernel refuses to read it. */
static bool marks_work(void)
{
	char *page = wf_map_on_node(GUARD_SIZE, -1);

	if (!page)
		return false;

	bool work = !madvise(page, GUARD_SIZE, MADV_GUARD_INSTALL) &&
		    madvise(page, GUARD_SIZE, MADV_POPULATE_READ) && errno == EFAULT;

	munmap(page, GUARD_SIZE);
	return work;
}

int wf_guards_start(void)
{
	long limit = map_limit();

	POKE(guards.can_mark, marks_work());
	POKE(guards.lasting_left, limit / MAPS_PER_LASTING_GUARD);
	guards.share = (uint32_t)CLAMP(limit / MAPS_PER_FLOATING_GUARD, 1, MOST_FLOATING / 2);
	guards.count = guards.hand = 0;
	guards.floating = wf_map_on_node(MOST_FLOATING * sizeof(struct stack *), -1);
	return guards.floating ? 0 : -ENOMEM;
}

void wf_guards_stop(void)
{
	if (guards.floating)
		munmap(guards.floating, MOST_FLOATING * sizeof(struct stack *));
	guards.floating = NULL;
}

enum guard_kind wf_guard_install(char *guard)
{
	if (PEEK(guards.can_mark) && !madvise(guard, GUARD_SIZE, MADV_GUARD_INSTALL))
		return GUARD_MARKED;
	if (atomic_fetch_sub(&guards.lasting_left, 1) > 0 &&
	    !mprotect(guard, GUARD_SIZE, PROT_NONE))
		return GUARD_MAPPED;
	wf_guards_unmapped(1);
	return GUARD_FLOATING;
}

ssize_t wf_advise_all(const struct iovec *ranges, size_t count, int advice)
{
	return syscall(SYS_process_madvise, THIS_THREAD, ranges, count, advice, 0);
}

bool wf_guard_mark_all(const struct iovec *ranges, size_t count)
{
	return PEEK(guards.can_mark) &&
	       wf_advise_all(ranges, count, MADV_GUARD_INSTALL) == (ssize_t)count * GUARD_SIZE;
}

void wf_guards_unmapped(unsigned count)
{
	atomic_fetch_add(&guards.lasting_left, count);
}

static void take_down(struct stack *stack)
{
	struct stack *last = guards.floating[guards.count--];

	mprotect(stack->low - GUARD_SIZE, GUARD_SIZE, PROT_READ | PROT_WRITE);
	guards.floating[stack->guard_slot] = last;
	last->guard_slot = stack->guard_slot;
	stack->guard_slot = 0;
}

/* A stack that is about to run clears its sp and then takes the lock, so it misses nothing. */
static bool evict_one(void)
{
	for (uint32_t tried = 0; tried < guards.count; tried++) {
		guards.hand = guards.hand % guards.count + 1;

		struct stack *stack = guards.floating[guards.hand];

		if (PEEK(stack->sp)) {
			take_down(stack);
			return true;
		}
	}
	return false;
}

static bool put_up(struct stack *stack)
{
	if (guards.count >= guards.share && !evict_one() && guards.count == MOST_FLOATING - 1)
		return false;
	while (mprotect(stack->low - GUARD_SIZE, GUARD_SIZE, PROT_NONE))
		if (!evict_one())
			return false;
	stack->guard_slot = ++guards.count;
	guards.floating[stack->guard_slot] = stack;
	return true;
}

bool wf_guard_claim(struct stack *stack)
{
	wf_lock(&guards.lock);

	bool guarded = stack->guard_slot || put_up(stack);

	wf_unlock(&guards.lock);
	return guarded;
}

void wf_guard_release(struct stack *stack)
{
	wf_lock(&guards.lock);
	if (stack->guard_slot)
		take_down(stack);
	wf_unlock(&guards.lock);
}
