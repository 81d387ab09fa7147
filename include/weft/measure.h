/*
 * Measuring an operation of your own under load: supply one function.
 *
 *	static int query(weft_operation *operation) { return run_query(operation->deadline); }
 *
 *	weft_measure_options options = {.size = sizeof options, .run = query, .workers = 64};
 *	weft_measurement *result = weft_measure(&options);
 */
#ifndef WEFT_MEASURE_H
#define WEFT_MEASURE_H

#include <weft/base.h>
#include <weft/histogram.h>

WEFT_BEGIN_DECLS

/** The limits on weft_measure_options. */
#define WEFT_MEASURE_MAX_WORKERS 4000000
#define WEFT_MEASURE_MAX_BATCH 65536
#define WEFT_MEASURE_MIN_RATE 0.001
#define WEFT_MEASURE_MAX_RATE 1e9

/** The most kinds of failure that a measurement tells apart. */
#define WEFT_MEASURE_MAX_ERRORS 64

/** What a worker passes to each of its calls. Every worker has its own. */
typedef struct weft_operation {
	void *arg;              /* weft_measure_options.arg */
	void *state;            /* yours, such as a connection; at first NULL */
	int64_t deadline;       /* for the calls that you make */
	uint64_t bytes_read;    /* add to these two, if you want them counted */
	uint64_t bytes_written; /* likewise */
	unsigned worker;        /* from 0 */
	unsigned batch;         /* operations left in this batch, with this one; else 1 */
} weft_operation;

/** One kind of failure: count operations returned this negative result. */
typedef struct weft_measure_error {
	uint64_t count;
	int result;
} weft_measure_error;

/** The figures of a run. All but warmup_operations leave out the warm-up. */
typedef struct weft_measurement {
	int64_t elapsed;     /* to the end of the duration, or of the last success if later */
	int64_t user_cpu;    /* of the whole process, in nanoseconds */
	int64_t system_cpu;  /* likewise */
	int64_t server_cpu;  /* of the process server_pid; -1 if there is none, or it ended */
	uint64_t succeeded;  /* operations that returned 0 or more */
	uint64_t failed;     /* operations that returned less */
	uint64_t unfinished; /* due, but not begun by the end or cut short by a cancel */
	uint64_t queued;     /* begun over 1 ms late because every worker was busy */
	uint64_t late;       /* begun over 1 ms late although a worker was waiting to */
	uint64_t warmup_operations; /* however they ended */
	uint64_t bytes_read;
	uint64_t bytes_written;
	bool interrupted; /* the caller was cancelled, so the run was cut short */
	unsigned error_kinds;
	weft_measure_error errors[WEFT_MEASURE_MAX_ERRORS]; /* any further kind is only in failed */
	/*
	 * Nanoseconds for each success. So that a stall cannot hide, it also holds the time that
	 * each unfinished operation, and each that returned -ETIMEDOUT, had waited.
	 */
	weft_histogram latency;
} weft_measurement;

/** Settings for a run. A zero field means the default. */
typedef struct weft_measure_options {
	size_t size; /* sizeof(weft_measure_options), which lets the struct grow */
	/* Performs one operation. A negative result is a failure, and names its kind. Required. */
	int (*run)(weft_operation *operation);
	/* Prepares a worker before the clock starts, 64 at a time. A failure ends the run. */
	int (*open)(weft_operation *operation);
	/* Runs, shielded, after the clock stops, in each worker whose open did not fail. */
	void (*close)(weft_operation *operation);
	/* Runs in the caller five times a second. In the warm-up, elapsed is negative. */
	void (*progress)(void *arg, const weft_measurement *so_far);
	void *arg;
	int64_t duration; /* after the warm-up, or WEFT_FOREVER; 10 s, or no end if limit is set */
	int64_t warmup;   /* time to run before anything counts; none */
	int64_t timeout;  /* sets the deadline of each batch; 2 s. An open has at least 5 s. */
	uint64_t limit;   /* most operations after the warm-up; no limit */
	/*
	 * Operations a second, over all workers: an open loop, in which latency counts from when an
	 * operation was due. By default the loop is closed: each begins when its worker's last
	 * ends.
	 */
	double rate;
	unsigned workers; /* tasks that call run; 1 */
	/*
	 * For pipelining: most operations that a worker begins together; 1. It calls run for each,
	 * so the first call sends operation->batch requests and every call takes one reply. An open
	 * loop batches only what is already due.
	 */
	unsigned batch;
	pid_t server_pid;  /* another process, whose CPU time to measure too; none */
	unsigned reserved; /* zero */
} weft_measure_options;

/**
 * Runs an operation under load. A worker is one task, which makes all of that worker's calls.
 * Operations in flight at the end are awaited and counted. If the caller is cancelled they are
 * cancelled too, and the figures so far are returned with interrupted set. Tasks only; parks.
 *
 * Returns figures for weft_measurement_free(), or NULL with errno set to EINVAL for a bad option,
 * EPERM outside a task, ENOMEM, ECANCELED if the clock never started, or the negated result of the
 * first open to fail.
 */
WEFT_API weft_measurement *weft_measure(const weft_measure_options *options);

/** Frees the figures. NULL is ignored. Any thread; never parks. */
WEFT_API void weft_measurement_free(weft_measurement *measurement);

WEFT_END_DECLS

#endif
