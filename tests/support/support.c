#include "tests/support/support.h"

#include <dirent.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

void check_failed(const char *file, int line, const char *text, long long left, long long right)
{
	dprintf(STDERR_FILENO, "%s:%d: failed: %s (%lld, %lld)\n", file, line, text, left, right);
	abort();
}

static int call_body(void *body)
{
	(*(void (**)(void))body)();
	return 0;
}

void run_in_task(const weft_config *config, void (*body)(void))
{
	CHECK_EQ(weft_run(config, call_body, &body), 0);
}

static long long number_from(const char *variable, long long otherwise)
{
	const char *text = getenv(variable);

	return text ? strtoll(text, NULL, 0) : otherwise;
}

int slowdown(void)
{
	return (int)number_from("WEFT_TEST_SLOWDOWN", 1);
}

int64_t patiently(int64_t ns)
{
	return ns * slowdown();
}

int rounds(int count)
{
	return (count + slowdown() - 1) / slowdown();
}

void spin_for(int64_t ns)
{
	for (int64_t end = weft_after(ns); weft_now() < end;)
		;
}

uint64_t test_seed(void)
{
	return (uint64_t)number_from("WEFT_TEST_SEED", 1);
}

/* SplitMix64. */
uint64_t next_random(uint64_t *state)
{
	uint64_t mixed = *state += 0x9e3779b97f4a7c15;

	mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
	mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
	return mixed ^ mixed >> 31;
}

static int count_entries(const char *path, bool (*is_exempt)(int folder, const char *name))
{
	DIR *folder = opendir(path);
	int count = 0;

	CHECK(folder);
	for (const struct dirent *entry; (entry = readdir(folder));)
		count += entry->d_name[0] != '.' &&
			 !(is_exempt && is_exempt(dirfd(folder), entry->d_name));
	closedir(folder);
	return count;
}

int count_threads(void)
{
	return count_entries("/proc/self/task", NULL);
}

/* While the runtime runs, sysmon and the keeper open the kernel's files for a moment at a time. */
static bool is_fleeting(int folder, const char *name)
{
	char target[8] = "";

	if (strtol(name, NULL, 10) == folder ||
	    readlinkat(folder, name, target, sizeof target - 1) < 0)
		return true;
	return weft_procs() && (!strncmp(target, "/proc/", 6) || !strncmp(target, "/sys/", 5));
}

int count_descriptors(void)
{
	return count_entries("/proc/self/fd", is_fleeting);
}

long process_status(const char *field)
{
	FILE *file = fopen("/proc/self/status", "re");
	size_t length = strlen(field);
	char line[256];
	long value = -1;

	CHECK(file);
	while (fgets(line, sizeof line, file))
		if (!strncmp(line, field, length) && line[length] == ':')
			value = strtol(line + length + 1, NULL, 10);
	(void)fclose(file);
	CHECK(value >= 0);
	return value;
}

int run_in_child(void (*body)(void), char *output, size_t size)
{
	int log = memfd_create("stderr", MFD_CLOEXEC);
	pid_t child = fork();
	int status;

	CHECK(log >= 0 && child >= 0);
	if (!child) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){0});
		dup2(log, STDERR_FILENO);
		body();
		_exit(0);
	}
	CHECK_EQ(waitpid(child, &status, 0), child);

	ssize_t length = pread(log, output, size - 1, 0);

	CHECK(length >= 0);
	output[length] = '\0';
	close(log);
	return status;
}

void assert_aborts_with(void (*body)(void), const char *text)
{
	char output[4096];
	int status = run_in_child(body, output, sizeof output);

	cr_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT, "status %#x: %s", status,
		  output);
	cr_assert(strstr(output, text), "no \"%s\" in: %s", text, output);
}

bool refuse_syscall(int number, int third_argument, int error)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, third_argument, 0,
			 third_argument != ANY_ARGUMENT),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = {sizeof filter / sizeof *filter, filter};

	return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	       !syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program);
}
