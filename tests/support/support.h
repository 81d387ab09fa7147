/* What every suite shares. */
#pragma once

#include <criterion/criterion.h>
#include <weft.h>

/*
 * An assertion for tasks and threads. Criterion's own unwind with longjmp and talk to the runner
 * from one thread, so they belong in the test's body alone.
 */
#define CHECK(condition) \
	((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition, 0, 0))
#define CHECK_OP(left, op, right)                                                                  \
	do {                                                                                       \
		long long left_ = (long long)(left), right_ = (long long)(right);                  \
		if (!(left_ op right_))                                                            \
			check_failed(__FILE__, __LINE__, #left " " #op " " #right, left_, right_); \
	} while (0)
#define CHECK_EQ(left, right) CHECK_OP(left, ==, right)

/* Defines a test whose body is the first task of a runtime; the rest are weft_config fields. */
#define TASK_TEST(suite, name, ...)                                                   \
	static void suite##_##name##_task(void);                                      \
	Test(suite, name)                                                             \
	{                                                                             \
		run_in_task(&(weft_config){.size = sizeof(weft_config), __VA_ARGS__}, \
			    suite##_##name##_task);                                   \
	}                                                                             \
	static void suite##_##name##_task(void)

_Noreturn void check_failed(const char *file, int line, const char *text, long long left,
			    long long right);
void run_in_task(const weft_config *config, void (*body)(void));

/* How many times slower than native this run is ($WEFT_TEST_SLOWDOWN): sanitizers, emulators. */
int slowdown(void);
/* An upper bound on time, widened for a slow run. */
int64_t patiently(int64_t ns);
/* A number of rounds, cut for a slow run. */
int rounds(int count);

/* Computes for ns of wall time, without a weft call that could give way. */
void spin_for(int64_t ns);

/* The seed for property tests ($WEFT_TEST_SEED), and the next number of a sequence. */
uint64_t test_seed(void);
uint64_t next_random(uint64_t *state);

int count_threads(void);
int count_descriptors(void);
/* A field of /proc/self/status, such as "VmRSS", in that file's unit. */
long process_status(const char *field);

/* Runs body in a child process and returns its wait status. output receives its standard error. */
int run_in_child(void (*body)(void), char *output, size_t size);
/* Asserts that body aborts with a message that contains text. */
void assert_aborts_with(void (*body)(void), const char *text);

/*
 * Makes a system call fail in every thread from now on: always, or unless it is ANY_ARGUMENT, when
 * its third argument has that value. False if there is no seccomp.
 */
#define ANY_ARGUMENT (-1)
bool refuse_syscall(int number, int third_argument, int error);
