/* The runtime's own threads. Their stacks are weft's mappings, so none outlasts a join. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

struct thread {
	pthread_t handle;
	_Atomic pid_t id; /* set by the thread, before it calls fn */
	const char *name;
	int node;
	void (*fn)(void *arg);
	void *arg;
	char *mapping;
	size_t mapping_size;
};

/*
 * Starts a thread with every signal blocked and a signal stack, on the CPUs of the node with that
 * index (-1: the caller's CPUs). Takes libc locks. Returns 0 or -errno.
 */
int wf_thread_start(struct thread *thread, const char *name, int node, void (*fn)(void *arg),
		    void *arg);

/* Returns once the kernel no longer lists the thread. */
void wf_thread_join(struct thread *thread);

/* As wf_thread_join(), but false if the thread has yet to end. */
bool wf_thread_try_join(struct thread *thread);
