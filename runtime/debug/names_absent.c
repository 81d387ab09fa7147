/* Without libbacktrace, a dump gives each address as an object and an offset. */
#include "runtime/debug/symbols.h"

int wf_names_find(uintptr_t pc, struct symbol found[MOST_INLINED])
{
	(void)pc;
	(void)found;
	return 0;
}

void wf_names_forget(void)
{
}
