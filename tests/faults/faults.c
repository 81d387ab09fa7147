/*
 * Each scenario runs in a new process for every request that it makes of the system: once with that
 * request alone refused, and once with a shortage that begins there. It must end in success or in
 * an error that names the shortage, work again once the shortage is over, and leave nothing behind.
 */
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/life/thread.h"
#include "tests/faults/inject.h"
#include "tests/soak/activity.h"

#define NEEDS(resource) (1U << (resource))

static const struct {
	const char *name;
	/* A server rightly waits for memory and descriptors, so those shortages have to end. */
	int64_t shortage_ns;
} resources[RESOURCES] = {
	[HEAP] = {"heap", 5 * WEFT_MILLISECOND},
	[MAPPING] = {"mapping", 5 * WEFT_MILLISECOND},
	[THREAD] = {"thread", WEFT_FOREVER},
	[RING] = {"ring", WEFT_FOREVER},
	[DESCRIPTOR] = {"descriptor", 5 * WEFT_MILLISECOND},
};

/* NULL to test the runtime's start. */
static activity_fn *scenario;
static struct shortage *shortage;

static bool is_explained(int error)
{
	switch (-error) {
	case 0:
	case ENOMEM:
		return true;
	case EAGAIN:
		return shortage->resource == THREAD;
	case EMFILE:
	case ENOSPC:
		return shortage->resource == DESCRIPTOR;
	default:
		return false;
	}
}

static void check_outcome(int error)
{
	if (!shortage->struck || !is_explained(error))
		CHECK_EQ(error, 0);
}

static int fail_and_recover(void *unused)
{
	(void)unused;
	inject(shortage);
	check_outcome(scenario(1));
	inject(NULL);
	return scenario(1);
}

static int do_nothing(void *unused)
{
	(void)unused;
	return 0;
}

static void end_at_once(void *unused)
{
	(void)unused;
}

/* ThreadSanitizer starts a thread of its own along with the first. */
static int count_lasting_threads(void)
{
	struct thread thread;

	CHECK_EQ(wf_thread_start(&thread, "first", -1, end_at_once, NULL), 0);
	wf_thread_join(&thread);
	return count_threads();
}

static void run_once(void)
{
	weft_config config = {
		.size = sizeof config, .procs = 2, .slice_ns = 200 * WEFT_MICROSECOND};
	int descriptors = count_descriptors(), threads = count_lasting_threads();
	long blocks = live_blocks(), mapped = live_mapped_bytes();

	alarm((unsigned)patiently(30));
	if (!scenario) {
		inject(shortage);
		check_outcome(weft_run(&config, do_nothing, NULL));
		inject(NULL);
		CHECK_EQ(count_descriptors(), descriptors);
	}
	CHECK_EQ(weft_run(&config, scenario ? fail_and_recover : do_nothing, NULL), 0);
	CHECK_EQ(count_descriptors(), descriptors);
	/* The description of the hardware is read once, and kept. */
	CHECK_EQ(live_blocks(), blocks + 1);
	CHECK_EQ(live_mapped_bytes(), mapped);
	CHECK_EQ(count_threads(), threads);
	CHECK_EQ(waitpid(-1, NULL, WNOHANG), -1);
}

/* Returns whether the scenario got as far as that request. */
static bool try_shortage(enum resource resource, int nth, int64_t length_ns)
{
	char output[8192];

	*shortage = (struct shortage){.resource = resource, .nth = nth, .length_ns = length_ns};

	int status = run_in_child(run_once, output, sizeof output);

	cr_assert(!status, "%s request %d (%s)%s: status %#x\n%s", resources[resource].name, nth,
		  shortage->struck ? shortage->struck : "not reached",
		  length_ns ? " and later ones" : "", status, output);
	return shortage->struck;
}

/* needs guards against a scenario that passes because nothing was refused. */
static void refuse_each_request(activity_fn *activity, unsigned needs)
{
	scenario = activity;
	shortage = mmap(NULL, sizeof *shortage, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			-1, 0);
	cr_assert(shortage != MAP_FAILED);
	for (enum resource resource = 0; resource < RESOURCES; resource++) {
		int nth = 1;

		while (try_shortage(resource, nth, 0)) {
			try_shortage(resource, nth, resources[resource].shortage_ns);
			nth++;
		}
		cr_assert(nth > 1 || !(needs & NEEDS(resource)), "no %s request was made",
			  resources[resource].name);
	}
}

/* A handler that has no memory hangs up on its client. */
static int serve_briefly(int size)
{
	int error = server_start();

	if (error)
		return error;
	error = use_server(size);
	if (shortage->struck && (error == -ECONNRESET || error == -EPIPE || error == -ENODATA))
		error = -ENOMEM;

	int stopped = server_stop();

	return stopped ? stopped : error;
}

#define SURVIVES(name, activity, needs)               \
	Test(shortage, is_survived_by_##name)         \
	{                                             \
		refuse_each_request(activity, needs); \
	}

// clang-format off
SURVIVES(the_start, NULL, NEEDS(HEAP) | NEEDS(MAPPING) | NEEDS(THREAD) | NEEDS(RING) | NEEDS(DESCRIPTOR))
SURVIVES(channels, use_channels, NEEDS(HEAP))
SURVIVES(tasks, use_many_tasks, NEEDS(HEAP) | NEEDS(MAPPING))
SURVIVES(timers, use_timers, NEEDS(HEAP))
SURVIVES(measuring, use_measure, NEEDS(HEAP))
SURVIVES(blocking_calls, use_blocking_calls, NEEDS(HEAP))
SURVIVES(preemption, use_whole_slices, NEEDS(HEAP))
SURVIVES(plain_threads, use_plain_thread, NEEDS(THREAD))
SURVIVES(a_change_of_procs, use_proc_count, NEEDS(MAPPING) | NEEDS(DESCRIPTOR))
SURVIVES(a_server, serve_briefly, NEEDS(HEAP) | NEEDS(MAPPING) | NEEDS(DESCRIPTOR))
SURVIVES(copies, use_copies, NEEDS(HEAP) | NEEDS(DESCRIPTOR))
SURVIVES(datagrams, use_datagrams, NEEDS(DESCRIPTOR))
SURVIVES(name_lookup, use_names, NEEDS(HEAP) | NEEDS(THREAD))
SURVIVES(files, use_files, NEEDS(HEAP) | NEEDS(DESCRIPTOR))
SURVIVES(children, use_children, NEEDS(HEAP) | NEEDS(THREAD) | NEEDS(DESCRIPTOR))
SURVIVES(signals, use_signals, NEEDS(HEAP) | NEEDS(DESCRIPTOR))
SURVIVES(statistics, use_statistics, NEEDS(HEAP))
