/*
 *	low addresses   | guard | signal stack | stack, with the thread's TLS at its top |
 */
#include "runtime/life/thread.h"

#include <link.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "runtime/debug/sanitize.h"
#include "runtime/life/place.h"

enum {
	/* Only the runtime and thread-local destructors use it. */
	THREAD_STACK = 512 << 10,
	/* Beyond the frames of three nested signals: preemption, a profiler and a fault. */
	SIGNAL_STACK_ROOM = 128 << 10,
};

static size_t signal_stack_size(void)
{
	return ROUND_UP(SIGNAL_STACK_ROOM + 3 * getauxval(AT_MINSIGSTKSZ), GUARD_SIZE);
}

static int add_tls_size(struct dl_phdr_info *object, size_t info_size, void *total)
{
	(void)info_size;
	for (int i = 0; i < object->dlpi_phnum; i++)
		if (object->dlpi_phdr[i].p_type == PT_TLS)
			*(size_t *)total +=
				object->dlpi_phdr[i].p_memsz + object->dlpi_phdr[i].p_align;
	return 0;
}

/* Static TLS is laid out at start-up, so one reading is enough. */
static size_t stack_size(void)
{
	static _Atomic size_t known;
	size_t size = PEEK(known);

	if (!size) {
		dl_iterate_phdr(add_tls_size, &size);
		size = ROUND_UP(size + THREAD_STACK, GUARD_SIZE);
		POKE(known, size);
	}
	return size;
}

static void *thread_main(void *arg)
{
	struct thread *thread = arg;
	stack_t ours = {.ss_sp = thread->mapping + GUARD_SIZE, .ss_size = signal_stack_size()};
	stack_t before;

	atomic_store(&thread->id, gettid());
	prctl(PR_SET_NAME, thread->name);
	sigaltstack(&ours, &before);
	if (thread->node >= 0)
		wf_confine_to_node(thread->node);
	wf_sanitize_thread_begin();
	thread->fn(thread->arg);
	wf_sanitize_thread_end();
	/* A sanitizer unmaps whichever one it finds. */
	sigaltstack(&before, NULL);
	return NULL;
}

static int create(struct thread *thread)
{
	pthread_attr_t attributes;
	sigset_t all;
	int error = pthread_attr_init(&attributes);

	if (error)
		return error;
	sigfillset(&all);
	pthread_attr_setstack(&attributes, thread->mapping + thread->mapping_size - stack_size(),
			      stack_size());
	error = pthread_attr_setsigmask_np(&attributes, &all);
	if (!error)
		error = pthread_create(&thread->handle, &attributes, thread_main, thread);
	pthread_attr_destroy(&attributes);
	return error;
}

int wf_thread_start(struct thread *thread, const char *name, int node, void (*fn)(void *arg),
		    void *arg)
{
	POKE(thread->id, 0);
	thread->name = name;
	thread->node = node;
	thread->fn = fn;
	thread->arg = arg;
	thread->mapping_size = GUARD_SIZE + signal_stack_size() + stack_size();
	thread->mapping = mmap(NULL, thread->mapping_size, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
	if (thread->mapping == MAP_FAILED)
		return -ENOMEM;

	int error = mprotect(thread->mapping, GUARD_SIZE, PROT_NONE) ? ENOMEM : create(thread);

	if (error)
		munmap(thread->mapping, thread->mapping_size);
	return -error;
}

/* A join returns a moment before the thread has left the process. */
static void bury(struct thread *thread)
{
	munmap(thread->mapping, thread->mapping_size);
	for (unsigned attempts = 0; !tgkill(getpid(), PEEK(thread->id), 0);)
		wf_backoff(&attempts);
}

void wf_thread_join(struct thread *thread)
{
	pthread_join(thread->handle, NULL);
	bury(thread);
}

bool wf_thread_try_join(struct thread *thread)
{
	if (pthread_tryjoin_np(thread->handle, NULL))
		return false;
	bury(thread);
	return true;
}
