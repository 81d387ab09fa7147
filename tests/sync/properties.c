/*
 * What must hold however tasks and plain threads interleave. The seed fixes each actor's choices of
 * call, deadline and cancel; the scheduler supplies the rest of the variety.
 */
#include <stdlib.h>

#include "tests/sync/cast.h"

enum {
	ACTORS = 8,
	CHANS = 3,
	MOST_VALUES = 400,
	PERMITS = 3,
};

struct player {
	struct actor actor;
	uint64_t random;
	int id;
	int (*step)(struct player *); /* returns 0 to go on, 1 when done, or what stopped a call */
	int progress;
	int last_seen[CHANS][ACTORS];
};

static struct player players[ACTORS];

static int pick(struct player *player, int choices)
{
	return (int)(next_random(&player->random) % choices);
}

static int64_t some_deadline(struct player *player)
{
	int choice = pick(player, 4);

	if (choice < 2)
		return choice ? WEFT_FOREVER : 0;
	return weft_after(pick(player, 50) * WEFT_MICROSECOND);
}

static int play_until_cancelled(void *arg)
{
	struct player *player = arg;
	int result;

	while (!(result = player->step(player)) || result == -ETIMEDOUT)
		;
	return result;
}

/* Plays in one task after another, and cancels each at a random moment. */
static int play_in_shifts(void *arg)
{
	struct player *player = arg;
	uint64_t random = player->random;
	struct actor shift;

	do {
		start(&shift, false, play_until_cancelled, player);
		weft_group_wait(shift.group, NULL,
				weft_after((int64_t)(next_random(&random) % 300000)));
		weft_group_cancel(shift.group);
	} while (finish(&shift) == -ECANCELED);
	return shift.result;
}

/* Half of the players are plain threads, and without a runtime all are. */
static void start_player(int id, uint64_t round, int (*step)(struct player *))
{
	struct player *player = &players[id];
	bool plain = id % 2 || !weft_procs();

	*player = (struct player){
		.random = (test_seed() * 1000 + round) * ACTORS + id, .id = id, .step = step};
	start(&player->actor, plain, plain ? play_until_cancelled : play_in_shifts, player);
}

struct value {
	int sender;
	int number; /* from 1 */
};

static weft_chan *chans[CHANS];
static atomic_int times_received[ACTORS][MOST_VALUES + 1];
static atomic_int sends_before_close;

/* Uses one channel directly, or selects over all three. Returns the channel's index or -errno. */
static int transfer(struct player *player, bool send, struct value *value)
{
	int64_t deadline = some_deadline(player);
	int index = pick(player, CHANS);
	weft_case cases[CHANS];

	if (pick(player, 2)) {
		/* Not for ever: everyone might have picked a different channel. */
		deadline = deadline == WEFT_FOREVER ? weft_after(MS / 5) : deadline;

		int result = send ? weft_chan_send(chans[index], value, deadline)
				  : weft_chan_recv(chans[index], value, deadline);

		return result ? result : index;
	}
	for (int i = 0; i < CHANS; i++)
		cases[i] = send ? weft_case_send(chans[i], value) : weft_case_recv(chans[i], value);
	index = weft_select(cases, CHANS, deadline);
	return index >= 0 && cases[index].result ? cases[index].result : index;
}

static int send_step(struct player *player)
{
	int result = transfer(player, true, &(struct value){player->id, player->progress + 1});

	if (result < 0)
		return result;
	player->progress++;
	if (!--sends_before_close)
		for (int i = 0; i < CHANS; i++)
			weft_chan_close(chans[i]);
	return player->progress == MOST_VALUES;
}

static void record(struct player *player, int chan, struct value value)
{
	CHECK_OP(value.number, >, player->last_seen[chan][value.sender]);
	player->last_seen[chan][value.sender] = value.number;
	times_received[value.sender][value.number]++;
}

static int receive_step(struct player *player)
{
	struct value value = {0};
	int result = transfer(player, false, &value);

	if (result < 0) {
		CHECK_EQ(value.number, 0);
		return result;
	}
	record(player, result, value);
	return 0;
}

static void exchange_values(uint64_t round)
{
	uint64_t random = test_seed() + round;

	sends_before_close = 1 + (int)(next_random(&random) % (3 * MOST_VALUES));
	for (int i = 0; i < CHANS; i++)
		chans[i] = weft_chan_new(sizeof(struct value), next_random(&random) % (1 + i * 3));
	for (int id = 0; id < ACTORS; id++)
		start_player(id, round, id < ACTORS / 2 ? send_step : receive_step);
	for (int id = 0; id < ACTORS; id++) {
		int result = finish(&players[id].actor);

		CHECK(result == 1 || result == -EPIPE);
	}
	for (int i = 0; i < CHANS; i++) {
		for (struct value value; !weft_chan_recv(chans[i], &value, 0);)
			record(&players[ACTORS - 1], i, value);
		weft_chan_free(chans[i]);
	}
	for (int id = 0; id < ACTORS / 2; id++)
		for (int number = 1; number <= MOST_VALUES; number++)
			CHECK_EQ(atomic_exchange(&times_received[id][number], 0),
				 number <= players[id].progress);
}

TASK_TEST(property, every_value_sent_is_received_once_and_in_order)
{
	for (int round = 0; round < rounds(8); round++)
		exchange_values(round);
}

static weft_mutex mutex;
static weft_rwlock rwlock;
static weft_sem sem = WEFT_SEM_INIT(PERMITS);

/* Relaxed, so that the checks add no ordering that the lock under test should have supplied. */
static atomic_int weight_inside[3];
static long writes[3];
static atomic_long writes_intended[3];

/* Stays a while in a section that has room for so much weight. A writer takes all of it. */
static void occupy(struct player *player, int section, int weight, int room)
{
	int others =
		atomic_fetch_add_explicit(&weight_inside[section], weight, memory_order_relaxed);
	long seen = writes[section];

	CHECK_OP(others + weight, <=, room);
	if (!pick(player, 64))
		weft_sleep(pick(player, 16) ? 1000 : 1100000);
	else if (!pick(player, 8))
		spin_for(2000);
	CHECK_EQ(writes[section], seen);
	if (weight == room) {
		writes[section] = seen + 1;
		atomic_fetch_add_explicit(&writes_intended[section], 1, memory_order_relaxed);
	}
	atomic_fetch_sub_explicit(&weight_inside[section], weight, memory_order_relaxed);
}

static int use_mutex(struct player *player)
{
	int result = 0;

	if (pick(player, 2))
		weft_mutex_lock(&mutex);
	else if ((result = weft_mutex_lock_until(&mutex, some_deadline(player))))
		return result;
	occupy(player, 0, 1, 1);
	weft_mutex_unlock(&mutex);
	return result;
}

static int use_rwlock(struct player *player)
{
	bool write = !pick(player, 3);
	int result = 0;

	if (pick(player, 2))
		(write ? weft_rwlock_wrlock : weft_rwlock_rdlock)(&rwlock);
	else if ((result = (write ? weft_rwlock_wrlock_until
				  : weft_rwlock_rdlock_until)(&rwlock, some_deadline(player))))
		return result;
	occupy(player, 1, write ? ACTORS : 1, ACTORS);
	(write ? weft_rwlock_wrunlock : weft_rwlock_rdunlock)(&rwlock);
	return result;
}

static int use_sem(struct player *player)
{
	int permits = 1 + pick(player, PERMITS);
	int result = weft_sem_acquire(&sem, permits, some_deadline(player));

	if (!result) {
		occupy(player, 2, permits, PERMITS);
		weft_sem_release(&sem, permits);
	}
	return result;
}

static int (*use_lock)(struct player *);

static int lock_step(struct player *player)
{
	int result = use_lock(player);

	return result ? result : ++player->progress == rounds(300);
}

static void play_all(uint64_t round, int (*step)(struct player *))
{
	for (int id = 0; id < ACTORS; id++)
		start_player(id, round, step);
	for (int id = 0; id < ACTORS; id++)
		CHECK_EQ(finish(&players[id].actor), 1);
}

static void contend_for_locks(void)
{
	int (*const uses[])(struct player *) = {use_mutex, use_rwlock, use_sem};

	for (int section = 0; section < 3; section++) {
		use_lock = uses[section];
		play_all(section, lock_step);
		CHECK_EQ(writes[section], writes_intended[section]);
	}
	CHECK(weft_mutex_trylock(&mutex));
	CHECK_EQ(weft_rwlock_wrlock_until(&rwlock, 0), 0);
	CHECK_EQ(weft_sem_available(&sem), PERMITS);
}

TASK_TEST(property, no_lock_admits_two_writers)
{
	contend_for_locks();
}

Test(property, plain_threads_need_no_runtime)
{
	exchange_values(0);
	contend_for_locks();
}

static weft_cond turn_changed;
static int turn;

/* The players go in strict rotation, so one lost wake-up stops them all. */
static int rotate_step(struct player *player)
{
	int result = 0;

	weft_mutex_lock(&mutex);
	while (!result && turn % ACTORS != player->id)
		result = weft_cond_wait(&turn_changed, &mutex, some_deadline(player));
	turn += !result;
	weft_mutex_unlock(&mutex);
	if (result) {
		weft_yield();
		return result;
	}
	weft_cond_broadcast(&turn_changed);
	return ++player->progress == rounds(50);
}

TASK_TEST(property, condition_loses_no_wake_up)
{
	play_all(0, rotate_step);
	CHECK_EQ(turn, ACTORS * rounds(50));
}

/* One of each object, in blocks of their own so that AddressSanitizer sees a late access. */
struct doomed {
	weft_chan *chan;
	weft_mutex *mutex;
	weft_rwlock *written, *read;
	weft_sem *sem;
	weft_cond *cond;
};

static int let_go_of_each(void *arg)
{
	for (struct doomed doomed; !weft_chan_recv(arg, &doomed, WEFT_FOREVER);) {
		CHECK_EQ(send_one(doomed.chan), 0);
		weft_mutex_unlock(doomed.mutex);
		weft_rwlock_wrunlock(doomed.written);
		weft_rwlock_rdunlock(doomed.read);
		weft_sem_release(doomed.sem, 1);
		weft_mutex_lock(&mutex);
		weft_mutex_unlock(&mutex);
		weft_cond_signal(doomed.cond);
	}
	return 0;
}

static void *zeroed(size_t size)
{
	void *block = calloc(1, size);

	CHECK(block);
	return block;
}

static void free_each_as_it_is_let_go(weft_chan *work, size_t capacity)
{
	struct doomed doomed = {weft_chan_new(sizeof(int), capacity),
				zeroed(sizeof(weft_mutex)),
				zeroed(sizeof(weft_rwlock)),
				zeroed(sizeof(weft_rwlock)),
				zeroed(sizeof(weft_sem)),
				zeroed(sizeof(weft_cond))};

	weft_mutex_lock(doomed.mutex);
	weft_rwlock_wrlock(doomed.written);
	weft_rwlock_rdlock(doomed.read);
	weft_mutex_lock(&mutex);
	CHECK_EQ(weft_chan_send(work, &doomed, WEFT_FOREVER), 0);

	CHECK_EQ(receive_one(doomed.chan), 1);
	weft_chan_free(doomed.chan);
	weft_mutex_lock(doomed.mutex);
	weft_mutex_unlock(doomed.mutex);
	free(doomed.mutex);
	weft_rwlock_rdlock(doomed.written);
	weft_rwlock_rdunlock(doomed.written);
	free(doomed.written);
	weft_rwlock_wrlock(doomed.read);
	weft_rwlock_wrunlock(doomed.read);
	free(doomed.read);
	CHECK_EQ(weft_sem_acquire(doomed.sem, 1, WEFT_FOREVER), 0);
	free(doomed.sem);
	CHECK_EQ(weft_cond_wait(doomed.cond, &mutex, WEFT_FOREVER), 0);
	free(doomed.cond);
	weft_mutex_unlock(&mutex);
}

TASK_TEST(property, object_can_be_freed_once_its_last_wait_returns)
{
	for (int plain = 0; plain < 2; plain++) {
		weft_chan *work = weft_chan_new(sizeof(struct doomed), 1);
		struct actor partner;

		start(&partner, plain, let_go_of_each, work);
		for (int round = 0; round < rounds(300); round++)
			free_each_as_it_is_let_go(work, round % 2);
		weft_chan_close(work);
		CHECK_EQ(finish(&partner), 0);
		weft_chan_free(work);
	}
}
