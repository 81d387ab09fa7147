#include "runtime/life/handler.h"

#include <pthread.h>
#include <weft/base.h>

int wf_handler_install(struct handler *handler, int signal, void (*ours)(int, siginfo_t *, void *))
{
	struct sigaction action = {.sa_sigaction = ours,
				   .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};

	/* The old action is read first, so that it is there for a signal that comes at once. */
	if (sigaction(signal, NULL, &handler->theirs) || sigaction(signal, &action, NULL))
		return -errno;
	handler->signal = signal;
	handler->ours = ours;
	return 0;
}

void wf_handler_remove(struct handler *handler)
{
	struct sigaction present;

	if (handler->signal && !sigaction(handler->signal, NULL, &present) &&
	    present.sa_sigaction == handler->ours)
		sigaction(handler->signal, &handler->theirs, NULL);
	handler->signal = 0;
}

bool wf_handler_chain(struct handler *handler, int signal, siginfo_t *info, void *context)
{
	struct sigaction theirs = handler->theirs;

	if (theirs.sa_handler == SIG_DFL || theirs.sa_handler == SIG_IGN)
		return false;
	if (theirs.sa_flags & SA_RESETHAND)
		handler->theirs.sa_handler = SIG_DFL;
	pthread_sigmask(SIG_BLOCK, &theirs.sa_mask, NULL);
	if (theirs.sa_flags & SA_NODEFER && !sigismember(&theirs.sa_mask, signal)) {
		sigset_t only;

		sigemptyset(&only);
		sigaddset(&only, signal);
		pthread_sigmask(SIG_UNBLOCK, &only, NULL);
	}
	if (theirs.sa_flags & SA_SIGINFO)
		theirs.sa_sigaction(signal, info, context);
	else
		theirs.sa_handler(signal);
	return true;
}
