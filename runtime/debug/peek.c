#include "runtime/debug/peek.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
	SMALLEST_PAGE = 4096,
};

static bool alone;

void wf_peek_alone(void)
{
	alone = true;
}

/* The kernel promises to stop short only between two pieces, so they meet at a page's end. */
size_t wf_peek(void *to, const void *from, size_t size)
{
	if (alone) {
		memcpy(to, from, size);
		return size;
	}

	int saved_errno = errno;
	size_t first = LESSER(size, SMALLEST_PAGE - (uintptr_t)from % SMALLEST_PAGE);
	struct iovec ours = {to, size};
	struct iovec theirs[] = {{(void *)from, first}, {(char *)from + first, size - first}};
	long copied = syscall(SYS_process_vm_readv, gettid(), &ours, 1L, theirs, 2L, 0L);

	errno = saved_errno;
	return (size_t)GREATER(copied, 0);
}

GLIMPSES void wf_peek_name(const struct task *g, char *name, size_t size)
{
	const char *text = GLIMPSE(g->name);

	name[text ? wf_peek(name, text, alone ? strnlen(text, size - 1) : size - 1) : 0] = '\0';
}

bool wf_peek_thread(pid_t thread, const char *file, char *text, size_t size)
{
	(void)snprintf(text, size, "/proc/self/task/%d/%s", thread, file);

	int fd = open(text, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);

	if (fd >= 0)
		close(fd);
	text[GREATER(length, 0)] = '\0';
	return length > 0;
}

/* The second field is the thread's name, which may hold anything. */
const char *wf_stat_field(const char *stat, int number)
{
	const char *at = strrchr(stat, ')');

	for (int field = 2; at && field < number; field++)
		at = strchr(at + 1, ' ');
	return at ? at + 1 : "";
}
