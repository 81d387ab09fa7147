/*
 * Awaiting and killing a child.
 *
 * Only weft_process_free() collects the child. Until then it stays a zombie, which keeps its number
 * and its group's from being reused, so waits and kills need no lock and can come in any order.
 */
#include "syscall/process/process.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft/io.h>
#include <weft/thread.h>

#include "runtime/disk/disk.h"
#include "runtime/io/retry.h"

/* A shell reports death by a signal as this plus its number. */
#define SIGNAL_EXIT_BASE 128

pid_t weft_process_id(const weft_process *process)
{
	return process->pid;
}

int weft_process_pipe(weft_process *process, int stream)
{
	if (stream < 0 || stream >= STREAM_COUNT)
		return -EBADF;

	int fd = atomic_exchange_explicit(&process->pipes[stream], -1, memory_order_relaxed);

	return fd < 0 ? -EBADF : fd;
}

/* As waitid(2). Returns 0, -EAGAIN if the child still runs, or -ECHILD. */
static int look_at(const weft_process *process, int flags, siginfo_t *info)
{
	idtype_t type = process->pidfd < 0 ? P_PID : P_PIDFD;
	id_t id = process->pidfd < 0 ? process->pid : process->pidfd;

	info->si_pid = 0;
	while (waitid(type, id, info, WEXITED | flags))
		if (errno != EINTR)
			return -errno;
	return info->si_pid ? 0 : -EAGAIN;
}

int weft_process_wait(weft_process *process, weft_exit *result, int64_t deadline)
{
	/* A traced child's pidfd is ready before its tracer lets the parent see the end. */
	bool can_watch = process->pidfd >= 0;
	int error = wf_io_refusal();
	int64_t pause_ns = 0;
	siginfo_t info;

	if (error)
		return error;
	while ((error = look_at(process, WNOHANG | WNOWAIT, &info)) == -EAGAIN) {
		error = can_watch ? weft_wait_fd(process->pidfd, POLLIN, deadline)
				  : wf_retry_pause(&pause_ns, deadline);
		if (error == -ETIMEDOUT || error == -ECANCELED)
			break;
		can_watch = false;
	}
	if (error || !result)
		return error;
	if (info.si_code == CLD_EXITED)
		*result = (weft_exit){.code = info.si_status};
	else
		*result = (weft_exit){SIGNAL_EXIT_BASE + info.si_status, info.si_status};
	return 0;
}

int weft_process_kill(weft_process *process, int signal)
{
	siginfo_t info;
	long failed;

	if (signal < 0 || signal >= NSIG)
		return -EINVAL;
	/* Other code has collected it, so the number may be a stranger's. */
	if (look_at(process, WNOHANG | WNOWAIT, &info) == -ECHILD)
		return 0;
	if (process->leads_group)
		failed = kill(-process->pid, signal);
	else if (process->pidfd >= 0)
		failed = syscall(SYS_pidfd_send_signal, process->pidfd, signal, NULL, 0);
	else
		failed = kill(process->pid, signal);
	return failed && errno != ESRCH ? -errno : 0;
}

void wf_process_discard(weft_process *process)
{
	for (int stream = 0; stream < STREAM_COUNT; stream++) {
		int fd = weft_process_pipe(process, stream);

		if (fd >= 0)
			close(fd);
	}
	if (process->pidfd >= 0)
		close(process->pidfd);
	free(process);
}

void weft_process_free(weft_process *process)
{
	siginfo_t info;

	if (!process)
		return;
	weft_process_kill(process, SIGKILL);
	/* The child may have left the group that it led. */
	if (process->leads_group) {
		process->leads_group = false;
		weft_process_kill(process, SIGKILL);
	}
	/* A task waits here, and a plain thread in the call that collects the child. */
	weft_shield_begin();
	weft_process_wait(process, NULL, WEFT_FOREVER);
	weft_shield_end();
	look_at(process, 0, &info);
	wf_process_discard(process);
}
