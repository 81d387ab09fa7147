#include "runtime/task/locals.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/sched/gate.h"

enum {
	/* As for POSIX threads, whose destructors may also set values again. */
	DESTRUCTOR_ROUNDS = 4,
	FIRST_VALUES = 8,
};

struct locals {
	unsigned count;
	void *values[];
};

static _Atomic unsigned key_count;
static void (*_Atomic destructors[WEFT_MAX_KEYS])(void *);

static struct task *this_task(void)
{
	const struct machine *m = wf_self();

	return m ? m->task : NULL;
}

uint64_t weft_task_id(void)
{
	const struct task *g = this_task();

	return g ? g->id : 0;
}

const char *weft_task_name(void)
{
	const struct task *g = this_task();

	return g ? g->name : NULL;
}

/* Whoever stops the task here must not find a name that has been freed. */
static void rename_task(struct task *g, char *name)
{
	free(__atomic_exchange_n(&g->name, name, __ATOMIC_SEQ_CST));
}

int weft_task_set_name(const char *name)
{
	struct task *g = this_task();

	if (!g)
		return -EPERM;

	char *copy = name ? strdup(name) : NULL;

	if (name && !copy)
		return -ENOMEM;
	rename_task(g, copy);
	return 0;
}

int weft_key_new(weft_key *key, void (*destructor)(void *value))
{
	unsigned count = PEEK(key_count);

	do
		if (count == WEFT_MAX_KEYS)
			return -EAGAIN;
	while (!atomic_compare_exchange_weak(&key_count, &count, count + 1));
	destructors[count] = destructor;
	/* Keys start at 1, so that one that was never made is refused. */
	if (key)
		*key = count + 1;
	return 0;
}

void *weft_key_get(weft_key key)
{
	const struct task *g = this_task();
	const struct locals *locals = g ? g->stack->locals : NULL;

	return locals && key - 1 < locals->count ? locals->values[key - 1] : NULL;
}

static struct locals *with_room(struct stack *stack, unsigned needed)
{
	unsigned old_count = stack->locals ? stack->locals->count : 0;

	if (needed <= old_count)
		return stack->locals;

	unsigned count = ROUND_UP(needed, FIRST_VALUES);
	struct locals *locals = realloc(stack->locals, sizeof *locals + count * sizeof(void *));

	if (!locals)
		return NULL;
	memset(locals->values + old_count, 0, (count - old_count) * sizeof(void *));
	locals->count = count;
	stack->locals = locals;
	return locals;
}

int weft_key_set(weft_key key, void *value)
{
	struct task *g = this_task();

	if (!g)
		return -EPERM;
	if (key - 1 >= PEEK(key_count))
		return -EINVAL;

	struct locals *locals = with_room(g->stack, key);

	if (!locals)
		return -ENOMEM;
	locals->values[key - 1] = value;
	return 0;
}

/* A destructor may move the values. Returns whether any ran. */
static bool run_destructors(struct stack *stack)
{
	bool any = false;

	for (unsigned i = 0; i < stack->locals->count; i++) {
		void *value = stack->locals->values[i];
		void (*destructor)(void *) = value ? destructors[i] : NULL;

		if (destructor) {
			stack->locals->values[i] = NULL;
			destructor(value);
			any = true;
		}
	}
	return any;
}

void wf_locals_release(struct task *g)
{
	struct stack *stack = g->stack;

	g->shields = 1;
	for (int round = 0; stack->locals && round < DESTRUCTOR_ROUNDS; round++)
		if (!run_destructors(stack))
			break;
	free(stack->locals);
	stack->locals = NULL;
	rename_task(g, NULL);
}
