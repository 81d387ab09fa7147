/*
 * A run is drawn twice: on its P's track, and on its task's, after the wait that led up to it. An
 * arrow goes from each wake to the run that it caused. The file is one JSON array, and the format
 * lets the closing bracket be missing, so the trace of a killed process opens too.
 */
#include "runtime/debug/timeline.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "runtime/debug/symbols.h"
#include "runtime/debug/trace.h"

/* Groups of tracks, which the format calls processes. */
enum {
	PROCS = 1,
	WAKERS = 2,
	TASKS = 3,
};

enum {
	/* About the most that Perfetto's page can load. */
	LARGEST_FILE_MIB = 512,
	/* The tracks of tasks are numbered above those of Ps, within an int. */
	FIRST_TASK_TRACK = 10000,
	TASK_TRACKS = 2000000000,
	WAKERS_TRACK = FIRST_TASK_TRACK - 1,
};

_Static_assert(MOST_PROCS_EVER < WAKERS_TRACK, "each track has its own number");

struct track {
	int group;
	int number;
};

static struct {
	bool is_open;
	int64_t began_at;
	int named_procs;
	uint64_t dropped;
	struct output out;
} file;

static struct output *const out = &file.out;

static struct track track_of_proc(int proc)
{
	return proc < 0 ? (struct track){WAKERS, WAKERS_TRACK} : (struct track){PROCS, proc + 1};
}

static struct track track_of_task(uint64_t task)
{
	return (struct track){TASKS, FIRST_TASK_TRACK + (int)(task % TASK_TRACKS)};
}

/* Each of these two leaves a string open for the name. */
static void begin_label(const char *what, struct track track)
{
	wf_put(out, ",\n{\"ph\":\"M\",\"pid\":%d,\"tid\":%d,\"name\":\"%s_name\",", track.group,
	       track.number, what);
	wf_put(out, "\"args\":{\"name\":\"");
}

static void begin_slice(struct track track, int64_t from, int64_t to)
{
	int64_t start = GREATER(from - file.began_at, 0), length = GREATER(to - from, 0);

	wf_put(out,
	       ",\n{\"ph\":\"X\",\"pid\":%d,\"tid\":%d,\"ts\":%" PRId64 ".%03d,\"dur\":%" PRId64
	       ".%03d,\"name\":\"",
	       track.group, track.number, start / 1000, (int)(start % 1000), length / 1000,
	       (int)(length % 1000));
}

static void put_label(const char *what, struct track track, const char *name)
{
	begin_label(what, track);
	wf_put(out, "%s\"}}", name);
}

static void put_span(struct track track, int64_t from, int64_t to, const char *name)
{
	if (from >= to)
		return;
	begin_slice(track, from, to);
	wf_put(out, "%s\"}", name);
}

/* Both ends know the task and when it was readied. */
static void put_arrow(const char *end, uint64_t task, int64_t ready_at)
{
	wf_put(out, ",\"bind_id\":\"0x%" PRIx64 "\",\"flow_%s\":true",
	       (uint64_t)(ready_at - file.began_at) ^ task << 44, end);
}

static void put_name(const struct run *run)
{
	if (run->name[0])
		wf_put_escaped(out, run->name);
	else
		wf_put_function(out, (uintptr_t)run->fn);
}

static void put_on_task(const struct run *run, int proc)
{
	struct track track = track_of_task(run->task);
	int64_t runnable_at = GREATER(run->ready_at ? run->ready_at : run->queued_at, run->left_at);

	if (!run->left_at) {
		begin_label("thread", track);
		put_name(run);
		wf_put(out, " #%" PRIu64 "\"}}", run->task);
	} else {
		put_span(track, run->left_at, runnable_at, run->left_for);
	}
	put_span(track, runnable_at, run->began_at, "runnable");
	begin_slice(track, run->began_at, run->ended_at);
	wf_put(out, "running\",\"args\":{\"P\":%d}}", proc);
}

static void put_run(const struct run *run, int proc)
{
	for (; file.named_procs <= proc; file.named_procs++) {
		begin_label("thread", track_of_proc(file.named_procs));
		wf_put(out, "P %d\"}}", file.named_procs);
	}
	begin_slice(track_of_proc(proc), run->began_at, run->ended_at);
	put_name(run);
	wf_put(out, "\"");
	if (run->ready_at && !(run->left_at && !strcmp(run->left_for, "yield")))
		put_arrow("in", run->task, run->ready_at);
	wf_put(out, ",\"args\":{\"task\":%" PRIu64 ",\"then\":\"%s\"}}", run->task, run->ended_for);
	put_on_task(run, proc);
}

static void put_wake(const struct wake *wake, int proc)
{
	begin_slice(track_of_proc(proc), wake->at, wake->at);
	wf_put(out, "%s\"", wake->verb);
	put_arrow("out", wake->task, wake->at);
	wf_put(out, ",\"args\":{\"task\":%" PRIu64 ",\"by\":", wake->task);
	if (wake->source)
		wf_put(out, "\"%s\"}}", wake->source);
	else
		wf_put(out, "\"task %" PRIu64 "\"}}", wake->waker);
}

static void put_event(const struct event *event)
{
	if (event->is_run)
		put_run(&event->run, event->proc);
	else
		put_wake(&event->wake, event->proc);
}

int wf_timeline_open(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666);
	int error = errno;

	if (fd < 0) {
		wf_report("WEFT_TRACE: cannot write \"%s\": %s", path, strerrordesc_np(error));
		return -error;
	}
	memset(&file, 0, sizeof file);
	file.is_open = true;
	file.began_at = wf_now();
	out->fd = fd;
	wf_put(out, "[{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_name\",", PROCS);
	wf_put(out, "\"args\":{\"name\":\"Ps\"}}");
	put_label("process", track_of_proc(-1), "Wakers");
	put_label("thread", track_of_proc(-1), "timers, I/O and plain threads");
	put_label("process", track_of_task(0), "Tasks");
	wf_flush(out);
	return 0;
}

static void end_file(void)
{
	wf_put(out, "\n]\n");
	if (wf_flush(out))
		wf_report("WEFT_TRACE: the trace is cut short: %s", strerrordesc_np(-out->error));
	if (file.dropped)
		wf_report("WEFT_TRACE: %" PRIu64 " events came too fast to write, and are missing",
			  file.dropped);
	close(out->fd);
	file.is_open = false;
}

void wf_timeline_write(void)
{
	if (!file.is_open)
		return;

	int64_t now = wf_now();
	uint64_t dropped = wf_trace_drain(put_event);

	if (dropped) {
		file.dropped += dropped;
		begin_slice(track_of_proc(-1), now, now);
		wf_put(out, "events lost\",\"args\":{\"count\":%" PRIu64 "}}", dropped);
	}
	if (!wf_flush(out) && out->written < (uint64_t)LARGEST_FILE_MIB << 20)
		return;
	if (!out->error)
		wf_report("WEFT_TRACE: the trace ends here, at %d MiB", LARGEST_FILE_MIB);
	end_file();
}

void wf_timeline_close(void)
{
	wf_timeline_write();
	if (file.is_open)
		end_file();
}
