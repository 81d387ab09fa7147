/* What echo, http and file each supply, and what they share. */
#pragma once

#include <weft/measure.h>

#include "settings.h"
#include "text.h"

struct workload {
	const char *name;
	const char *operand;
	bool uses_sockets;
	size_t job_size; /* of the zeroed memory that the functions below get as job, or as arg */
	/* Reads the settings without touching the target. Complains and returns false if bad. */
	bool (*plan)(void *job, const struct settings *settings, struct label *description);
	/* Makes the target ready. Complains and returns false if it cannot. */
	bool (*prepare)(void *job);
	/* Follows plan, whatever happened. */
	void (*release)(void *job);
	int (*open)(weft_operation *operation);
	int (*run)(weft_operation *operation);
	void (*close)(weft_operation *operation);
};

extern const struct workload echo_workload, http_workload, file_workload;

/* Results of a request, besides 0 and -errno. */
enum failure {
	FAILED_CLOSED = -5001,
	FAILED_WRONG_BYTES = -5002,
	FAILED_BAD_RESPONSE = -5003,
	FAILED_SHORT_READ = -5004,
	FAILED_STATUS = -10000, /* less the HTTP status */
};

struct label name_failure(int result);

/* What the user can do about a failure, starting with a semicolon; or "". */
const char *advise(int result);

/* Complains and returns false if buffers of this size in all would not fit the machine. */
bool check_memory(double bytes);

uint64_t random_next(uint64_t *state);
void random_fill(void *buffer, size_t size, uint64_t *state);
