/* The rules of channels, select and tickers, one at a time. */
#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/sync/cast.h"

TASK_TEST(chan, unbuffered_send_waits_for_its_receiver, IN_TURN)
{
	weft_chan *chan = weft_chan_new(sizeof(int), 0);
	struct actor sender;

	CHECK_EQ(weft_chan_send(chan, &(int){7}, 0), -ETIMEDOUT);
	start_parked(&sender, send_one, chan);
	CHECK_EQ(weft_chan_len(chan), 0);
	CHECK_EQ(receive_one(chan), 1);
	CHECK_EQ(finish(&sender), 0);
	weft_chan_free(chan);
}

TASK_TEST(chan, waiters_are_served_in_order, IN_TURN)
{
	weft_chan *chan = weft_chan_new(sizeof(int), 2);
	struct actor receivers[5];

	for (int i = 0; i < 5; i++)
		start_parked(&receivers[i], receive_one, chan);
	for (int i = 0; i < 5; i++)
		CHECK_EQ(weft_chan_send(chan, &i, 0), 0);
	for (int i = 0; i < 5; i++)
		CHECK_EQ(finish(&receivers[i]), i);
	weft_chan_free(chan);
}

static void check_elements_of(size_t size)
{
	static unsigned char sent[70000], received[sizeof sent];
	weft_chan *chan = weft_chan_new(size, 3);

	for (size_t i = 0; i < size + 9; i++)
		sent[i] = (unsigned char)(i % 251);
	CHECK_EQ(weft_chan_send(chan, sent, 0), 0);
	for (int i = 0; i < 8; i++) {
		CHECK_EQ(weft_chan_send(chan, sent + i + 1, 0), 0);
		CHECK_EQ(weft_chan_len(chan), 2);
		memset(received, 0xff, size + 1);
		CHECK_EQ(weft_chan_recv(chan, received, 0), 0);
		CHECK(!memcmp(received, sent + i, size));
		CHECK_EQ(received[size], 0xff);
	}
	CHECK_EQ(weft_chan_cap(chan), 3);
	weft_chan_free(chan);
}

Test(chan, elements_of_any_size_arrive_whole_without_a_runtime)
{
	for (size_t size = 0; size <= 70; size++)
		check_elements_of(size);
	check_elements_of(65537);
}

Test(chan, impossible_sizes_are_refused)
{
	cr_assert_null(weft_chan_new(SIZE_MAX / 2, 4));
	cr_assert_eq(errno, ENOMEM);
	cr_assert_null(weft_chan_new(1, SIZE_MAX - 8));

	weft_chan *signals = weft_chan_new(0, SIZE_MAX);

	cr_assert_eq(weft_chan_send(signals, NULL, 0), 0);
	cr_assert_eq(weft_chan_recv(signals, NULL, 0), 0);
	cr_assert_eq(weft_chan_recv(signals, NULL, 0), -ETIMEDOUT);
	weft_chan_free(signals);
	weft_chan_free(NULL);
}

TASK_TEST(chan, close_wakes_everyone_and_keeps_what_is_buffered, IN_TURN)
{
	weft_chan *empty = weft_chan_new(sizeof(int), 1), *full = weft_chan_new(sizeof(int), 1);
	struct actor waiters[6];
	int value = 5;

	CHECK_EQ(weft_chan_send(full, &(int){9}, 0), 0);
	for (int i = 0; i < 6; i++)
		start_parked(&waiters[i], i % 2 ? send_one : receive_one, i % 2 ? full : empty);
	weft_chan_close(empty);
	weft_chan_free(empty);
	weft_chan_close(full);
	weft_chan_close(full);
	for (int i = 0; i < 6; i++)
		CHECK_EQ(finish(&waiters[i]), -EPIPE);
	CHECK_EQ(receive_one(full), 9);
	CHECK_EQ(send_one(full), -EPIPE);
	CHECK_EQ(weft_chan_recv(full, &value, WEFT_FOREVER), -EPIPE);
	CHECK_EQ(value, 5);
	weft_chan_free(full);
}

TASK_TEST(chan, call_that_took_effect_reports_it_despite_a_cancel, IN_TURN)
{
	weft_chan *chan = weft_chan_new(sizeof(int), 0);
	struct actor served, cancelled;

	start_parked(&cancelled, receive_one, chan);
	start_parked(&served, receive_one, chan);
	weft_group_cancel(cancelled.group);
	CHECK_EQ(weft_chan_send(chan, &(int){3}, 0), 0);
	weft_group_cancel(served.group);
	weft_chan_free(chan);
	CHECK_EQ(finish(&served), 3);
	CHECK_EQ(finish(&cancelled), -ECANCELED);
}

/* Receives from either of two channels. Returns the index, times 100, plus the value. */
static int select_either(void *arg)
{
	weft_chan **chans = arg;
	int value = 0;
	weft_case cases[] = {weft_case_recv(chans[0], &value), weft_case_recv(chans[1], &value),
			     weft_case_recv(chans[0], &value)};
	int chosen = weft_select(cases, 3, WEFT_FOREVER);

	CHECK_OP(chosen, >=, 0);
	return cases[chosen].result ? cases[chosen].result : chosen % 2 * 100 + value;
}

TASK_TEST(select, exactly_one_case_takes_effect, IN_TURN)
{
	weft_chan *chans[] = {weft_chan_new(sizeof(int), 0), weft_chan_new(sizeof(int), 0)};
	struct actor selector;

	start_parked(&selector, select_either, chans);
	CHECK_EQ(weft_chan_send(chans[1], &(int){7}, 0), 0);
	CHECK_EQ(weft_chan_send(chans[0], &(int){8}, 0), -ETIMEDOUT);
	CHECK_EQ(finish(&selector), 107);

	start_parked(&selector, select_either, chans);
	for (int i = 0; i < 2; i++) {
		weft_chan_close(chans[i]);
		weft_chan_free(chans[i]);
	}
	CHECK_EQ(finish(&selector), -EPIPE);
}

Test(select, ready_cases_are_equally_likely)
{
	weft_chan *idle = weft_chan_new(0, 1), *ready = weft_chan_new(0, 0);
	weft_case cases[8];
	int chosen[8] = {0};

	weft_chan_close(ready);
	/* Neighbours, so that a scan from a random start would favour the first. */
	for (int i = 0; i < 8; i++)
		cases[i] = weft_case_recv(i < 3 ? ready : idle, NULL);
	for (int i = 0; i < 30000; i++) {
		int index = weft_select(cases, 8, 0);

		CHECK(index >= 0 && index < 3);
		chosen[index]++;
	}
	/* Twelve standard deviations. */
	for (int i = 0; i < 3; i++)
		cr_assert(abs(chosen[i] - 10000) < 1000, "case %d: %d times", i, chosen[i]);
	weft_chan_free(idle);
	weft_chan_free(ready);
}

Test(select, never_meets_itself_and_skips_cases_that_are_off)
{
	weft_chan *chan = weft_chan_new(0, 0);
	weft_case cases[] = {weft_case_send(chan, NULL), weft_case_recv(chan, NULL),
			     weft_case_recv(NULL, NULL), weft_case_fd(-1, POLLIN),
			     weft_case_tick(NULL),       {.kind = WEFT_CASE_NONE}};
	int64_t deadline = weft_after(2 * MS);

	cr_assert_eq(weft_select(cases, 6, deadline), -ETIMEDOUT);
	cr_assert_geq(weft_now(), deadline);
	cr_assert_eq(weft_select(NULL, 0, weft_after(MS)), -ETIMEDOUT);
	weft_chan_free(chan);
}

Test(select, bad_cases_are_refused)
{
	weft_case unknown = {.kind = (weft_case_kind)7};
	weft_case no_events = weft_case_fd(0, 0), readable = weft_case_fd(0, POLLIN);

	cr_assert_eq(weft_select(&unknown, 1, 0), -EINVAL);
	cr_assert_eq(weft_select(&no_events, 1, 0), -EINVAL);
	cr_assert_eq(weft_select(&readable, 1, 0), -EPERM);
	cr_assert_eq(weft_select(&readable, WEFT_MAX_CASES + 1, 0), -EINVAL);
}

TASK_TEST(select, takes_as_many_cases_as_it_says, IN_TURN)
{
	static weft_case cases[WEFT_MAX_CASES];
	struct actor receiver;

	for (int i = 0; i < WEFT_MAX_CASES; i++)
		cases[i] = weft_case_send(weft_chan_new(sizeof(int), 0), &cases[i].kind);
	start(&receiver, false, receive_one, cases[WEFT_MAX_CASES - 1].chan);
	CHECK_EQ(weft_select(cases, WEFT_MAX_CASES, WEFT_FOREVER), WEFT_MAX_CASES - 1);
	CHECK_EQ(finish(&receiver), WEFT_CASE_SEND);
	for (int i = 0; i < WEFT_MAX_CASES; i++)
		weft_chan_free(cases[i].chan);
}

static int write_a_byte(void *fd)
{
	return write(*(int *)fd, "x", 1) != 1;
}

static int close_descriptor(void *fd)
{
	return weft_close(*(int *)fd);
}

TASK_TEST(select, mixes_descriptors_with_channels, IN_TURN)
{
	weft_chan *chan = weft_chan_new(sizeof(int), 0);
	struct actor other;
	int ends[2];
	char byte;

	CHECK_EQ(pipe2(ends, O_CLOEXEC), 0);

	weft_case cases[] = {weft_case_fd(ends[0], POLLIN), weft_case_recv(chan, NULL)};

	CHECK_EQ(weft_select(cases, 2, weft_after(MS)), -ETIMEDOUT);
	start(&other, false, send_one, chan);
	CHECK_EQ(weft_select(cases, 2, WEFT_FOREVER), 1);
	CHECK_EQ(finish(&other), 0);

	start(&other, false, write_a_byte, &ends[1]);
	CHECK_EQ(weft_select(cases, 2, WEFT_FOREVER), 0);
	CHECK_EQ(cases[0].result, POLLIN);
	CHECK_EQ(weft_select(cases, 2, 0), 0);
	CHECK_EQ(weft_read(ends[0], &byte, 1, 0), 1);
	CHECK_EQ(finish(&other), 0);

	start(&other, false, close_descriptor, &ends[0]);
	CHECK_EQ(weft_select(cases, 2, WEFT_FOREVER), 0);
	CHECK_EQ(cases[0].result, -EBADF);
	CHECK_EQ(finish(&other), 0);
	CHECK_EQ(weft_close(ends[1]), 0);
	weft_chan_free(chan);
}

TASK_TEST(ticker, lateness_does_not_add_up, IN_TURN)
{
	int64_t earliest = weft_now();
	weft_ticker *ticker = weft_ticker_new(MS);
	int64_t latest = weft_now(), ticks = 0;

	while (ticks < 40) {
		int64_t before = weft_now();
		int taken = weft_ticker_wait(ticker, WEFT_FOREVER);

		CHECK_OP(taken, >=, 1);
		ticks += taken;
		CHECK_OP(ticks, <=, (weft_now() - earliest) / MS);
		CHECK_OP(ticks, >=, (before - latest) / MS);
		spin_for(ticks % 4 * MS * 7 / 10);
	}
	weft_ticker_free(ticker);
}

static int await_tick(void *ticker)
{
	return weft_ticker_wait(ticker, WEFT_FOREVER);
}

TASK_TEST(ticker, stop_and_reset_reach_its_waiters, IN_TURN)
{
	weft_ticker *ticker = weft_ticker_new(INT64_MAX);
	struct actor waiter;

	CHECK(!weft_ticker_new(0) && errno == EINVAL);
	CHECK_EQ(weft_ticker_reset(ticker, -1), -EINVAL);
	CHECK_EQ(weft_ticker_wait(ticker, weft_after(MS)), -ETIMEDOUT);
	start_parked(&waiter, await_tick, ticker);
	weft_ticker_stop(ticker);
	CHECK_EQ(finish(&waiter), -EPIPE);
	CHECK_EQ(await_tick(ticker), -EPIPE);

	CHECK_EQ(weft_ticker_reset(ticker, HOUR), 0);
	start_parked(&waiter, await_tick, ticker);
	CHECK_EQ(weft_ticker_reset(ticker, MS), 0);
	CHECK_OP(finish(&waiter), >=, 1);
	weft_ticker_free(ticker);
}

static void free_channel_with_a_waiter(void)
{
	weft_chan *chan = weft_chan_new(sizeof(int), 0);
	struct actor receiver;

	start_parked(&receiver, receive_one, chan);
	weft_chan_free(chan);
}

static void free_ticker_with_a_waiter(void)
{
	weft_ticker *ticker = weft_ticker_new(HOUR);
	struct actor waiter;

	start_parked(&waiter, await_tick, ticker);
	weft_ticker_free(ticker);
}

static void (*misuse)(void);

static void misuse_in_a_task(void)
{
	run_in_task(&(weft_config){IN_TURN}, misuse);
}

static void send_nothing(void)
{
	weft_chan_send(weft_chan_new(1, 1), NULL, 0);
}

static void receive_from_nowhere(void)
{
	weft_chan_recv(NULL, NULL, 0);
}

Test(chan, misuse_aborts_and_names_the_call)
{
	misuse = free_channel_with_a_waiter;
	assert_aborts_with(misuse_in_a_task, "weft_chan_free: a task or thread is still waiting");
	misuse = free_ticker_with_a_waiter;
	assert_aborts_with(misuse_in_a_task, "weft_ticker_free: a task or thread is still waiting");
	assert_aborts_with(send_nothing, "weft_chan_send: the element is NULL");
	assert_aborts_with(receive_from_nowhere, "weft_chan_recv: the channel is NULL");
}

static weft_chan *doomed;

static int select_on_doomed_and_ticker(void *ticker)
{
	weft_case cases[] = {weft_case_recv(doomed, NULL), weft_case_tick(ticker)};

	CHECK_EQ(weft_select(cases, 2, WEFT_FOREVER), 0);
	CHECK_EQ(cases[0].result, -EPIPE);
	return 0;
}

TASK_TEST(select, channel_can_be_freed_while_a_reset_sends_a_select_round_again, .procs = 1,
	  .flags = WEFT_NO_SYSMON)
{
	weft_ticker *ticker = weft_ticker_new(1000 * WEFT_SECOND);
	weft_group *group = weft_group_new(0);

	mallopt(M_PERTURB, 0xa5);
	doomed = weft_chan_new(0, 0);
	CHECK_EQ(weft_group_go(group, select_on_doomed_and_ticker, ticker), 0);
	weft_yield();
	weft_ticker_reset(ticker, 1000 * WEFT_SECOND);
	weft_chan_close(doomed);
	weft_chan_free(doomed);
	CHECK_EQ(weft_group_wait(group, NULL, WEFT_FOREVER), 0);
	weft_group_free(group);
	weft_ticker_free(ticker);
}
