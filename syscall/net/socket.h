/* Making sockets and setting them up. All of it is for tasks, outside the runtime. */
#pragma once

#include <weft/net.h>

#include "runtime/io/call.h"

enum {
	DEFAULT_KEEPALIVE_S = 15,
	/* The kernel's bound on TCP_KEEPIDLE. */
	LONGEST_KEEPALIVE_S = 32767,
};

/* Returns a new socket for an address, known to the runtime, or -errno. */
int wf_socket_open(const weft_address *address, int type, int keepalive_s);

/* Makes a socket of weft's own making known to the runtime. Returns fd, or closes it and fails. */
int wf_socket_install(int fd, enum fd_kind kind);

/* Sets TCP_NODELAY and keep-alive. A listener passes them on to its connections. */
void wf_socket_tune_tcp(int fd, int keepalive_s);

/* Returns 0 or -errno. */
int wf_socket_set(int fd, int level, int name, int value);

/* Returns fd if error is 0; else closes it and returns error. */
int wf_socket_finish(int fd, int error);

/*
 * Calls open on addresses, those of one family first, until one is not turned down as unusable on
 * this machine. Returns what open did.
 */
int wf_socket_open_first(const weft_address *addresses, int count, int family,
			 int (*open)(const weft_address *, const void *), const void *argument);
