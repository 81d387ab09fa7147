#include "tests/faults/inject.h"

#include <fcntl.h>
#include <liburing.h>
#include <netdb.h>
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <weft.h>

enum {
	GUARD_INSTALL = 102, /* MADV_GUARD_INSTALL, which older headers lack */
};

static _Atomic(struct shortage *) present;
static atomic_int requests;
static _Atomic int64_t ends_at;
static atomic_long blocks, mapped_bytes;

void inject(struct shortage *shortage)
{
	present = NULL;
	requests = 0;
	ends_at = 0;
	present = shortage;
}

long live_blocks(void)
{
	return blocks;
}

long live_mapped_bytes(void)
{
	return mapped_bytes;
}

/* Sets errno if the call is to fail. */
static bool refuses(enum resource resource, const char *call, int error)
{
	struct shortage *shortage = present;

	if (!shortage || shortage->resource != resource)
		return false;
	if (++requests == shortage->nth) {
		ends_at = weft_after(shortage->length_ns);
		shortage->struck = call;
	} else if (weft_now() >= ends_at) {
		return false;
	}
	errno = error;
	return true;
}

/* Begins the definition of the wrapper of name, which can call real_name. */
#define WRAP(type, name, parameters)                          \
	type real_##name parameters __asm__("__real_" #name); \
	type wrap_##name parameters __asm__("__wrap_" #name); \
	__attribute__((used)) type wrap_##name parameters

/* Wraps a call that returns failure when the resource is refused. */
#define REFUSE(resource, error, failure, name, parameters, arguments)                       \
	WRAP(int, name, parameters)                                                         \
	{                                                                                   \
		return refuses(resource, #name, error) ? (failure) : real_##name arguments; \
	}

#define ALLOCATOR(name, parameters, arguments)                                             \
	WRAP(void *, name, parameters)                                                     \
	{                                                                                  \
		void *block = refuses(HEAP, #name, ENOMEM) ? NULL : real_##name arguments; \
                                                                                           \
		blocks += block != NULL;                                                   \
		return block;                                                              \
	}

// clang-format off
ALLOCATOR(malloc, (size_t size), (size))
ALLOCATOR(calloc, (size_t count, size_t size), (count, size))
ALLOCATOR(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
ALLOCATOR(strdup, (const char *text), (text))

REFUSE(HEAP, ENOMEM, EAI_MEMORY, getaddrinfo,
       (const char *host, const char *service, const struct addrinfo *hints, struct addrinfo **found),
       (host, service, hints, found))
REFUSE(MAPPING, ENOMEM, -1, mprotect, (void *at, size_t size, int access), (at, size, access))
REFUSE(THREAD, EAGAIN, EAGAIN, pthread_create,
       (pthread_t *thread, const pthread_attr_t *attributes, void *(*fn)(void *), void *arg),
       (thread, attributes, fn, arg))
REFUSE(THREAD, EAGAIN, EAGAIN, posix_spawnp,
       (pid_t *child, const char *file, const posix_spawn_file_actions_t *actions,
	const posix_spawnattr_t *attributes, char *const *argv, char *const *env),
       (child, file, actions, attributes, argv, env))
REFUSE(RING, ENOMEM, -ENOMEM, io_uring_queue_init,
       (unsigned entries, struct io_uring *ring, unsigned flags), (entries, ring, flags))
REFUSE(RING, ENOMEM, -ENOMEM, io_uring_queue_init_params,
       (unsigned entries, struct io_uring *ring, struct io_uring_params *settings),
       (entries, ring, settings))
REFUSE(RING, ENOMEM, -ENOMEM, io_uring_ring_dontfork, (struct io_uring *ring), (ring))
REFUSE(DESCRIPTOR, EMFILE, -1, socket, (int family, int type, int protocol), (family, type, protocol))
REFUSE(DESCRIPTOR, EMFILE, -1, socketpair, (int family, int type, int protocol, int *fds),
       (family, type, protocol, fds))
REFUSE(DESCRIPTOR, EMFILE, -1, accept4, (int fd, struct sockaddr *peer, socklen_t *size, int flags),
       (fd, peer, size, flags))
REFUSE(DESCRIPTOR, EMFILE, -1, pipe2, (int *fds, int flags), (fds, flags))
REFUSE(DESCRIPTOR, EMFILE, -1, eventfd, (unsigned count, int flags), (count, flags))
REFUSE(DESCRIPTOR, EMFILE, -1, open64, (const char *path, int flags, mode_t mode), (path, flags, mode))
REFUSE(DESCRIPTOR, EMFILE, -1, openat64, (int folder, const char *path, int flags, mode_t mode),
       (folder, path, flags, mode))

WRAP(void *, realloc, (void *old, size_t size))
// clang-format on
{
	void *block = refuses(HEAP, "realloc", ENOMEM) ? NULL : real_realloc(old, size);

	blocks += block && !old;
	return block;
}

/* Its string is the caller's to free. */
WRAP(FILE *, open_memstream, (char **text, size_t *length))
{
	FILE *file =
		refuses(HEAP, "open_memstream", ENOMEM) ? NULL : real_open_memstream(text, length);

	blocks += file != NULL;
	return file;
}

WRAP(void, free, (void *block))
{
	blocks -= block != NULL;
	real_free(block);
}

WRAP(void *, mmap64, (void *at, size_t size, int access, int flags, int fd, off64_t offset))
{
	if (refuses(MAPPING, "mmap", ENOMEM))
		return MAP_FAILED;

	void *memory = real_mmap64(at, size, access, flags, fd, offset);

	if (memory != MAP_FAILED && !(flags & MAP_FIXED))
		mapped_bytes += (long)size;
	return memory;
}

WRAP(int, munmap, (void *at, size_t size))
{
	mapped_bytes -= (long)size;
	return real_munmap(at, size);
}

WRAP(int, madvise, (void *at, size_t size, int advice))
{
	return advice == GUARD_INSTALL && refuses(MAPPING, "madvise", ENOMEM)
		       ? -1
		       : real_madvise(at, size, advice);
}

WRAP(int, epoll_ctl, (int set, int op, int fd, struct epoll_event *event))
{
	return op == EPOLL_CTL_ADD && refuses(DESCRIPTOR, "epoll_ctl", ENOSPC)
		       ? -1
		       : real_epoll_ctl(set, op, fd, event);
}

static bool refuses_call(long number)
{
	switch (number) {
	case SYS_eventfd2:
	case SYS_epoll_create1:
	case SYS_pidfd_open:
	case SYS_openat2:
		return refuses(DESCRIPTOR, "syscall", EMFILE);
	case SYS_timer_create:
		return refuses(THREAD, "timer_create", EAGAIN);
	default:
		return false;
	}
}

/* Like the real one, it takes six arguments however many were given. */
WRAP(long, syscall, (long number, long a, long b, long c, long d, long e, long f))
{
	return refuses_call(number) ? -1 : real_syscall(number, a, b, c, d, e, f);
}
