/*
 * An edge-triggered epoll set that another thread can interrupt. A set belongs to no thread, and
 * waiting in it lends the kernel nothing. Every call may be made from any thread, takes no lock and
 * returns -errno on failure.
 */
#pragma once

#include <stdint.h>
#include <sys/epoll.h>

/*
 * Returns a non-blocking eventfd, or -1. It and the epoll set bypass the C library: ThreadSanitizer
 * would take their use by any task for a race with their making.
 */
int wf_eventfd(void);

/* Makes a set, and the descriptor through which it is woken. On failure both are -1. */
int wf_events_open(int *set, int *wake);
void wf_events_close(int set, int wake);

/*
 * Add fd or change its entry; each falls back on the other. Whatever is ready already counts as an
 * edge. The tag comes back in data.ptr, and is not NULL.
 */
int wf_events_add(int set, int fd, uint32_t events, void *tag);
int wf_events_change(int set, int fd, uint32_t events, void *tag);
void wf_events_remove(int set, int fd);

/* Queues an event whose tag is NULL. Wakes that have not been taken yet count as one. */
void wf_events_wake(int wake);

/*
 * Takes up to capacity events, waiting until the deadline for the first; a deadline of 0 costs no
 * clock read. Returns the count, which may be 0 at any time.
 */
int wf_events_take(int set, struct epoll_event *events, int capacity, int64_t deadline);
