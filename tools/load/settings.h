/* The command line. */
#pragma once

#include <weft/base.h>

#define MAX_HEADERS 1024

struct workload;

/* A number that was not given is 0, unless it has a default. */
struct settings {
	const struct workload *workload;
	const char *target;
	double rate;
	int64_t connections, threads, requests, pipeline, server_pid;
	int64_t duration, warmup, timeout;
	int64_t size, block_size, write_percent, status;
	const char *method, *body, *body_file, *expect, *ca_file, *connect_to;
	const char *headers[MAX_HEADERS];
	size_t header_count;
	bool json, churn, reset, bulk, insecure, sequential, direct, overwrite;
	bool help, version, latency;
};

/* Complains and returns false if the command line is wrong. */
bool parse_settings(struct settings *settings, int argc, char **argv);

void print_usage(void);
