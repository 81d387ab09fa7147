/*
 * Starting a child. posix_spawn(3) copies no page tables and runs no fork handlers, so its cost
 * does not grow with the number of tasks, and it needs no lock that a preempted task could hold.
 */
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <weft/io.h>
#include <weft/thread.h>

#include "base/options.h"
#include "runtime/sched/pin.h"
#include "syscall/process/process.h"

#define FIRST_OPTIONS_SIZE SIZE_THROUGH(weft_process_options, reserved)

/* What is only needed until the child runs. Functions here return 0 or a positive errno. */
struct launch {
	posix_spawn_file_actions_t actions;
	int child_ends[STREAM_COUNT];
};

/*
 * The child sets its streams one after another, so none may come from a number that an earlier one
 * replaces.
 */
static int copy_above_streams(int fd)
{
	return fcntl(fd, F_DUPFD_CLOEXEC, STREAM_COUNT);
}

static int join_descriptor(struct launch *launch, int stream, int fd)
{
	launch->child_ends[stream] = copy_above_streams(fd);
	if (launch->child_ends[stream] < 0)
		return errno;
	return posix_spawn_file_actions_adddup2(&launch->actions, launch->child_ends[stream],
						stream);
}

static int join_pipe(struct launch *launch, int stream, weft_process *process)
{
	int ends[2], childs = stream != STDIN_FILENO;

	if (pipe2(ends, O_CLOEXEC))
		return errno;
	process->pipes[stream] = ends[!childs];
	/* The number may have been used before, and closed without weft's knowledge. */
	weft_fd_forget(ends[!childs]);

	int error = join_descriptor(launch, stream, ends[childs]);

	close(ends[childs]);
	return error;
}

static int join_stream(struct launch *launch, int stream, weft_stream to, weft_process *process)
{
	switch (to.kind) {
	case WEFT_STREAM_INHERIT:
		return 0;
	case WEFT_STREAM_PIPE:
		return join_pipe(launch, stream, process);
	case WEFT_STREAM_NULL:
		return posix_spawn_file_actions_addopen(&launch->actions, stream, "/dev/null",
							O_RDWR, 0);
	case WEFT_STREAM_FD:
		return join_descriptor(launch, stream, to.fd);
	case WEFT_STREAM_OUT:
		if (stream == STDERR_FILENO)
			return posix_spawn_file_actions_adddup2(&launch->actions, STDOUT_FILENO,
								stream);
	}
	return EINVAL;
}

static int plan(struct launch *launch, const weft_process_options *options, weft_process *process)
{
	const weft_stream streams[STREAM_COUNT] = {options->in, options->out, options->err};
	int error = 0;

	/* Checked first, or a new pipe could take the number of one that is closed. */
	for (int stream = 0; stream < STREAM_COUNT; stream++)
		if (streams[stream].kind == WEFT_STREAM_FD &&
		    fcntl(streams[stream].fd, F_GETFD) < 0)
			return EBADF;
	for (int stream = 0; !error && stream < STREAM_COUNT; stream++)
		error = join_stream(launch, stream, streams[stream], process);
	if (!error && options->dir)
		error = posix_spawn_file_actions_addchdir_np(&launch->actions, options->dir);
	return error;
}

static int spawn(const struct launch *launch, const char *const *argv, const char *const *env,
		 weft_process *process)
{
	posix_spawnattr_t attributes;
	sigset_t signals;
	int error = posix_spawnattr_init(&attributes);

	if (error)
		return error;
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attributes, &signals);
	/* Servers ignore SIGPIPE, and programs in a pipeline rely on it. */
	sigaddset(&signals, SIGPIPE);
	posix_spawnattr_setsigdefault(&attributes, &signals);
	posix_spawnattr_setflags(&attributes,
				 POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
					 (process->leads_group ? POSIX_SPAWN_SETPGROUP : 0));
	weft_syscall_enter();
	wf_affinity_widen();
	error = posix_spawnp(&process->pid, argv[0], &launch->actions, &attributes,
			     (char *const *)argv, env ? (char *const *)env : environ);
	wf_affinity_restore();
	weft_syscall_exit();
	posix_spawnattr_destroy(&attributes);
	return error;
}

static int launch_child(const char *const *argv, const weft_process_options *options,
			weft_process *process)
{
	struct launch launch = {.child_ends = {-1, -1, -1}};
	int error = posix_spawn_file_actions_init(&launch.actions);

	if (error)
		return error;
	error = plan(&launch, options, process);
	if (!error)
		error = spawn(&launch, argv, options->env, process);
	posix_spawn_file_actions_destroy(&launch.actions);
	for (int stream = 0; stream < STREAM_COUNT; stream++)
		if (launch.child_ends[stream] >= 0)
			close(launch.child_ends[stream]);
	return error;
}

weft_process *weft_process_start(const char *const *argv, const weft_process_options *options)
{
	weft_process_options ours;

	if (!argv || !argv[0] || wf_options_copy(&ours, sizeof ours, options, FIRST_OPTIONS_SIZE) ||
	    ours.flags & ~WEFT_PROCESS_GROUP || ours.reserved) {
		errno = EINVAL;
		return NULL;
	}

	weft_process *process = malloc(sizeof *process);

	if (!process)
		return NULL;
	*process = (weft_process){
		.pidfd = -1,
		.leads_group = ours.flags & WEFT_PROCESS_GROUP,
		.pipes = {-1, -1, -1},
	};

	int error = launch_child(argv, &ours, process);

	if (error) {
		wf_process_discard(process);
		errno = error;
		return NULL;
	}
	/* The child is running, so a refusal here is no failure: waits look from time to time. */
	process->pidfd = (int)syscall(SYS_pidfd_open, process->pid, 0);
	return process;
}
