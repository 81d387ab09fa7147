#include "tests/sched/helpers.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"

weft_group *start_many(int count, weft_fn *fn)
{
	weft_group *group = weft_group_new(0);

	CHECK(group);
	for (int i = 0; i < count; i++)
		CHECK_EQ(weft_group_go(group, fn, as_arg(i)), 0);
	return group;
}

void finish(weft_group *group)
{
	int error;

	CHECK_EQ(weft_group_wait(group, &error, WEFT_FOREVER), 0);
	CHECK_EQ(error, 0);
	weft_group_free(group);
}

int do_nothing(void *unused)
{
	(void)unused;
	return 0;
}

int sleep_until_cancelled(void *unused)
{
	(void)unused;
	CHECK_EQ(weft_sleep(WEFT_FOREVER), -ECANCELED);
	return 0;
}

void block_for(int64_t ns)
{
	struct timespec length = wf_timespec(ns);
	int64_t end = weft_after(ns);

	CHECK_EQ(nanosleep(&length, NULL), 0);
	CHECK_OP(weft_now(), >=, end);
}

void put_byte(int fd)
{
	CHECK_EQ(write(fd, "x", 1), 1);
}

void take_byte(int fd)
{
	char byte;

	CHECK_EQ(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 15000 * slowdown()), 1);
	CHECK_EQ(read(fd, &byte, 1), 1);
}

int64_t cpu_time(clockid_t clock)
{
	struct timespec used;

	CHECK_EQ(clock_gettime(clock, &used), 0);
	return wf_timespec_ns(used);
}

static int by_value(const void *a, const void *b)
{
	int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;

	return (left > right) - (left < right);
}

int64_t lower_quartile(int64_t *samples, size_t count)
{
	qsort(samples, count, sizeof *samples, by_value);
	return samples[count / 4];
}

static int echo(void *arg)
{
	int fd = as_int(arg);
	char byte;

	while (weft_read(fd, &byte, 1, WEFT_FOREVER) == 1 &&
	       !weft_write(fd, &byte, 1, NULL, WEFT_FOREVER))
		;
	return weft_close(fd);
}

int start_echo(void)
{
	int pair[2];

	CHECK_EQ(weft_socketpair(SOCK_STREAM, pair), 0);
	CHECK_EQ(weft_go(echo, as_arg(pair[0])), 0);
	return pair[1];
}

static void *keep_asking(void *arg)
{
	struct client *client = arg;

	while (!client->stop) {
		int64_t asked_at = weft_now();

		put_byte(client->fd);
		take_byte(client->fd);

		int64_t waited = weft_now() - asked_at;

		client->longest_wait_ns = GREATER(client->longest_wait_ns, waited);
		client->answers++;
		usleep(200);
	}
	return NULL;
}

void client_start(struct client *client)
{
	client->fd = start_echo();
	CHECK_EQ(pthread_create(&client->thread, NULL, keep_asking, client), 0);
}

void client_stop(struct client *client)
{
	client->stop = true;
	weft_syscall_enter();
	CHECK_EQ(pthread_join(client->thread, NULL), 0);
	weft_syscall_exit();
	CHECK_EQ(weft_close(client->fd), 0);
}
