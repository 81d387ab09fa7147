/* Signals and child processes. */
#ifndef WEFT_PROCESS_H
#define WEFT_PROCESS_H

#include <signal.h>
#include <weft/base.h>

WEFT_BEGIN_DECLS

/** A subscription to some signals. */
typedef struct weft_signals weft_signals;

/**
 * Starts catching count signals, in place of whatever they did before. From now on none is missed,
 * though repeats of one that has yet to be collected merge. Every subscription to a signal gets it.
 * Write `weft_signals_new((int[]){SIGINT, SIGTERM}, 2)`.
 *
 * Tasks only; never parks. Returns NULL with errno set to EPERM, ENOMEM, EMFILE, or EINVAL if count
 * is 0 or a signal is unknown, cannot be caught, reports a fault (SIGSEGV, SIGBUS, SIGFPE, SIGILL)
 * or is the runtime's preemption signal.
 */
WEFT_API weft_signals *weft_signals_new(const int *signals, size_t count);

/**
 * Parks until one of the signals has arrived, and collects it, lowest number first. Of several
 * waiters one gets it. Tasks only. Returns its number, -ETIMEDOUT, -ECANCELED, or -EBADF if the
 * runtime in which the subscription was made has stopped.
 */
WEFT_API int weft_signals_wait(weft_signals *signals, int64_t deadline);

/**
 * Frees a subscription on which no task waits. A signal gets its former handling back when its last
 * subscription is freed, or when the runtime stops. NULL is ignored. Any thread; never parks.
 */
WEFT_API void weft_signals_free(weft_signals *signals);

/** A child process. */
typedef struct weft_process weft_process;

/** What one of a child's standard streams is joined to. */
typedef enum weft_stream_kind {
	WEFT_STREAM_INHERIT, /* the parent's stream of the same number */
	WEFT_STREAM_PIPE,    /* a new pipe; see weft_process_pipe() */
	WEFT_STREAM_NULL,    /* /dev/null */
	WEFT_STREAM_FD,      /* the parent's descriptor fd, which stays open */
	WEFT_STREAM_OUT,     /* for standard error alone: wherever the child's output goes */
} weft_stream_kind;

/** One of a child's standard streams. */
typedef struct weft_stream {
	weft_stream_kind kind;
	int fd; /* for WEFT_STREAM_FD */
} weft_stream;

/** Flag: the child leads a new process group, and kills reach the whole group. */
#define WEFT_PROCESS_GROUP 0x1u

/** Settings for a child. A zero field means the default. */
typedef struct weft_process_options {
	size_t size;            /* sizeof(weft_process_options), which lets the struct grow */
	const char *const *env; /* "NAME=value" strings, then NULL; the parent's */
	const char *dir;        /* the working directory; the parent's */
	weft_stream in, out, err;
	unsigned flags;
	unsigned reserved; /* zero */
} weft_process_options;

/** How a child ended. */
typedef struct weft_exit {
	int code;   /* its exit status, or as in a shell 128 plus the signal; 0 only for success */
	int signal; /* the signal that ended it, or 0 */
} weft_exit;

/**
 * Starts the program argv[0], which is looked for in the parent's $PATH unless it has a slash. argv
 * ends with NULL, and no shell reads it. options may be NULL. The child has no blocked signal,
 * SIGPIPE at its default, every CPU that the process may use, and none of weft's descriptors.
 *
 * Any thread; holds the thread until the program is loaded, but never parks. Returns NULL with
 * errno set to EINVAL for a bad option, EBADF for a bad stream, or the reason why the program could
 * not run, such as ENOENT or EACCES.
 */
WEFT_API weft_process *weft_process_start(const char *const *argv,
					  const weft_process_options *options);

/** Returns the child's process id, which is not reused before weft_process_free(). Any thread. */
WEFT_API pid_t weft_process_id(const weft_process *process);

/**
 * Hands over the parent's end of the pipe to the child's stream 0, 1 or 2. The caller closes it
 * with weft_close(). Any thread; never parks. Returns the descriptor, or -EBADF if that stream has
 * no pipe or it was handed over before.
 */
WEFT_API int weft_process_pipe(weft_process *process, int stream);

/**
 * Parks until the child has ended; a timeout or a cancel leaves it running. Can be called again,
 * and by several tasks. Tasks only. Returns 0 and fills *result; -ETIMEDOUT; -ECANCELED; or -ECHILD
 * if other code collected the child or SIGCHLD is ignored.
 */
WEFT_API int weft_process_wait(weft_process *process, weft_exit *result, int64_t deadline);

/**
 * Sends a signal to the child, or to its group if it leads one. It never reaches a stranger, and is
 * harmless once the child has ended. Any thread; never parks. Returns 0, -EINVAL or -EPERM.
 */
WEFT_API int weft_process_kill(weft_process *process, int signal);

/**
 * Sends SIGKILL to what still runs, awaits the child whatever happens, closes the pipes that were
 * not handed over and frees the handle. NULL is ignored. Any thread; may park.
 */
WEFT_API void weft_process_free(weft_process *process);

WEFT_END_DECLS

#endif
