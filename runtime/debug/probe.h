/* What runtime/debug keeps in each M and each P. */
#pragma once

#include <stdbool.h>
#include <weft/histogram.h>

#include "runtime/debug/frame.h"

enum {
	/* Of a task's name, with the NUL, in a trace or a notice. */
	SHORT_NAME_SIZE = 32,
};

/* A time that a task spends off every P. */
struct absence {
	_Atomic int64_t since; /* 0 before its first run */
	_Atomic(const char *) why;
};

/* Picks which of the tasks that a thread readies are timed. */
struct sampler {
	int32_t countdown;
	uint32_t log_period;
	int64_t sampled_at;
};

enum pose_kind {
	POSE_RUNNING,
	POSE_BLOCKED, /* only the frame's pc and sp are known */
};

/* Where a snapshot found a thread. */
struct pose {
	_Atomic bool busy; /* guards the next four */
	_Atomic uint32_t sitting;
	enum pose_kind kind;
	const struct task *task;
	struct frame frame;
	/* Whoever takes the snapshot. */
	uint32_t asked_in;
	uint32_t blocked_in; /* the sitting, if the last look found it asleep */
	int64_t asked_at_cpu_ns;
};

/* One stay of a task on a P, and what led up to it. */
struct run {
	uint64_t task; /* its id, or 0 for no run */
	weft_fn *fn;
	int64_t left_at;
	const char *left_for;
	int64_t ready_at;  /* 0 unless it was readied */
	int64_t queued_at; /* 0 unless it kept its thread meanwhile */
	int64_t began_at;
	int64_t ended_at;
	const char *ended_for;
	char name[SHORT_NAME_SIZE];
};

/* Written by whoever owns the P. */
struct probe {
	struct run run; /* these three only while tracing */
	struct stack *stack;
	struct machine *machine;
	weft_histogram delays;
	weft_histogram batches;
};
