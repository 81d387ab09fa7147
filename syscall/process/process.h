/* What starting a child hands to the calls that look after it. */
#pragma once

#include <stdatomic.h>
#include <weft/process.h>

#define STREAM_COUNT 3

struct weft_process {
	pid_t pid;
	int pidfd; /* -1 if the kernel gave none */
	bool leads_group;
	_Atomic int pipes[STREAM_COUNT]; /* the parent's ends; -1 for none */
};

/* Closes the pipes that were not handed over and frees the handle. */
void wf_process_discard(weft_process *process);
