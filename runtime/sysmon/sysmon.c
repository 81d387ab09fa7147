/* When sysmon looks, and how it sleeps in between. */
#include "runtime/sysmon/sysmon.h"

#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "runtime/sched/idle.h"
#include "runtime/sysmon/look.h"

enum {
	/* Looks are this close after a blocked thread was found, since more tend to follow. */
	SHORTEST_PAUSE_NS = 20000,
	/* At this rate it uses well under 1% of a CPU. */
	LONGEST_PAUSE_NS = 1000000,
	PAUSE_AMONG_HOGS_NS = 10000000,
	SECOND_GLANCE_NS = 50000,
	QUIET_LOOKS_BEFORE_DOZING = 5,
	/* The least that the kernel allows. */
	KERNEL_SLICE_NS = 100000,
};

static struct {
	struct thread thread;
	bool started;
	_Atomic bool has_bell;
	int bell;
	_Atomic bool stopping;
	_Atomic int64_t next_look; /* 0 once it has been roused */
} sysmon;

struct pace {
	int64_t pause_ns;
	int quiet_looks;
	bool glanced; /* this look was brought forward on a suspicion */
};

void wf_sysmon_rouse(void)
{
	static const uint64_t one = 1;

	if (atomic_load(&sysmon.has_bell))
		syscall(SYS_write, sysmon.bell, &one, sizeof one);
}

void wf_sysmon_look_by(int64_t when)
{
	if (atomic_load(&sysmon.next_look) > when && atomic_exchange(&sysmon.next_look, 0))
		wf_sysmon_rouse();
}

/* Since Linux 6.12 a thread that asks for short slices preempts those that do not as it wakes. */
static void ask_for_short_slices(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime, deadline, period;
	} attributes = {0};

	if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) ||
	    attributes.policy != SCHED_OTHER)
		return;
	attributes.runtime = KERNEL_SLICE_NS;
	syscall(SYS_sched_setattr, 0, &attributes, 0);
}

/* Pairs with wf_rouse_dozers(). */
static bool begin_dozing(void)
{
	atomic_fetch_or(&wf_rt.dozing, DOZING_SYSMON);
	return wf_all_idle() && !PEEK(wf_rt.short_of_threads);
}

static int64_t plan_next_look(struct pace *pace, const struct look *look)
{
	int64_t longest = LESSER(LONGEST_PAUSE_NS, wf_rt.config.slice_ns / 2);

	pace->quiet_looks = look->saw_activity ? 0 : pace->quiet_looks + 1;
	if (pace->quiet_looks >= QUIET_LOOKS_BEFORE_DOZING && begin_dozing()) {
		*pace = (struct pace){.pause_ns = longest};
		return WEFT_FOREVER;
	}
	/* Each look takes a CPU from one of them. */
	if (look->only_hogs && !look->suspicious) {
		atomic_fetch_or(&wf_rt.dozing, DOZING_SYSMON);
		return LESSER(look->now + LESSER(wf_rt.config.slice_ns, PAUSE_AMONG_HOGS_NS),
			      look->again_by);
	}
	pace->pause_ns = look->freed_a_proc ? SHORTEST_PAUSE_NS
					    : LESSER(pace->pause_ns + pace->pause_ns / 2, longest);
	pace->glanced = look->suspicious && !pace->glanced && pace->pause_ns > SECOND_GLANCE_NS;

	int64_t usual = look->now + (pace->glanced ? SECOND_GLANCE_NS : pace->pause_ns);

	return LESSER(usual, look->again_by);
}

static void pause_until(int64_t when, struct look *look)
{
	int64_t left = when - wf_now();
	struct timespec timeout = wf_timespec(GREATER(left, 0));
	uint64_t rings;

	look->watched[0] = (struct pollfd){.fd = sysmon.bell, .events = POLLIN};
	if (ppoll(look->watched, look->watched_count, when == WEFT_FOREVER ? NULL : &timeout,
		  NULL) > 0 &&
	    look->watched[0].revents)
		(void)!read(sysmon.bell, &rings, sizeof rings);
}

static void monitor(void *unused)
{
	struct pollfd watched[1 + WEFT_MAX_PROCS];
	struct pace pace = {.pause_ns = LONGEST_PAUSE_NS};

	(void)unused;
	ask_for_short_slices();
	wf_be_punctual(true);
	while (!atomic_load(&sysmon.stopping)) {
		struct look look = {.watched = watched, .watched_count = 1};

		/* Whatever happens from here on is either seen by this look or rings the bell. */
		atomic_store(&sysmon.next_look, WEFT_FOREVER);
		wf_lock(&wf_rt.world_lock);
		wf_look(&look);

		int64_t when = plan_next_look(&pace, &look);

		wf_unlock(&wf_rt.world_lock);
		atomic_store(&sysmon.next_look, when);
		pause_until(when, &look);
	}
}

int wf_sysmon_start(void)
{
	if (wf_rt.config.flags & WEFT_NO_SYSMON)
		return 0;
	/* Not eventfd(): ThreadSanitizer would take a task's write for a race with that call. */
	sysmon.bell = (int)syscall(SYS_eventfd2, 0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (sysmon.bell < 0)
		return -errno;
	atomic_store(&sysmon.has_bell, true);
	atomic_store(&sysmon.stopping, false);

	int error = wf_thread_start(&sysmon.thread, "weft-sysmon", -1, monitor, NULL);

	sysmon.started = !error;
	return error;
}

void wf_sysmon_stop(void)
{
	if (!sysmon.started)
		return;
	atomic_store(&sysmon.stopping, true);
	wf_sysmon_rouse();
	wf_thread_join(&sysmon.thread);
	sysmon.started = false;
}

void wf_sysmon_free(void)
{
	if (atomic_exchange(&sysmon.has_bell, false))
		close(sysmon.bell);
}

void wf_sysmon_confine(const struct cpu_mask *cpus)
{
	if (sysmon.started && PEEK(sysmon.thread.id))
		wf_affinity_set(PEEK(sysmon.thread.id), cpus);
}
