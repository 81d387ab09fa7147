/*
 * weft gives back stacks by itself, but the heap is the program's. glibc shrinks it only from the
 * top, so one small block that is still in use keeps all that a burst has freed below it.
 */
#include "tidy.h"

#include <malloc.h>
#include <stdatomic.h>

/* A trim walks the whole heap, which is not worth it for fewer connections than this. */
#define SMALLEST_FALL 256
/* Lets a fall finish, and bounds how often the heap is walked. */
#define SETTLE_NS WEFT_SECOND

struct tally {
	weft_handler *handler;
	void *arg;
	atomic_int open;
	atomic_int peak; /* since the last trim */
	weft_chan *fallen;
};

/*
 * A trim merges the fast bins into the top of each thread's arena, but shrinks only the main one.
 * Without them free() does the merging, and shrinks any. The threads' own caches remain.
 */
void prepare_heap(void)
{
	mallopt(M_MXFAST, 0);
}

static bool has_fallen(int open, int peak)
{
	return open <= peak / 2 && peak - open >= SMALLEST_FALL;
}

static void serve_counted(weft_conn *conn, void *arg)
{
	struct tally *tally = arg;
	int open = ++tally->open, peak = tally->peak;

	while (peak < open && !atomic_compare_exchange_weak(&tally->peak, &peak, open))
		;
	tally->handler(conn, tally->arg);
	if (has_fallen(--tally->open, tally->peak))
		weft_chan_send(tally->fallen, &(bool){true}, 0); /* if full, a trim is due anyway */
}

static int trim_after_falls(void *arg)
{
	struct tally *tally = arg;
	bool token;

	while (!weft_chan_recv(tally->fallen, &token, WEFT_FOREVER) && !weft_sleep(SETTLE_NS)) {
		int open = tally->open;

		if (has_fallen(open, tally->peak)) {
			tally->peak = open;
			malloc_trim(0);
		}
	}
	return 0;
}

int serve_tidily(int listener, const weft_serve_options *options, weft_handler *handler, void *arg)
{
	struct tally tally = {
		.handler = handler, .arg = arg, .fallen = weft_chan_new(sizeof(bool), 1)};
	weft_group *trimmer = tally.fallen ? weft_group_new(0) : NULL;
	int error = trimmer ? weft_group_go(trimmer, trim_after_falls, &tally) : -ENOMEM;

	if (error)
		weft_close(listener);
	else
		error = weft_serve(listener, options, serve_counted, &tally);
	weft_group_free(trimmer);
	weft_chan_free(tally.fallen);
	return error;
}
