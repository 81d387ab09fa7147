/* Reading commands in the Redis protocol: arrays of strings, or lines of words. */
#pragma once

#include <weft.h>

#include "store.h"

/* All zeroes is empty. */
struct command {
	struct bytes *words;
	size_t count, words_room;
	char *text; /* the words, end to end */
	size_t length, text_room;
	const char *mistake; /* what was wrong, after -EPROTO */
};

/* Reads the next command, which may have no words. Returns 0, -EPROTO or the reader's error. */
int command_read(struct command *command, weft_reader *reader, int64_t deadline);

/* Lets go of a command that has been carried out, and of its memory if that is much. */
void command_finish(struct command *command);

void command_free(struct command *command);
