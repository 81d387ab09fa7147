/* Small programs with one bug each, chosen by name. check.py knows whom each tool should blame. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft.h>

#define CULPRIT static __attribute__((noinline))

static volatile int balance;
static weft_mutex first_lock, second_lock;
static weft_rwlock shared_lock;
static weft_chan *numbers;
static char *volatile session;

static int run_pair(weft_fn *first, weft_fn *second)
{
	weft_group *group = weft_group_new(0);
	int error = weft_go_with(
		&(weft_task_options){sizeof(weft_task_options), group, .name = "teller"}, first,
		NULL);

	error = error ? error : weft_group_go(group, second, NULL);
	error = error ? error : weft_group_wait(group, NULL, WEFT_FOREVER);
	weft_group_free(group);
	return error;
}

CULPRIT int deposit(void *unused)
{
	(void)unused;
	balance += 10;
	return 0;
}

CULPRIT int withdraw(void *unused)
{
	(void)unused;
	balance -= 3;
	return 0;
}

static int race(void)
{
	return run_pair(deposit, withdraw);
}

static int deposit_under_first_lock(void *unused)
{
	weft_mutex_lock(&first_lock);
	weft_yield();
	deposit(unused);
	weft_mutex_unlock(&first_lock);
	return 0;
}

static int withdraw_under_second_lock(void *unused)
{
	weft_mutex_lock(&second_lock);
	weft_sleep(WEFT_MILLISECOND);
	withdraw(unused);
	weft_mutex_unlock(&second_lock);
	return 0;
}

static int race_under_two_locks(void)
{
	return run_pair(deposit_under_first_lock, withdraw_under_second_lock);
}

static int deposit_as_reader(void *unused)
{
	weft_rwlock_rdlock(&shared_lock);
	deposit(unused);
	weft_rwlock_rdunlock(&shared_lock);
	return 0;
}

static int withdraw_as_reader(void *unused)
{
	weft_rwlock_rdlock(&shared_lock);
	withdraw(unused);
	weft_rwlock_rdunlock(&shared_lock);
	return 0;
}

static int race_of_readers(void)
{
	return run_pair(deposit_as_reader, withdraw_as_reader);
}

static int deposit_after_send(void *unused)
{
	weft_chan_send(numbers, &(int){1}, WEFT_FOREVER);
	return deposit(unused);
}

static int withdraw_after_receive(void *unused)
{
	weft_chan_recv(numbers, NULL, WEFT_FOREVER);
	return withdraw(unused);
}

static int race_after_send(void)
{
	return run_pair(deposit_after_send, withdraw_after_receive);
}

CULPRIT int close_session(void *unused)
{
	(void)unused;
	free(session);
	return weft_chan_send(numbers, &(int){1}, WEFT_FOREVER);
}

CULPRIT int read_session(void *unused)
{
	(void)unused;
	weft_chan_recv(numbers, NULL, WEFT_FOREVER);
	balance = (unsigned char)session[8];
	return 0;
}

CULPRIT void open_session(void)
{
	session = calloc(1, 100);
}

static int use_after_free(void)
{
	open_session();
	return run_pair(read_session, close_session);
}

CULPRIT int overrun_buffer(void)
{
	char buffer[16] = {0};
	char *volatile start = buffer;

	weft_sleep(WEFT_MILLISECOND);
	start[sizeof buffer] = 1;
	return buffer[0];
}

static int leak(void)
{
	open_session();
	session = NULL;
	return 0;
}

static const struct {
	const char *name;
	int (*run)(void);
} bugs[] = {
	{"race", race},
	{"race-under-two-locks", race_under_two_locks},
	{"race-of-readers", race_of_readers},
	{"race-after-send", race_after_send},
	{"use-after-free", use_after_free},
	{"overrun", overrun_buffer},
	{"leak", leak},
};

static int run_bug(void *name)
{
	for (size_t i = 0; i < sizeof bugs / sizeof *bugs; i++)
		if (!strcmp(name, bugs[i].name))
			return bugs[i].run();
	(void)fprintf(stderr, "there is no bug called %s\n", (const char *)name);
	return -EINVAL;
}

int main(int argc, char **argv)
{
	numbers = weft_chan_new(sizeof(int), 1);

	int error = argc == 2 && numbers ? weft_run(NULL, run_bug, argv[1]) : -EINVAL;

	weft_chan_free(numbers);
	return error ? 2 : 0;
}
