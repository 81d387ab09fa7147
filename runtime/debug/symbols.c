#include "runtime/debug/symbols.h"

#include <errno.h>
#include <inttypes.h>
#include <link.h>
#include <string.h>

struct place {
	uintptr_t pc;
	const char *object;
	uintptr_t offset;
};

static bool loader_is_stuck;

void wf_symbols_reset(bool loader_is_free)
{
	loader_is_stuck = !loader_is_free;
	wf_names_forget();
}

int wf_symbols_at(uintptr_t pc, struct symbol found[MOST_INLINED])
{
	found[0] = (struct symbol){.pc = pc};

	int count = loader_is_stuck ? 0 : wf_names_find(pc, found);

	return count ? count : 1;
}

static int find_place(struct dl_phdr_info *object, size_t size, void *arg)
{
	struct place *place = arg;

	(void)size;
	place->object = *object->dlpi_name ? object->dlpi_name : program_invocation_name;
	place->offset = place->pc - object->dlpi_addr;
	for (int i = 0; i < object->dlpi_phnum; i++)
		if (object->dlpi_phdr[i].p_type == PT_LOAD &&
		    place->offset - object->dlpi_phdr[i].p_vaddr < object->dlpi_phdr[i].p_memsz)
			return 1;
	return 0;
}

/* As addr2line wants it. */
static void put_place(struct output *out, uintptr_t pc)
{
	struct place place = {.pc = pc};

	if (loader_is_stuck || !dl_iterate_phdr(find_place, &place)) {
		wf_put(out, "%#" PRIxPTR, pc);
		return;
	}
	wf_put_escaped(out, basename(place.object));
	wf_put(out, "+%#" PRIxPTR, place.offset);
}

void wf_put_symbol(struct output *out, const struct symbol *symbol)
{
	wf_put_escaped(out, symbol->function ? symbol->function : "??");
	wf_put(out, " (");
	if (symbol->file) {
		wf_put_escaped(out, basename(symbol->file));
		wf_put(out, ":%d", symbol->line);
	} else {
		put_place(out, symbol->pc);
	}
	wf_put(out, ")");
}

void wf_put_function(struct output *out, uintptr_t pc)
{
	struct symbol found[MOST_INLINED];
	const char *function = found[wf_symbols_at(pc, found) - 1].function;

	if (function)
		wf_put_escaped(out, function);
	else
		put_place(out, pc);
}
