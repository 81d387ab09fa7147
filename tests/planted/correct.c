/*
 * A program with no bug, about which no tool may complain. Tasks pass plain memory to each other in
 * every way that weft puts in order, and free each object as soon as the API allows.
 */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weft.h>

#define REQUIRE(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))

/* What two parties share. It is freed by the one that learns that the other is done with it. */
struct parcel {
	int value;
	weft_chan *chan;
	weft_mutex mutex;
	weft_rwlock rwlock;
	weft_cond cond;
	weft_sem sem;
	weft_once once;
	int fds[2];
};

/* Too large for the channel's own copying, so that it calls memcpy(). */
struct letter {
	char text[100];
};

static _Thread_local int scratch;
static pthread_key_t thread_cache;

static _Noreturn void fail(int line, const char *text)
{
	(void)fprintf(stderr, "correct.c:%d: failed: %s\n", line, text);
	abort();
}

/* Each of these sets value to 1 and then says so. Its partner learns of that. */

static int send_letter(void *arg)
{
	struct parcel *parcel = arg;

	parcel->value = 1;
	return weft_chan_send(parcel->chan, &(struct letter){"dear task"}, WEFT_FOREVER);
}

static void receive_letter(struct parcel *parcel)
{
	struct letter letter;

	REQUIRE(!weft_chan_recv(parcel->chan, &letter, WEFT_FOREVER));
	REQUIRE(!strcmp(letter.text, "dear task"));
}

static void select_letter(struct parcel *parcel)
{
	struct letter letter;
	weft_case cases[] = {weft_case_recv(NULL, NULL), weft_case_recv(parcel->chan, &letter)};

	REQUIRE(weft_select(cases, 2, WEFT_FOREVER) == 1 && !strcmp(letter.text, "dear task"));
}

static int make_room(void *arg)
{
	struct parcel *parcel = arg;

	parcel->value = 1;
	receive_letter(parcel);
	return 0;
}

static void overfill(struct parcel *parcel)
{
	for (size_t left = weft_chan_cap(parcel->chan) + 1; left; left--)
		REQUIRE(!weft_chan_send(parcel->chan, &(struct letter){"dear task"}, WEFT_FOREVER));
}

static int close_channel(void *arg)
{
	struct parcel *parcel = arg;

	parcel->value = 1;
	weft_chan_close(parcel->chan);
	return 0;
}

static void await_close(struct parcel *parcel)
{
	REQUIRE(weft_chan_recv(parcel->chan, NULL, WEFT_FOREVER) == -EPIPE);
}

static int signal_under_mutex(void *arg)
{
	struct parcel *parcel = arg;

	REQUIRE(!weft_mutex_lock_until(&parcel->mutex, WEFT_FOREVER));
	parcel->value = 1;
	weft_cond_signal(&parcel->cond);
	weft_yield();
	weft_mutex_unlock(&parcel->mutex);
	return 0;
}

static void await_signal(struct parcel *parcel)
{
	weft_mutex_lock(&parcel->mutex);
	while (!parcel->value)
		REQUIRE(!weft_cond_wait(&parcel->cond, &parcel->mutex, WEFT_FOREVER));
	weft_mutex_unlock(&parcel->mutex);
}

static void poll_mutex(struct parcel *parcel)
{
	for (int seen = 0; !seen; weft_yield()) {
		if (weft_mutex_trylock(&parcel->mutex)) {
			seen = parcel->value;
			weft_mutex_unlock(&parcel->mutex);
		}
	}
}

static int write_under_rwlock(void *arg)
{
	struct parcel *parcel = arg;

	weft_rwlock_wrlock(&parcel->rwlock);
	parcel->value = 1;
	weft_yield();
	weft_rwlock_wrunlock(&parcel->rwlock);
	return 0;
}

static void poll_rwlock(struct parcel *parcel)
{
	for (int seen = 0; !seen;) {
		weft_rwlock_rdlock(&parcel->rwlock);
		seen = parcel->value;
		weft_yield();
		weft_rwlock_rdunlock(&parcel->rwlock);
	}
}

static int release_permit(void *arg)
{
	struct parcel *parcel = arg;

	parcel->value = 1;
	weft_sem_release(&parcel->sem, 1);
	return 0;
}

static void acquire_permit(struct parcel *parcel)
{
	REQUIRE(!weft_sem_acquire(&parcel->sem, 1, WEFT_FOREVER));
}

static int write_socket(void *arg)
{
	struct parcel *parcel = arg;

	parcel->value = 1;
	return weft_write(parcel->fds[1], "x", 1, NULL, WEFT_FOREVER);
}

static void read_socket(struct parcel *parcel)
{
	char byte;

	REQUIRE(weft_read(parcel->fds[0], &byte, 1, WEFT_FOREVER) == 1 && byte == 'x');
}

static void await_socket(struct parcel *parcel)
{
	REQUIRE(weft_wait_fd(parcel->fds[0], POLLIN, WEFT_FOREVER) & POLLIN);
}

static int shut_socket(void *arg)
{
	struct parcel *parcel = arg;

	parcel->value = 1;
	return weft_shutdown(parcel->fds[1], SHUT_WR);
}

static void await_end_of_stream(struct parcel *parcel)
{
	REQUIRE(weft_read(parcel->fds[0], &(char){0}, 1, WEFT_FOREVER) == 0);
}

static const struct way {
	weft_fn *tell;
	void (*learn)(struct parcel *);
	bool needs_task;
} ways[] = {
	{send_letter, receive_letter, false},
	{send_letter, select_letter, false},
	{make_room, overfill, false},
	{close_channel, await_close, false},
	{signal_under_mutex, await_signal, false},
	{signal_under_mutex, poll_mutex, false},
	{write_under_rwlock, poll_rwlock, false},
	{release_permit, acquire_permit, false},
	{write_socket, read_socket, true},
	{write_socket, await_socket, true},
	{shut_socket, await_end_of_stream, true},
};

/* The round decides whether the channel has a buffer, and which party tends to come first. */
static void hand_over(const struct way *way, int round)
{
	struct parcel *parcel = calloc(1, sizeof *parcel);
	weft_group *group = weft_group_new(0);
	int fds[2];

	REQUIRE(parcel && group && !socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
	memcpy(parcel->fds, fds, sizeof fds);
	parcel->chan = weft_chan_new(sizeof(struct letter), round & 1);
	REQUIRE(parcel->chan && !weft_group_go(group, way->tell, parcel));
	if (round & 2)
		weft_yield();
	way->learn(parcel);
	REQUIRE(parcel->value == 1);
	weft_chan_free(parcel->chan);
	free(parcel);
	REQUIRE(!weft_group_wait(group, NULL, WEFT_FOREVER));
	weft_group_free(group);
	REQUIRE(!weft_close(fds[0]) && !weft_close(fds[1]));
}

static void hand_over_in_every_way(void)
{
	for (int round = 0; round < 8; round++)
		for (const struct way *way = ways; way < ways + sizeof ways / sizeof *ways; way++)
			if (!way->needs_task || weft_task_id())
				hand_over(way, round);
}

static int increment(void *counter)
{
	int before = *(int *)counter;

	weft_yield();
	*(int *)counter = before + 1;
	return 0;
}

static int read_after_once(void *arg)
{
	struct parcel *parcel = arg;

	REQUIRE(!weft_once_call(&parcel->once, increment, &parcel->value) && parcel->value == 1);
	return 0;
}

static int read_after_cancel(void *reason)
{
	REQUIRE(weft_sleep(3600 * WEFT_SECOND) == -ECANCELED && *(const int *)reason == 1);
	return 0;
}

static __attribute__((noinline)) void jump_back(jmp_buf *target)
{
	char frame[512];

	(void)snprintf(frame, sizeof frame, "%p", (void *)target);
	weft_yield();
	longjmp(*target, frame[0]);
}

/* A stack, errno and a thread-local are each used by one task after another, in no set order. */
static int use_the_thread(void *unused)
{
	jmp_buf target;

	(void)unused;
	scratch++;
	if (!pthread_getspecific(thread_cache))
		REQUIRE(!pthread_setspecific(thread_cache, malloc(8)));
	errno = EDOM;
	if (!setjmp(target))
		jump_back(&target);
	REQUIRE(errno == EDOM);
	return 0;
}

static weft_group *start_many(weft_fn *fn, void *arg, unsigned limit)
{
	weft_group *group = weft_group_new_with(
		&(weft_group_options){.size = sizeof(weft_group_options), .limit = limit});

	for (int i = 0; i < 20; i++)
		REQUIRE(group && !weft_group_go(group, fn, arg));
	return group;
}

static void finish(weft_group *group)
{
	REQUIRE(!weft_group_wait(group, NULL, WEFT_FOREVER));
	weft_group_free(group);
}

static void use_groups(void)
{
	struct parcel parcel = {0};
	int counter = 0, reason = 0;

	finish(start_many(increment, &counter, 1));
	REQUIRE(counter == 20);
	finish(start_many(read_after_once, &parcel, 0));
	finish(start_many(use_the_thread, NULL, 0));
	finish(start_many(use_the_thread, NULL, 0));

	weft_group *sleepers = start_many(read_after_cancel, &reason, 0);

	weft_yield();
	reason = 1;
	weft_group_free(sleepers);
	reason = 2;
}

/* The kernel gives it to whichever thread it likes, and that one is probably asleep. */
static void await_own_signal(void)
{
	weft_signals *signals = weft_signals_new((int[]){SIGUSR1}, 1);

	REQUIRE(signals && !weft_sleep(WEFT_MILLISECOND) && !kill(getpid(), SIGUSR1));
	REQUIRE(weft_signals_wait(signals, weft_after(20 * WEFT_SECOND)) == SIGUSR1);
	weft_signals_free(signals);
}

static void dump_tasks(void)
{
	int sink = open("/dev/null", O_WRONLY | O_CLOEXEC);

	REQUIRE(!weft_dump(sink, 0) && !close(sink));
}

static int use_everything(void *finished)
{
	hand_over_in_every_way();
	use_groups();
	await_own_signal();
	dump_tasks();
	return weft_go(increment, finished);
}

/* The array can be in a fake frame of ASan's. */
static int hold_memory(void *parked)
{
	char *held[] = {malloc(100)};

	__asm__ volatile("" : : "r"(held) : "memory");
	weft_sem_release(parked, 1);
	weft_sleep(3600 * WEFT_SECOND);
	free(held[0]);
	return 0;
}

static int free_argument(void *memory)
{
	free(memory);
	return 0;
}

/* One task holds memory on its stack, and one that cannot start holds it as its argument. */
static void park_holders(void)
{
	weft_group *one_at_a_time = weft_group_new_with(
		&(weft_group_options){.size = sizeof(weft_group_options), .limit = 1});
	weft_sem parked = WEFT_SEM_INIT(0);

	REQUIRE(one_at_a_time && !weft_group_go(one_at_a_time, hold_memory, &parked));
	REQUIRE(!weft_group_go(one_at_a_time, free_argument, malloc(200)));
	REQUIRE(!weft_sem_acquire(&parked, 1, WEFT_FOREVER));
}

/* What a parked task points to has not leaked. */
static int exit_among_parked_tasks(void *unused)
{
	(void)unused;
	park_holders();
	exit(0);
}

int main(void)
{
	int finished = 0;

	/* This runs between weft's own exit handler and the leak check. */
	REQUIRE(!atexit(park_holders));
	REQUIRE(!pthread_key_create(&thread_cache, free));
	REQUIRE(!weft_run(NULL, use_everything, &finished) && finished == 1);
	REQUIRE(!weft_start(NULL));
	hand_over_in_every_way();
	use_groups();
	REQUIRE(!weft_stop());
	weft_run(NULL, exit_among_parked_tasks, NULL);
	return 1;
}
