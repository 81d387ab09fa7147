#include "runtime/io/hold.h"

#include "runtime/io/table.h"

enum {
	/* Further Ps share them. */
	BERTHS = 64,
};

struct berth {
	/* NULL, an entry, or the berth itself once a closer has counted its holder. */
	alignas(CACHE_LINE) _Atomic(void *) names;
};

static struct berth berths[BERTHS];

/* Returns false if the holder has become a user. */
static bool vacate(struct berth *berth)
{
	return atomic_exchange(&berth->names, NULL) != berth;
}

static void part(struct machine *m, struct descriptor *entry)
{
	wf_spin_lock(&entry->lock);
	wf_descriptor_part(m, entry);
}

static bool take_berth(struct machine *m, struct hold *hold)
{
	struct berth *berth = &berths[m->proc->index % BERTHS];
	void *none = NULL;

	if (PEEK(berth->names) ||
	    !atomic_compare_exchange_strong(&berth->names, &none, hold->entry))
		return false;
	if (likely(atomic_load(&hold->entry->allows_berths))) {
		hold->berth = berth;
		return true;
	}
	if (!vacate(berth))
		part(m, hold->entry);
	return false;
}

static int take_hold(struct machine *m, struct hold *hold, int fd)
{
	*hold = (struct hold){.entry = wf_table_find(fd)};
	if (likely(hold->entry && take_berth(m, hold)))
		return 0;

	int error = wf_descriptor_join(fd, &hold->entry);

	if (error)
		return error;
	POKE(hold->entry->allows_berths, true);
	wf_spin_unlock(&hold->entry->lock);
	return 0;
}

int wf_hold(struct hold *hold, int fd)
{
	struct machine *m = wf_enter();
	int error = m ? wf_wait_refusal(m) : -EPERM;

	if (likely(!error))
		error = take_hold(m, hold, fd);
	wf_leave(m);
	return error;
}

void wf_hold_release(const struct hold *hold)
{
	if (likely(hold->berth && vacate(hold->berth)))
		return;

	struct machine *m = wf_enter();

	part(m, hold->entry);
	wf_leave(m);
}

void wf_holds_count(struct descriptor *entry)
{
	if (!PEEK(entry->allows_berths))
		return;
	atomic_store(&entry->allows_berths, false);
	for (struct berth *berth = berths; berth < berths + BERTHS; berth++) {
		void *named = atomic_load(&berth->names);

		if (named == entry && atomic_compare_exchange_strong(&berth->names, &named, berth))
			entry->users++;
	}
}
