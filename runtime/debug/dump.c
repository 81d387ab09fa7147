/* Sorts the tasks into crowds that look alike, and prints the smallest crowds first. */
#include "runtime/debug/dump.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <weft/debug.h>
#include <weft/thread.h>

#include "base/hash.h"
#include "runtime/debug/peek.h"
#include "runtime/debug/portrait.h"
#include "runtime/debug/symbols.h"
#include "runtime/io/table.h"
#include "runtime/life/phase.h"
#include "runtime/task/blocking.h"

enum {
	MEMBERS_SHOWN = 8,
	HASH_BITS = 16,
	LONGEST_NAME = 256,
	/* Without a fork, tasks go on being started. */
	LATECOMERS = 1024,
};

struct member {
	struct particulars particulars;
	struct member *next;
};

struct crowd {
	struct likeness likeness;
	size_t count;
	struct member *first;
	struct member *last;
	struct crowd *next_in_bucket;
};

/* Each array has room for every task, but only what is used takes memory. */
struct census {
	const struct snapshot *snapshot;
	size_t capacity;
	size_t member_count;
	size_t crowd_count;
	struct member *members;
	struct crowd *buckets[1 << HASH_BITS];
	struct crowd crowds[];
};

static size_t hash(const struct likeness *likeness)
{
	uint64_t mixed = (uintptr_t)likeness->fn;

	for (int i = -1; i < likeness->calls.count; i++)
		mixed = wf_hash(mixed +
				(i < 0 ? (uintptr_t)likeness->origin : likeness->calls.pcs[i]));
	return mixed >> (64 - HASH_BITS);
}

static bool are_alike(const struct likeness *a, const struct likeness *b)
{
	return a->state == b->state && a->reason == b->reason && a->fn == b->fn &&
	       a->origin == b->origin && a->calls.count == b->calls.count &&
	       !memcmp(a->calls.pcs, b->calls.pcs, (size_t)a->calls.count * sizeof(uintptr_t));
}

static int count_task(struct task *g, void *arg)
{
	struct census *census = arg;
	struct member *member = &census->members[census->member_count++];
	struct crowd *fresh = &census->crowds[census->crowd_count];

	wf_portray(census->snapshot, g, &fresh->likeness, &member->particulars);

	struct crowd **link = &census->buckets[hash(&fresh->likeness)];

	while (*link && !are_alike(&(*link)->likeness, &fresh->likeness))
		link = &(*link)->next_in_bucket;
	if (!*link) {
		*link = fresh;
		census->crowd_count++;
	}

	struct crowd *crowd = *link;

	*(crowd->count++ ? &crowd->last->next : &crowd->first) = member;
	crowd->last = member;
	return census->member_count == census->capacity;
}

/* The descriptor whose entry in the table this is, or -1. */
static int descriptor_at(const void *object)
{
	const struct descriptor *first;

	for (int fd = 0; (first = wf_table_next(&fd)); fd += TABLE_CHUNK_ENTRIES) {
		size_t index = ((uintptr_t)object - (uintptr_t)first) / sizeof *first;

		if (index < TABLE_CHUNK_ENTRIES)
			return fd + (int)index;
	}
	return -1;
}

static void put_member(struct output *out, const struct particulars *task, int64_t now)
{
	char name[LONGEST_NAME];
	int fd = descriptor_at(task->object);

	wf_peek_name(task->task, name, sizeof name);
	wf_put(out, "  ");
	wf_put_task(out, task->id, name);
	if (fd >= 0)
		wf_put(out, ", on descriptor %d", fd);
	else if (task->object)
		wf_put(out, ", on %p", task->object);
	if (task->thread)
		wf_put(out, ", thread %d", task->thread);
	if (task->since) {
		wf_put(out, ", for ");
		wf_put_duration(out, now - task->since);
	}
	if (PEEK(task->task->timer.wheel)) {
		wf_put(out, ", deadline in ");
		wf_put_duration(out, task->task->timer.when - now);
	}
	wf_put(out, "\n");
}

static void put_the_rest(struct output *out, const struct member *member, int64_t now)
{
	int64_t earliest = WEFT_FOREVER, latest = 0;
	size_t count = 0;

	for (; member; member = member->next, count++) {
		earliest = LESSER(earliest, member->particulars.since);
		latest = GREATER(latest, member->particulars.since);
	}
	wf_put(out, "  and %zu more", count);
	if (earliest) {
		wf_put(out, ", for ");
		wf_put_duration(out, now - latest);
		wf_put(out, " to ");
		wf_put_duration(out, now - earliest);
	}
	wf_put(out, "\n");
}

static const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}

static void put_crowd(struct output *out, const struct crowd *crowd,
		      const struct snapshot *snapshot)
{
	const struct dump_request *request = snapshot->arg;
	size_t most = request->flags & WEFT_DUMP_EVERY_TASK ? SIZE_MAX : MEMBERS_SHOWN;
	const struct member *member = crowd->first;

	wf_put(out, "\n%zu task%s of ", crowd->count, plural(crowd->count));
	wf_put_function(out, (uintptr_t)crowd->likeness.fn);
	wf_put(out, ", %s", crowd->likeness.state);
	if (crowd->likeness.reason)
		wf_put(out, " (%s)", crowd->likeness.reason);
	wf_put(out, ":\n");
	for (size_t shown = 0; member && shown < most; shown++, member = member->next)
		put_member(out, &member->particulars, snapshot->taken_at);
	if (member)
		put_the_rest(out, member, snapshot->taken_at);
	wf_put_stack(out, &crowd->likeness);
}

static void put_census(struct output *out, const struct census *census)
{
	const struct snapshot *snapshot = census->snapshot;
	const struct dump_request *request = snapshot->arg;
	size_t procs = (size_t)PEEK(wf_rt.live_procs), threads = (size_t)PEEK(wf_rt.threads);

	wf_put(out, "weft: %s: %zu task%s, %zu P%s, %zu thread%s\n", request->cause,
	       census->member_count, plural(census->member_count), procs, plural(procs), threads,
	       plural(threads));
	if (snapshot->refusal && !snapshot->is_still)
		wf_put(out, "weft: stacks are left out, as the process cannot fork: %s\n",
		       strerrordesc_np(-snapshot->refusal));
	for (size_t least = 1; least <= census->member_count; least *= 2)
		for (size_t i = 0; i < census->crowd_count && !out->error; i++)
			if (census->crowds[i].count / least == 1)
				put_crowd(out, &census->crowds[i], snapshot);
}

static int print(const struct snapshot *snapshot, struct output *out)
{
	size_t capacity = wf_live_tasks() + LATECOMERS;
	size_t size =
		sizeof(struct census) + capacity * (sizeof(struct crowd) + sizeof(struct member));
	struct census *census = mmap(NULL, size, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (census == MAP_FAILED)
		return -ENOMEM;
	census->snapshot = snapshot;
	census->capacity = capacity;
	census->members = (struct member *)(census->crowds + capacity);
	wf_task_each(count_task, census);
	put_census(out, census);
	munmap(census, size);
	return 0;
}

int wf_dump(const struct dump_request *request)
{
	return wf_snapshot(&(struct snapshot){.fd = request->fd,
					      .print = print,
					      .arg = request,
					      .interrupted = request->interrupted,
					      .is_still = request->is_still});
}

int weft_dump(int fd, unsigned flags)
{
	if (flags & ~WEFT_DUMP_EVERY_TASK)
		return -EINVAL;
	if (fd < 0)
		return -EBADF;
	wf_long_call_begin();

	int result = wf_dump(&(struct dump_request){.fd = fd, .flags = flags, .cause = "dump"});

	weft_syscall_exit();
	return result;
}
