/*
 * Subscriptions to signals.
 *
 * Threads that run tasks block no signal, since the libraries that they call expect as much, so a
 * signalfd would see nothing. A handler catches the signal instead, on whichever thread the kernel
 * picks. In each subscription that wants it, the handler sets a bit and then writes to an eventfd.
 * A waiter empties the eventfd and then looks at the bits, so it misses none.
 *
 * The handler can take no lock. It walks the list while counted in handlers_running, and whoever
 * unlinks a subscription waits for that count to reach zero before closing its eventfd. Everything
 * else is under the mutex, and outside the runtime.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <weft/io.h>
#include <weft/process.h>

#include "base/lock.h"
#include "runtime/life/cleanup.h"
#include "runtime/sched/proc.h"
#include "runtime/wait/wait.h"

#define LAST_SIGNAL 64
#define BIT(signal) (UINT64_C(1) << ((signal)-1))
/* Returning from the handler of a fault would only repeat it. */
#define FAULTS (BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGFPE) | BIT(SIGILL))

struct weft_signals {
	_Atomic(weft_signals *) next;
	uint64_t wanted;
	_Atomic uint64_t arrived;
	int event_fd; /* -1 once it is off the list */
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(weft_signals *) subscriptions;
static _Atomic unsigned handlers_running;
static _Atomic pid_t subscribing_process;
static uint64_t caught;
static struct sigaction former[LAST_SIGNAL + 1];
static bool will_clean_up;

/*
 * The count and the links are sequentially consistent: either unsubscribe() sees this handler
 * counted, or the handler sees the list without that subscription.
 */
static void on_signal(int signal)
{
	int saved_errno = errno;

	if (getpid() != PEEK(subscribing_process)) {
		/* A forked child has no task to tell, and must not become immune to SIGTERM. */
		sigaction(signal, &former[signal], NULL);
		raise(signal);
	} else {
		handlers_running++;
		for (weft_signals *each = subscriptions; each; each = each->next) {
			if (!(each->wanted & BIT(signal)))
				continue;
			each->arrived |= BIT(signal);
			eventfd_write(each->event_fd, 1);
		}
		handlers_running--;
	}
	errno = saved_errno;
}

/* Catches exactly the signals that some subscription wants. */
static void update_handlers(void)
{
	struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_ONSTACK};
	uint64_t wanted = 0;

	/* Keeps preemption from parking a thread in the handler. */
	sigfillset(&action.sa_mask);
	for (const weft_signals *each = subscriptions; each; each = each->next)
		wanted |= each->wanted;
	for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
		if (wanted & ~caught & BIT(signal))
			sigaction(signal, &action, &former[signal]);
		else if (caught & ~wanted & BIT(signal))
			sigaction(signal, &former[signal], NULL);
	}
	caught = wanted;
}

static void unsubscribe(weft_signals *signals)
{
	_Atomic(weft_signals *) *link = &subscriptions;

	while (*link != signals)
		link = &(*link)->next;
	*link = signals->next;
	update_handlers();
	for (unsigned attempts = 0; handlers_running;)
		wf_backoff(&attempts);
	close(signals->event_fd);
	signals->event_fd = -1;
}

static void unsubscribe_all(struct cleanup *cleanup)
{
	(void)cleanup;
	pthread_mutex_lock(&mutex);
	while (subscriptions)
		unsubscribe(subscriptions);
	will_clean_up = false;
	pthread_mutex_unlock(&mutex);
}

static void subscribe(weft_signals *signals)
{
	static struct cleanup cleanup = {.run = unsubscribe_all};

	pthread_mutex_lock(&mutex);
	if (!will_clean_up)
		wf_at_stop(&cleanup);
	will_clean_up = true;
	POKE(subscribing_process, getpid());
	signals->next = subscriptions;
	subscriptions = signals;
	update_handlers();
	pthread_mutex_unlock(&mutex);
}

static bool can_catch(int signal)
{
	struct sigaction present;

	/* sigaction() refuses those that the C library keeps for itself. */
	return signal >= 1 && signal <= LAST_SIGNAL && signal != SIGKILL && signal != SIGSTOP &&
	       !(FAULTS & BIT(signal)) && signal != wf_rt.config.preempt_signal &&
	       !sigaction(signal, NULL, &present);
}

/* Returns 0 for a bad list. */
static uint64_t mask_of(const int *signals, size_t count)
{
	uint64_t mask = 0;

	for (size_t i = 0; signals && i < count; i++) {
		if (!can_catch(signals[i]))
			return 0;
		mask |= BIT(signals[i]);
	}
	return mask;
}

weft_signals *weft_signals_new(const int *signals, size_t count)
{
	uint64_t wanted = wf_in_task() ? mask_of(signals, count) : 0;

	if (!wanted) {
		errno = wf_in_task() ? EINVAL : EPERM;
		return NULL;
	}

	weft_signals *subscription = calloc(1, sizeof *subscription);

	if (!subscription)
		return NULL;
	subscription->wanted = wanted;
	subscription->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (subscription->event_fd < 0) {
		free(subscription);
		return NULL;
	}
	subscribe(subscription);
	return subscription;
}

/* Returns the lowest signal that has arrived, or 0. */
static int collect(weft_signals *signals)
{
	eventfd_t ignored;

	eventfd_read(signals->event_fd, &ignored);

	uint64_t arrived = signals->arrived, rest;

	do {
		if (!arrived)
			return 0;
		rest = arrived & (arrived - 1);
	} while (!atomic_compare_exchange_weak(&signals->arrived, &arrived, rest));
	if (rest)
		eventfd_write(signals->event_fd, 1);
	return __builtin_ctzll(arrived) + 1;
}

int weft_signals_wait(weft_signals *signals, int64_t deadline)
{
	int result = 0;

	while (!result) {
		result = weft_wait_fd(signals->event_fd, POLLIN, deadline);
		if (result > 0)
			result = collect(signals);
	}
	return result;
}

void weft_signals_free(weft_signals *signals)
{
	if (!signals)
		return;
	pthread_mutex_lock(&mutex);
	if (signals->event_fd >= 0)
		unsubscribe(signals);
	pthread_mutex_unlock(&mutex);
	free(signals);
}
