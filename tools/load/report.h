/* What a run found, for people and as JSON. */
#pragma once

#include "workload.h"

#define MAX_NOTES 8
#define NOTE_SIZE 256

struct cpu_use {
	double cores; /* CPU time over elapsed time */
	double ns_per_request;
};

struct report {
	const struct settings *settings;
	const weft_measurement *figures;
	struct label description;
	int threads;
	/* The rest is worked out by conclude(). */
	double seconds;
	struct cpu_use own, server;
	uint64_t other_errors; /* of kinds that had no room */
	bool tool_limited;
	size_t note_count;
	char notes[MAX_NOTES][NOTE_SIZE];
};

struct percentile {
	const char *name;
	double percent;
};

/* Ends with a NULL name. */
extern const struct percentile percentiles[];

void conclude(struct report *report);
double per_second(const struct report *report, uint64_t count);

void print_text(const struct report *report);
void print_json(const struct report *report);

/* Keeps one line up to date on standard error, which must be a terminal. */
void print_progress(void *unused, const weft_measurement *so_far);
void erase_progress(void);
