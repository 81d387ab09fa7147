#include "runtime/io/table.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <weft/base.h>

#define CHUNK_BYTES (TABLE_CHUNK_ENTRIES * sizeof(struct descriptor))

_Atomic(struct descriptor *) wf_table[TABLE_CHUNKS];

/* One past the highest chunk that is mapped. */
static _Atomic int chunk_limit;

/* Sequentially consistent: a visitor sees the table closed, or the closer sees the visitor. */
static atomic_bool is_open;
static _Atomic unsigned visitors;

int wf_table_make(int fd, struct descriptor **entry)
{
	if (fcntl(fd, F_GETFD) < 0)
		return -EBADF;

	int index = fd / TABLE_CHUNK_ENTRIES;
	struct descriptor *none = NULL;
	struct descriptor *chunk =
		mmap(NULL, CHUNK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (chunk == MAP_FAILED)
		return -ENOMEM;
	for (int limit = PEEK(chunk_limit);
	     limit <= index && !atomic_compare_exchange_weak(&chunk_limit, &limit, index + 1);)
		;
	if (!atomic_compare_exchange_strong(&wf_table[index], &none, chunk))
		munmap(chunk, CHUNK_BYTES);
	*entry = wf_table_find(fd);
	return 0;
}

struct descriptor *wf_table_next(int *fd)
{
	for (int index = *fd / TABLE_CHUNK_ENTRIES; index < chunk_limit; index++) {
		*fd = GREATER(*fd, index * TABLE_CHUNK_ENTRIES);

		struct descriptor *entry = wf_table_find(*fd);

		if (entry)
			return entry;
	}
	return NULL;
}

bool wf_table_visit(void)
{
	visitors++;
	if (is_open)
		return true;
	visitors--;
	return false;
}

void wf_table_end_visit(void)
{
	visitors--;
}

void wf_table_open(void)
{
	is_open = true;
}

void wf_table_abandon(void)
{
	is_open = false;
}

void wf_table_close(void)
{
	is_open = false;
	for (unsigned attempts = 0; visitors;)
		wf_backoff(&attempts);
}

void wf_table_free(void)
{
	for (int index = atomic_exchange(&chunk_limit, 0); index--;) {
		struct descriptor *chunk = atomic_exchange(&wf_table[index], NULL);

		if (chunk)
			munmap(chunk, CHUNK_BYTES);
	}
}
