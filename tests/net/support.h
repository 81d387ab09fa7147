/* What the socket tests share. Everything stays on loopback. */
#pragma once

#include "tests/support/support.h"

#define AS_ARG(number) ((void *)(intptr_t)(number))
#define AS_INT(arg) ((int)(intptr_t)(arg))

struct pair {
	int near;
	int far;
};

struct listener {
	int fd;
	char address[WEFT_ADDRESS_MAX];
};

/* A deadline that only a hang reaches, and one that a test expects to reach. */
int64_t eventually(void);
int64_t soon(void);

/* Gives tasks that were just started the time to park. Nothing may depend on it but coverage. */
void settle(void);

struct listener listen_on(const char *address, const weft_listen_options *options);
struct pair connect_to(const struct listener *listener);
struct pair tcp_pair(void);
struct pair unix_pair(int type);
/* A pipe as other code would make it: blocking. near reads and far writes. */
struct pair plain_pipe(void);
void close_pair(struct pair pair);

/* A group whose members must all return 0. */
weft_group *new_group(void);
void start(weft_group *group, weft_fn *fn, void *arg);
void finish(weft_group *group);

void send_text(int fd, const char *text);
void expect_text(int fd, const char *text);

/* Writes to fd until it would wait, and returns the count. The bytes are the numbered stream's. */
size_t fill_up(int fd);

/* An endless stream in which a lost, repeated or misplaced byte shows. */
void number_bytes(void *buf, size_t offset, size_t length);
void check_numbered(const void *buf, size_t offset, size_t length);
void send_numbered(int fd, size_t offset, size_t length);
void expect_numbered(int fd, size_t offset, size_t length);

/* Task bodies. Each takes a descriptor. */
int echo_until_end(void *fd);
int expect_x(void *fd);
