/* Names for addresses in code. Nothing here calls malloc(), but it may wait for the loader's lock.
 */
#pragma once

#include <stdbool.h>

#include "runtime/debug/output.h"

/* The strings last as long as the process. */
struct symbol {
	const char *function; /* or NULL */
	const char *file;     /* or NULL */
	int line;
	uintptr_t pc;
};

enum {
	MOST_INLINED = 16,
};

/*
 * Fills in the function that holds pc, after those inlined into it there. Returns how many, at
 * least one. The first call reads the program's debugging information.
 */
int wf_symbols_at(uintptr_t pc, struct symbol found[MOST_INLINED]);

/* Has the next lookup read it afresh; or, if the loader's lock is stuck, gives up on names. */
void wf_symbols_reset(bool loader_is_free);

/* "name (file:line)", or as much as is known. */
void wf_put_symbol(struct output *out, const struct symbol *symbol);
/* The name alone of the function that holds pc. */
void wf_put_function(struct output *out, uintptr_t pc);

/* The library's side: names_backtrace.c or names_absent.c. Returns how many it found. */
int wf_names_find(uintptr_t pc, struct symbol found[MOST_INLINED]);
void wf_names_forget(void);
