/*
 * Runs Criterion tests without libcriterion: -Dtest_runner=fork.
 *
 * Criterion starts each test by executing the program again. Under qemu-user that fails unless
 * root has registered the emulator with the kernel, and under any emulator it costs more than most
 * tests. This runner only forks. It takes Criterion's --filter, --jobs, --list and --verbose, and
 * prints the same summary line. It leaves out the tests that match $WEFT_TEST_SKIP.
 */
#include "tests/runner/worker.h"

#include <err.h>
#include <fnmatch.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MAX_JOBS 64
/* For a test that sets none, so that a hang is reported by name. */
#define DEFAULT_TIMEOUT_S 60

/* The linker marks the ends of the sections that Test and TestSuite fill. */
extern struct criterion_test *const tests_begin[] __asm__("__start_cr_tst");
extern struct criterion_test *const tests_end[] __asm__("__stop_cr_tst");
extern struct criterion_suite *const suites_begin[] __asm__("__start_cr_sts");
extern struct criterion_suite *const suites_end[] __asm__("__stop_cr_sts");

/* Makes sure that the section exists. */
TestSuite(fork_runner);

struct job {
	pid_t pid; /* 0 when the slot is free */
	const struct criterion_test *test;
	double started_s;
	double limit_s;
	struct outcome outcome;
};

static struct {
	const char *filter;
	long jobs;
	bool list;
	bool verbose;
} options = {.filter = "*"};

static struct job *jobs;
static int running, passed, failed, skipped;

static double now_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static const struct criterion_suite *suite_of(const struct criterion_test *test)
{
	for (struct criterion_suite *const *suite = suites_begin; suite < suites_end; suite++)
		if (*suite && !strcmp((*suite)->name, test->category))
			return *suite;
	return NULL;
}

static double timeout_s(const struct criterion_test *test, const struct criterion_suite *suite)
{
	if (test->data->timeout > 0)
		return test->data->timeout;
	return suite && suite->data->timeout > 0 ? suite->data->timeout : DEFAULT_TIMEOUT_S;
}

static void start(const struct criterion_test *test, const struct criterion_suite *suite)
{
	struct job *job = jobs;

	while (job->pid)
		job++;
	*job = (struct job){.test = test, .started_s = now_s(), .limit_s = timeout_s(test, suite)};

	pid_t pid = fork();

	if (pid < 0)
		err(1, "fork");
	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		run_worker(test, suite, &job->outcome);
	}
	job->pid = pid;
	running++;
}

static bool ended_as_expected(const struct job *job, int status)
{
	const struct criterion_test_extra_data *wanted = job->test->data;

	if (job->outcome.failed)
		return false;
	if (WIFSIGNALED(status))
		return WTERMSIG(status) == wanted->signal;
	return !wanted->signal && WEXITSTATUS(status) == wanted->exit_code;
}

static void finish(struct job *job, int status)
{
	const char *name = job->test->data->identifier_;
	double took_s = now_s() - job->started_s;

	if (job->outcome.skipped && !job->outcome.failed) {
		skipped++;
	} else if (ended_as_expected(job, status)) {
		passed++;
		if (options.verbose)
			fprintf(stderr, "[PASS] %s (%.2f s)\n", name, took_s);
	} else {
		failed++;
		fprintf(stderr, "[FAIL] %s (%.2f s): %s\n", name, took_s,
			took_s > job->limit_s ? "timed out"
			: WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
					      : "wrong result");
	}
	job->pid = 0;
	running--;
}

static void wait_until_running(long at_most)
{
	while (running > at_most) {
		usleep(1000);
		for (struct job *job = jobs; job < jobs + options.jobs; job++) {
			int status;

			if (!job->pid)
				continue;
			if (waitpid(job->pid, &status, WNOHANG) > 0)
				finish(job, status);
			else if (now_s() - job->started_s > job->limit_s)
				kill(job->pid, SIGKILL);
		}
	}
}

static void parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{"filter", required_argument, NULL, 'F'},
		{"jobs", required_argument, NULL, 'j'},
		{"list", no_argument, NULL, 'l'},
		{"verbose", optional_argument, NULL, 'v'},
		{0},
	};
	long cpus = sysconf(_SC_NPROCESSORS_ONLN);

	options.jobs = cpus < MAX_JOBS ? cpus : MAX_JOBS;
	for (int option; (option = getopt_long(argc, argv, "j:l", known, NULL)) != -1;) {
		if (option == 'F')
			options.filter = optarg;
		else if (option == 'j')
			options.jobs = strtol(optarg, NULL, 10);
		else if (option == 'l')
			options.list = true;
		else if (option == 'v')
			options.verbose = true;
		else
			errx(2, "options are --filter PATTERN, --jobs N, --list and --verbose");
	}
	if (options.jobs < 1 || options.jobs > MAX_JOBS)
		errx(2, "--jobs must be from 1 to %d", MAX_JOBS);
}

/* $WEFT_TEST_SKIP is a pattern like the filter. Unlike an option, other programs ignore it. */
static bool is_chosen(const char *name)
{
	const char *skip = getenv("WEFT_TEST_SKIP");

	return !fnmatch(options.filter, name, FNM_EXTMATCH) &&
	       (!skip || fnmatch(skip, name, FNM_EXTMATCH));
}

int main(int argc, char **argv)
{
	parse_options(argc, argv);
	jobs = mmap(NULL, MAX_JOBS * sizeof *jobs, PROT_READ | PROT_WRITE,
		    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (jobs == MAP_FAILED)
		err(1, "mmap");

	for (struct criterion_test *const *test = tests_begin; test < tests_end; test++) {
		if (!*test)
			continue;

		const struct criterion_suite *suite = suite_of(*test);
		const char *name = (*test)->data->identifier_;

		if (!is_chosen(name) || (*test)->data->disabled ||
		    (suite && suite->data->disabled)) {
			skipped++;
		} else if (options.list) {
			puts(name);
		} else {
			start(*test, suite);
			wait_until_running(options.jobs - 1);
		}
	}
	wait_until_running(0);
	if (!options.list)
		fprintf(stderr, "Tested: %d | Passing: %d | Failing: %d | Skipped: %d\n",
			passed + failed, passed, failed, skipped);
	return failed != 0;
}
