#include "info.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define UNLIMITED LLONG_MAX
#define UNKNOWN (-1)
#define MIB (1024LL * 1024)
/* The default of fs.nr_open, past which not even root can raise the descriptor limit. */
#define USUAL_NR_OPEN 1048576

/* From Linux 6.13. */
#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#endif

struct limit {
	const char *name;
	long long value;
	long long ample; /* below this it is marked low */
	const char *unit;
	const char *effect;
	const char *remedy;
};

static long long read_number(const char *path)
{
	FILE *file = fopen(path, "re");
	long long value = UNKNOWN;
	char text[32];

	if (!file)
		return UNKNOWN;
	if (fgets(text, sizeof text, file))
		value = strcmp(text, "max\n") ? strtoll(text, NULL, 10) : UNLIMITED;
	fclose(file);
	return value;
}

static long long resource_limit(int resource, bool hard, long long unit)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit))
		return UNKNOWN;

	rlim_t value = hard ? limit.rlim_max : limit.rlim_cur;

	return value >= UNLIMITED ? UNLIMITED : (long long)value / unit;
}

/* Lowers limit to the pids.max of a group and its parents, under the usual mount point. */
static long long lower_to_groups(long long limit, const char *mount_point, char *group)
{
	for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
		char path[2 * PATH_MAX];

		*end = '\0';
		snprintf(path, sizeof path, "%s%s/pids.max", mount_point, group);

		long long value = read_number(path);

		if (value != UNKNOWN && value < limit)
			limit = value;
	}
	return limit;
}

static long long thread_limit(void)
{
	long long limit = resource_limit(RLIMIT_NPROC, false, 1);
	FILE *groups = fopen("/proc/self/cgroup", "re");
	char line[PATH_MAX];

	if (!groups)
		return limit;
	while (fgets(line, sizeof line, groups)) {
		char *version_1 = strstr(line, ":pids:");

		if (!strncmp(line, "0::", 3))
			limit = lower_to_groups(limit, "/sys/fs/cgroup", line + 3);
		else if (version_1)
			limit = lower_to_groups(limit, "/sys/fs/cgroup/pids", version_1 + 6);
	}
	fclose(groups);
	return limit;
}

static bool has_guard_regions(void)
{
	size_t size = (size_t)sysconf(_SC_PAGESIZE);
	void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		return false;

	bool has = !madvise(page, size, MADV_GUARD_INSTALL);

	munmap(page, size);
	return has;
}

static void print_limit(struct limit limit)
{
	printf("%-15s", limit.name);
	if (limit.value == UNKNOWN)
		printf("unknown");
	else if (limit.value == UNLIMITED)
		printf("unlimited");
	else
		printf("%lld%s%s", limit.value, limit.unit,
		       limit.value < limit.ample ? "  LOW" : "");
	printf("\n    %s\n", limit.effect);
	if (limit.value != UNLIMITED)
		printf("    To raise: %s\n", limit.remedy);
}

static void print_descriptors(void)
{
	long long soft = resource_limit(RLIMIT_NOFILE, false, 1);
	long long hard = resource_limit(RLIMIT_NOFILE, true, 1);
	char remedy[160];

	snprintf(remedy, sizeof remedy,
		 "ulimit -n %lld%s; LimitNOFILE=1048576; docker run --ulimit nofile=1048576",
		 soft < hard ? hard : USUAL_NR_OPEN, soft < hard ? "" : " (as root)");
	print_limit((struct limit){"Descriptors", soft, 16384, "", "Each connection takes one.",
				   soft < USUAL_NR_OPEN ? remedy
							: "sysctl fs.nr_open, then ulimit -n"});
}

void print_limits(void)
{
	putchar('\n');
	print_descriptors();
	print_limit((struct limit){
		"Mappings", read_number("/proc/sys/vm/max_map_count"), 65530, "",
		has_guard_regions()
			? "Each thread takes a few; stack guards take none on this kernel."
			: "Each thread takes a few; before Linux 6.13, so does each guarded stack.",
		"sysctl vm.max_map_count=1048576, on the host"});
	print_limit((struct limit){
		"Locked memory", resource_limit(RLIMIT_MEMLOCK, false, 1024), 8192, " KiB",
		"Some kernels charge each P's ring to it; past it weft uses epoll.",
		"ulimit -l 65536; LimitMEMLOCK=64M; docker run --ulimit memlock=67108864"});
	print_limit((struct limit){
		"Threads", thread_limit(), 10000, "",
		"Each preempted or blocked task holds one; past it work queues.",
		"ulimit -u unlimited; TasksMax=infinity; docker run --pids-limit -1"});
	print_limit((struct limit){"Address space", resource_limit(RLIMIT_AS, false, MIB), 65536,
				   " MiB", "Each task reserves 324 KiB by default.",
				   "ulimit -v unlimited; LimitAS=infinity"});
	print_limit((struct limit){"Accept queue", read_number("/proc/sys/net/core/somaxconn"),
				   4096, "",
				   "Connections past it, in a burst, wait a second or more.",
				   "sysctl net.core.somaxconn=65535"});
	if (read_number("/proc/sys/vm/overcommit_memory") == 2)
		puts("Overcommit     strict  LOW\n"
		     "    Each stack is charged in full, touched or not.\n"
		     "    To raise: sysctl vm.overcommit_memory=0, or set a smaller stack_size");
}
