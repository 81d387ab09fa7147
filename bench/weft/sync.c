/* Workloads for channels, select and locks. */
#include "bench.h"

#include <stdalign.h>

enum {
	PARTIES = 4, /* senders, and receivers or channels */
	LOCKERS = 100,
	LOCKS = 100000,
	RW_LOCKS = 50000,
	WRITE_EVERY = 100,
	LARGE_WORDS = 128,
};

static weft_chan *channels[PARTIES];
static int64_t timeout; /* for each call of a round trip, or 0 */
static int64_t items_each;
static size_t item_words; /* the last holds the item's number */

static void make_channels(int count, size_t words, size_t capacity)
{
	item_words = words;
	for (int i = 0; i < count; i++)
		channels[i] = MADE(weft_chan_new(words * sizeof(int64_t), capacity));
}

static void free_channels(void)
{
	for (int i = 0; i < PARTIES; i++)
		weft_chan_free(channels[i]);
}

static int64_t deadline(void)
{
	return timeout ? weft_after(timeout) : WEFT_FOREVER;
}

static int return_serve(void *arg)
{
	int64_t value;

	(void)arg;
	while (weft_chan_recv(channels[0], &value, deadline()) == 0) {
		value++;
		CHECK(weft_chan_send(channels[1], &value, deadline()));
	}
	return 0;
}

static double round_trips(int trips)
{
	make_channels(2, 1, 0);

	int64_t start = weft_now(), value = 0;
	weft_group *partner = start_tasks(1, return_serve);

	for (int i = 0; i < trips; i++) {
		CHECK(weft_chan_send(channels[0], &value, deadline()));
		CHECK(weft_chan_recv(channels[1], &value, deadline()));
	}
	weft_chan_close(channels[0]);
	await_tasks(partner);
	free_channels();
	expect(value, trips);
	return ns_each(start, trips);
}

static double pingpong(void)
{
	return round_trips(2000000);
}

static double deadlines(void)
{
	timeout = 60 * WEFT_SECOND;
	return round_trips(500000);
}

static int send_numbers(weft_chan *chan)
{
	int64_t item[LARGE_WORDS] = {0};

	for (int64_t i = 0; i < items_each; i++) {
		item[item_words - 1] = i;
		CHECK(weft_chan_send(chan, item, WEFT_FOREVER));
	}
	return 0;
}

static int send_on_shared(void *arg)
{
	(void)arg;
	return send_numbers(channels[0]);
}

static int send_on_own(void *arg)
{
	return send_numbers(channels[(intptr_t)arg]);
}

static int receive_all(void *arg)
{
	int64_t item[LARGE_WORDS], sum = 0;

	(void)arg;
	while (weft_chan_recv(channels[0], item, WEFT_FOREVER) == 0)
		sum += item[item_words - 1];
	total += sum;
	return 0;
}

static double four_by_four(int items, size_t words)
{
	make_channels(1, words, 128);
	items_each = items / PARTIES;

	int64_t start = weft_now();
	weft_group *receivers = start_tasks(PARTIES, receive_all);

	together(PARTIES, send_on_shared);
	weft_chan_close(channels[0]);
	await_tasks(receivers);
	free_channels();
	expect(total, PARTIES * sum_below(items_each));
	return ns_each(start, items);
}

static double mpmc(void)
{
	return four_by_four(4000000, 1);
}

static double large(void)
{
	return four_by_four(1000000, LARGE_WORDS);
}

static double select_four(void)
{
	const int items = 2000000;
	weft_case cases[PARTIES];
	int64_t item = 0, sum = 0;

	make_channels(PARTIES, 1, 16);
	items_each = items / PARTIES;
	for (int i = 0; i < PARTIES; i++)
		cases[i] = weft_case_recv(channels[i], &item);

	int64_t start = weft_now();
	weft_group *senders = start_tasks(PARTIES, send_on_own);

	for (int i = 0; i < items; i++) {
		CHECK(weft_select(cases, PARTIES, WEFT_FOREVER));
		sum += item;
	}
	await_tasks(senders);
	free_channels();
	expect(sum, PARTIES * sum_below(items_each));
	return ns_each(start, items);
}

static struct {
	alignas(64) weft_mutex lock;
	int64_t count;
} counter;

static int count_under_lock(void *arg)
{
	(void)arg;
	for (int i = 0; i < LOCKS; i++) {
		weft_mutex_lock(&counter.lock);
		counter.count++;
		weft_mutex_unlock(&counter.lock);
	}
	return 0;
}

static double mutex(void)
{
	int64_t start = weft_now();

	together(LOCKERS, count_under_lock);
	expect(counter.count, LOCKERS * LOCKS);
	return ns_each(start, LOCKERS * LOCKS);
}

static struct {
	alignas(64) weft_rwlock lock;
	int64_t left;
	int64_t right;
} pair;

static int mostly_read(void *arg)
{
	(void)arg;
	for (int i = 0; i < RW_LOCKS; i++) {
		if (i % WRITE_EVERY == 0) {
			weft_rwlock_wrlock(&pair.lock);
			pair.left++;
			pair.right++;
			weft_rwlock_wrunlock(&pair.lock);
		} else {
			weft_rwlock_rdlock(&pair.lock);
			expect(pair.left, pair.right);
			weft_rwlock_rdunlock(&pair.lock);
		}
	}
	return 0;
}

static double rwlock(void)
{
	int64_t start = weft_now();

	together(LOCKERS, mostly_read);
	expect(pair.left, LOCKERS * RW_LOCKS / WRITE_EVERY);
	return ns_each(start, LOCKERS * RW_LOCKS);
}

const struct workload sync_workloads[] = {
	{"pingpong", "ns/trip", .run = pingpong},  {"mpmc", "ns/item", .run = mpmc},
	{"select", "ns/item", .run = select_four}, {"mutex", "ns/lock", .run = mutex},
	{"large", "ns/item", .run = large},        {"deadlines", "ns/trip", .run = deadlines},
	{"rwlock", "ns/lock", .run = rwlock},      {0},
};
