/* Activities that make threads come and go, or Ps change hands. */
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "tests/soak/activity.h"

static int nap(void *unused)
{
	(void)unused;
	nanosleep(&(struct timespec){.tv_nsec = WEFT_MILLISECOND}, NULL);
	return 0;
}

static int nap_announced(void *unused)
{
	return weft_call_blocking(nap, unused);
}

/* Its thread ends with it. */
static int end_locked(void *unused)
{
	(void)unused;
	weft_thread_lock();

	pid_t thread = gettid();
	int error = weft_sleep(100 * WEFT_MICROSECOND);

	CHECK_EQ(gettid(), thread);
	return error;
}

int use_blocking_calls(int size)
{
	int error = TOGETHER(size / 16 + 2, NULL, nap, nap_announced);

	return error ? error : TOGETHER(1, NULL, end_locked);
}

static int compute(void *ns)
{
	spin_for(*(const int64_t *)ns);
	return 0;
}

int use_whole_slices(int size)
{
	return TOGETHER(weft_procs() + 1, &(int64_t){size * WEFT_MILLISECOND / 4}, compute);
}

struct visit {
	weft_chan *replies;
	int count;
	int error;
};

static int reply(void *replies)
{
	return weft_chan_send(replies, &(uint64_t){weft_task_id()}, WEFT_FOREVER);
}

static void *visit_runtime(void *arg)
{
	struct visit *visit = arg;

	for (int i = 0; i < visit->count && !(visit->error = weft_go(reply, visit->replies)); i++) {
		uint64_t id = 0;

		CHECK_EQ(weft_chan_recv(visit->replies, &id, at_the_latest()), 0);
		CHECK(id);
	}
	return NULL;
}

int use_plain_thread(int size)
{
	struct visit visit = {weft_chan_new(sizeof(uint64_t), 0), size, 0};
	pthread_t thread;
	int error = visit.replies ? -pthread_create(&thread, NULL, visit_runtime, &visit) : -errno;

	if (!error) {
		weft_syscall_enter();
		pthread_join(thread, NULL);
		weft_syscall_exit();
	}
	weft_chan_free(visit.replies);
	return error ? error : visit.error;
}

int use_proc_count(int size)
{
	int before = weft_procs();
	int error = weft_set_procs(before + 2);

	CHECK_EQ(weft_procs(), error ? before : before + 2);
	if (!error && !(error = use_timers(size)) && !(error = weft_set_procs(1)))
		error = use_timers(size);

	int restored = weft_set_procs(before);

	return error ? error : restored;
}

static int count_own(const weft_task_roots *task, void *id)
{
	return task->id == *(const uint64_t *)id;
}

int use_world(int size)
{
	uint64_t id = weft_task_id();
	int error = weft_world_stop();

	(void)size;
	if (error)
		return error;

	int found = weft_world_each_task(count_own, &id);

	weft_world_start();
	CHECK(found);
	return 0;
}
