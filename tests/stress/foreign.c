/* Steps that use the C library as any code would, and check what preemption could break. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/compiler.h"
#include "tests/stress/stress.h"

struct block {
	size_t size;
	unsigned char bytes[]; /* each is the low byte of size */
};

static _Atomic(struct block *) blocks[64];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct actor *volatile lock_holder;
static FILE *stream;
static _Atomic uint64_t lines_printed;
static uint64_t lines_seen; /* under the stream's lock */
static _Thread_local volatile uint64_t thread_mark;

void compute_for(struct actor *actor, int64_t ns)
{
	uint64_t count = 0;
	double sum = 0;

	for (int64_t end = weft_after(ns); weft_now() < end; actor->pulse++)
		for (int i = 0; i < 64; i++, count++)
			sum += 0.5;
	CHECK_EQ(sum * 2, count);
}

void step_compute(struct actor *actor)
{
	uint64_t mark = next_random(&actor->random);
	pid_t thread = gettid();

	thread_mark = mark;
	errno = (int)(mark % 100);
	/* The signal waits for a kernel tick. */
	compute_for(actor, up_to(actor, 8 * WEFT_MILLISECOND));
	CHECK_EQ(errno, mark % 100);
	CHECK_EQ(thread_mark, mark);
	CHECK_EQ(gettid(), thread);
}

static void check_and_free(struct block *block)
{
	if (block)
		CHECK(block->bytes[0] == (unsigned char)block->size &&
		      !memcmp(block->bytes, block->bytes + 1, block->size - 1));
	free(block);
}

/* Blocks change hands, so most are freed into another thread's arena. */
void step_malloc(struct actor *actor)
{
	for (int64_t left = up_to(actor, 4000); left; left--, actor->pulse++) {
		size_t size = (size_t)up_to(actor, 8192);
		struct block *block = malloc(sizeof *block + size);

		CHECK(block);
		block->size = size;
		memset(block->bytes, (unsigned char)size, size);
		check_and_free(atomic_exchange(&blocks[below(actor, COUNT_OF(blocks))], block));
	}
}

/* Each line is one word twice over. */
static ssize_t check_line(void *unused, const char *text, size_t length)
{
	(void)unused;
	CHECK_EQ(length, 34);
	CHECK(!memcmp(text, text + 17, 16) && text[33] == '\n');
	lines_seen++;
	return (ssize_t)length;
}

void step_stdio(struct actor *actor)
{
	for (int64_t left = up_to(actor, 2000); left; left--, actor->pulse++) {
		unsigned long long word = next_random(&actor->random);

		CHECK_EQ(fprintf(stream, "%016llx %016llx\n", word, word), 34);
		lines_printed++;
	}
}

void step_pthread_lock(struct actor *actor)
{
	CHECK_EQ(pthread_mutex_lock(&lock), 0);
	CHECK(!lock_holder);
	lock_holder = actor;
	compute_for(actor, up_to(actor, 3 * WEFT_MILLISECOND));
	CHECK(lock_holder == actor);
	lock_holder = NULL;
	CHECK_EQ(pthread_mutex_unlock(&lock), 0);
}

static int doze(void *ns)
{
	return nanosleep(&(struct timespec){.tv_nsec = *(int64_t *)ns}, NULL);
}

void step_announced(struct actor *actor)
{
	int64_t ns = up_to(actor, 2 * WEFT_MILLISECOND);
	pid_t thread = gettid();

	CHECK_EQ(weft_call_blocking(doze, &ns), 0);
	for (int64_t left = below(actor, 20); left; left--, actor->pulse++) {
		weft_syscall_enter();
		CHECK_EQ(close(-1), -1);
		weft_syscall_exit();
		CHECK_EQ(errno, EBADF);
	}
	CHECK_EQ(gettid(), thread);
}

void step_unannounced(struct actor *actor)
{
	int64_t ns = up_to(actor, 4 * WEFT_MILLISECOND);
	uint64_t stops_before = stops_ended;

	CHECK(!doze(&ns) || (errno == EINTR && stops_begun != stops_before));
	actor->pulse++;
}

void foreign_begin(void)
{
	stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = check_line});
	CHECK(stream && !setvbuf(stream, NULL, _IOLBF, 0));
}

void foreign_end(void)
{
	CHECK_EQ(fclose(stream), 0);
	CHECK_EQ(lines_seen, lines_printed);
	for (size_t i = 0; i < COUNT_OF(blocks); i++)
		check_and_free(atomic_exchange(&blocks[i], NULL));
}
