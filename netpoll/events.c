#include "netpoll/events.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/compiler.h"

/* Emulators and older seccomp profiles do not know epoll_pwait2(). */
static atomic_bool pwait2_refused;

static int control(int set, int op, int fd, uint32_t events, void *tag)
{
	struct epoll_event event = {.events = events | EPOLLET, .data.ptr = tag};

	return epoll_ctl(set, op, fd, &event) ? -errno : 0;
}

int wf_eventfd(void)
{
	return (int)syscall(SYS_eventfd2, 0, EFD_CLOEXEC | EFD_NONBLOCK);
}

int wf_events_open(int *set, int *wake)
{
	*set = (int)syscall(SYS_epoll_create1, EPOLL_CLOEXEC);
	*wake = *set < 0 ? -1 : wf_eventfd();

	int error = *wake < 0 ? -errno : control(*set, EPOLL_CTL_ADD, *wake, EPOLLIN, NULL);

	if (error) {
		wf_events_close(*set, *wake);
		*set = *wake = -1;
	}
	return error;
}

void wf_events_close(int set, int wake)
{
	if (wake >= 0)
		close(wake);
	if (set >= 0)
		close(set);
}

int wf_events_add(int set, int fd, uint32_t events, void *tag)
{
	int error = control(set, EPOLL_CTL_ADD, fd, events, tag);

	return error == -EEXIST ? control(set, EPOLL_CTL_MOD, fd, events, tag) : error;
}

int wf_events_change(int set, int fd, uint32_t events, void *tag)
{
	int error = control(set, EPOLL_CTL_MOD, fd, events, tag);

	return error == -ENOENT ? control(set, EPOLL_CTL_ADD, fd, events, tag) : error;
}

void wf_events_remove(int set, int fd)
{
	control(set, EPOLL_CTL_DEL, fd, 0, NULL);
}

/* Each write is an edge, so the counter is never read. It has 64 bits. */
void wf_events_wake(int wake)
{
	eventfd_write(wake, 1);
}

static long take_within(int set, struct epoll_event *events, int capacity, int64_t ns)
{
	struct timespec timeout = wf_timespec(ns);

	if (!PEEK(pwait2_refused)) {
		long count = syscall(SYS_epoll_pwait2, set, events, capacity, &timeout, NULL, 0);

		if (count >= 0 || errno == EINTR)
			return count;
		POKE(pwait2_refused, true);
	}
	ppoll(&(struct pollfd){.fd = set, .events = POLLIN}, 1, &timeout, NULL);
	return epoll_wait(set, events, capacity, 0);
}

int wf_events_take(int set, struct epoll_event *events, int capacity, int64_t deadline)
{
	bool forever = deadline == WEFT_FOREVER;
	int64_t ns = forever || deadline <= 0 ? 0 : deadline - wf_now();
	long count = ns > 0 ? take_within(set, events, capacity, ns)
			    : epoll_wait(set, events, capacity, forever ? -1 : 0);

	if (count < 0)
		return errno == EINTR ? 0 : -errno;
	return (int)count;
}
