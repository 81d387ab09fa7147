/* What the example servers share: their command line, their listener and their end. */
#pragma once

#include <weft.h>

/* An option that takes a value, as in --cert FILE. */
struct setting {
	const char *name;
	const char **value;
};

/*
 * Reads the command line: count operands, which it returns, the options that every server has, and
 * those in extra, which ends with a NULL name. Exits after --help or a mistake.
 */
char **read_command_line(int argc, char **argv, const char *usage, int count,
			 const struct setting *extra);

/* Reads the value of an option such as --timeout 2.5, or 500ms. Exits if it is not a time. */
int64_t read_seconds(const char *option, const char *text);

/* Serves address until SIGTERM or SIGINT, then drains. Call it in a task. Returns an exit code. */
int serve_until_stopped(const char *address, weft_handler *handler, void *arg);

/* Runs the server's first task. Returns an exit code. */
int launch(weft_fn *fn, void *arg);
