/* Running weft-load from a task, against servers in the test's own process. */
#pragma once

#include "tests/support/support.h"

/* The standard output and error of the last run. */
extern char output[1 << 18];

#define LOAD(...) finish_load(START_LOAD(__VA_ARGS__))
#define START_LOAD(...) start_load((const char *[]){load_path(), __VA_ARGS__, NULL})

const char *load_path(void);
weft_process *start_load(const char *const *argv);
/* Returns the exit status. */
int finish_load(weft_process *process);

#define CHECK_SAYS(text) CHECK(says(text))
/* Prints the output if it lacks the text. */
bool says(const char *text);
/* The first JSON member of this name. */
double figure(const char *name);

/* Serves each connection in a task, and closes it. Returns the address, on loopback. */
const char *serve(void (*handle)(int fd));
