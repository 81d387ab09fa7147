#include "runtime/task/group.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/options.h"
#include "runtime/wait/waitq.h"

struct weft_group {
	struct scope scope;
	unsigned flags;
	weft_group *parent; /* the group of the task that made it */
	uint64_t maker;     /* that task's id, or 0 */
	/* Keeps the counts out of the scope's cache line, wherever malloc() puts the group. */
	char padding[CACHE_LINE - sizeof(void *) - sizeof(uint64_t)];

	/* The members are the sum of these, which wraps. */
	_Atomic uint64_t started_by_maker;
	_Atomic uint64_t balance; /* those that others started, less all that have left */
	_Atomic int first_error;
	struct spinlock lock;
	/* Under the lock. */
	struct waitq waiters;
	struct list members; /* their stacks */
	struct list children;
	struct task_list held;
	unsigned running; /* counted only with a limit */
	bool freed;       /* and kept only for its children's sake */
	/* Under the parent's lock. */
	struct list_link sibling;
};

/*
 * The members, given a balance that was read first. That read must acquire, and pairs with
 * wf_group_leave(): it shows what those that have left did, and that they were started.
 */
HOT_INLINE uint64_t members_at(const weft_group *group, uint64_t balance)
{
	return balance + PEEK(group->started_by_maker);
}

static bool is_empty(const weft_group *group)
{
	return !members_at(group, atomic_load(&group->balance));
}

bool wf_group_join(const struct machine *m, struct task *g)
{
	weft_group *group = g->group;
	bool runs = true;

	g->flags = TASK_UNLISTED | (group->scope.deadline == WEFT_FOREVER ? 0 : TASK_HAS_DEADLINE);
	if (likely(m && m->task->id == group->maker))
		BUMP(group->started_by_maker, 1);
	else
		atomic_fetch_add_explicit(&group->balance, 1, memory_order_relaxed);
	if (unlikely(group->scope.limit)) {
		wf_spin_lock(&group->lock);
		runs = group->running < group->scope.limit;
		if (runs) {
			group->running++;
		} else {
			wf_task_move(g, TASK_FREE, TASK_HELD);
			wf_task_list_push(&group->held, g);
		}
		wf_spin_unlock(&group->lock);
	}
	if (runs)
		wf_task_move(g, TASK_FREE, TASK_RUNNABLE);
	return runs;
}

void wf_group_list(struct task *g)
{
	g->flags &= (uint8_t)~TASK_UNLISTED;
	wf_spin_lock(&g->group->lock);
	wf_list_append(&g->group->members, &g->stack->member);
	wf_spin_unlock(&g->group->lock);
}

/* Locks a group and cancels its own members. Returns the first child that needs the same. */
static struct list_link *cancel_members(weft_group *group, struct task_list *ready)
{
	wf_spin_lock(&group->lock);
	if (atomic_exchange(&group->scope.cancelled, true))
		return NULL;
	/* A listed member has yet to end, so the runtime is there. */
	if (group->members.first)
		wf_solos_break();
	for (struct list_link *link = group->members.first; link; link = link->next)
		wf_wait_cancel(CONTAINER_OF(link, struct stack, member)->task, ready);
	return group->children.first;
}

/* Depth first, holding the locks on the path, and with no recursion: groups nest to any depth. */
static void cancel(struct machine *m, weft_group *root)
{
	wf_sanitize_release(NULL, ORDER_CANCEL);

	struct task_list ready = {0};
	struct list_link *child = cancel_members(root, &ready);

	for (weft_group *group = root; child || group != root;) {
		if (child) {
			group = CONTAINER_OF(child, weft_group, sibling);
			child = cancel_members(group, &ready);
		} else {
			weft_group *done = group;

			child = done->sibling.next;
			group = done->parent;
			wf_spin_unlock(&done->lock);
		}
	}
	wf_spin_unlock(&root->lock);
	wf_ready_list(m, &ready);
}

void wf_group_note_end(struct machine *m, struct task *g, int result)
{
	weft_group *group = g->group;
	struct task *next = NULL;
	int none = 0;

	if (result < 0 && !PEEK(group->first_error) &&
	    atomic_compare_exchange_strong(&group->first_error, &none, result) &&
	    group->flags & WEFT_GROUP_FAIL_FAST)
		cancel(m, group);
	wf_sanitize_release(group, ORDER_READERS);
	wf_spin_lock(&group->lock);
	if (!(g->flags & TASK_UNLISTED))
		wf_list_remove(&group->members, &g->stack->member);
	if (group->scope.limit && !(next = wf_task_list_pop(&group->held)))
		group->running--;
	wf_spin_unlock(&group->lock);
	if (next) {
		wf_task_move(next, TASK_HELD, TASK_RUNNABLE);
		wf_ready(m, next);
	}
}

void wf_group_leave(struct machine *m, weft_group *group, uint64_t count)
{
	struct list woken = {0};

	wf_sanitize_release(group, ORDER_OBJECT);
	for (uint64_t before = atomic_load(&group->balance); members_at(group, before) > count;)
		if (atomic_compare_exchange_weak(&group->balance, &before, before - count))
			return;
	wf_spin_lock(&group->lock);
	if (members_at(group, atomic_fetch_sub(&group->balance, count)) == count)
		wf_waitq_claim_all(&group->waiters, &woken);
	wf_spin_unlock(&group->lock);
	wf_waitq_wake_all(m, &woken, 0);
}

static void adopt(weft_group *parent, weft_group *group)
{
	group->parent = parent;
	group->scope.deadline = LESSER(group->scope.deadline, parent->scope.deadline);
	wf_spin_lock(&parent->lock);
	POKE(group->scope.cancelled, PEEK(parent->scope.cancelled));
	wf_list_append(&parent->children, &group->sibling);
	wf_spin_unlock(&parent->lock);
}

static weft_group *make(const weft_group_options *options)
{
	if (options->flags & ~WEFT_GROUP_FAIL_FAST) {
		errno = EINVAL;
		return NULL;
	}

	weft_group *group = malloc(sizeof *group);

	if (!group)
		return NULL;
	*group =
		(weft_group){.scope.limit = options->limit,
			     .scope.deadline = options->deadline ? options->deadline : WEFT_FOREVER,
			     .flags = options->flags};

	struct machine *m = wf_enter();

	group->maker = m ? m->task->id : 0;
	if (m && m->task->group && !m->task->shields)
		adopt(m->task->group, group);
	wf_leave(m);
	return group;
}

weft_group *weft_group_new(unsigned flags)
{
	return make(&(weft_group_options){.flags = flags});
}

weft_group *weft_group_new_with(const weft_group_options *options)
{
	weft_group_options ours;

	if (!wf_options_copy(&ours, sizeof ours, options, SIZE_THROUGH(weft_group_options, flags)))
		return make(&ours);
	errno = EINVAL;
	return NULL;
}

static int await_members(struct machine **m, weft_group *group, int64_t deadline, bool cancellable)
{
	wf_spin_lock(&group->lock);

	bool empty = is_empty(group);

	if (!empty && !wf_expired(deadline))
		return wf_waitq_wait(m, &group->waiters, &group->lock, NULL,
				     (struct wait_terms){"group", group, deadline, cancellable});
	wf_spin_unlock(&group->lock);
	return empty ? 0 : -ETIMEDOUT;
}

int weft_group_wait(weft_group *group, int *first_error, int64_t deadline)
{
	struct machine *m = wf_enter();
	int result = m && m->task->group == group ? -EDEADLK : wf_wait_refusal(m);

	if (!result)
		result = await_members(&m, group, deadline, true);
	if (result)
		wf_spend(&m);
	wf_leave(m);
	if (first_error)
		*first_error = atomic_load(&group->first_error);
	return wf_sanitize_acquired(group, ORDER_OBJECT, result);
}

void weft_group_cancel(weft_group *group)
{
	struct machine *m = wf_enter();

	cancel(m, group);
	wf_leave(m);
}

/* Takes a child, if one is given, from a group, or else marks it freed. True if nothing needs it.
 */
static bool let_go(weft_group *group, weft_group *child)
{
	wf_spin_lock(&group->lock);
	if (child)
		wf_list_remove(&group->children, &child->sibling);
	else
		group->freed = true;

	bool unused = group->freed && !group->children.first;

	wf_spin_unlock(&group->lock);
	return unused;
}

void weft_group_free(weft_group *group)
{
	if (!group)
		return;

	struct machine *m = wf_enter();
	weft_group *parent = group->parent;

	if (m && m->task->group == group)
		wf_fatal("weft_group_free: called by a member of the group, which would await "
			 "itself");
	if (!is_empty(group))
		cancel(m, group);
	await_members(&m, group, WEFT_FOREVER, false);
	wf_sanitize_acquire(group, ORDER_OBJECT);

	bool free_parent = parent && let_go(parent, group);
	bool free_group = let_go(group, NULL);

	wf_leave(m);
	if (free_parent)
		free(parent);
	if (free_group)
		free(group);
}
