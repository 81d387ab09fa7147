/* A signal handler of weft's, in front of whatever the program had installed. */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct handler {
	int signal; /* 0 unless installed */
	void (*ours)(int, siginfo_t *, void *);
	struct sigaction theirs;
};

/* It runs on the signal stack. Returns 0 or -errno. */
int wf_handler_install(struct handler *handler, int signal, void (*ours)(int, siginfo_t *, void *));

/* Puts back the program's handler, unless the program has since installed another. */
void wf_handler_remove(struct handler *handler);

/* Calls the program's handler. False if it has none. */
bool wf_handler_chain(struct handler *handler, int signal, siginfo_t *info, void *context);
