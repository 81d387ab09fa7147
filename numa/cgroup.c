/*
 * /proc/self/cgroup gives the group's path within its hierarchy, and mountinfo says which part of
 * that hierarchy is mounted where; a container usually sees only its own subtree. Nothing is
 * cached, because a process can be moved to another group while it runs.
 */
#include "numa/cgroup.h"

#include "base/compiler.h"
#include "numa/text.h"
#include "numa/topology.h"

#include <string.h>
#include <weft/base.h>

#define V1_QUOTA "/cpu.cfs_quota_us"
#define V1_PERIOD "/cpu.cfs_period_us"
#define V2_LIMIT "/cpu.max"

struct search {
	int version; /* of the hierarchy that has the cpu controller; 0 if none is known */
	char group[PATH_MAX];
	double tightest;
};

static bool lists_cpu(char *commas)
{
	for (const char *item; (item = strsep(&commas, ","));)
		if (!strcmp(item, "cpu"))
			return true;
	return false;
}

/* "ID:CONTROLLERS:PATH". A controller that version 1 has is absent from version 2. */
static bool note_group(char *line, void *arg)
{
	struct search *search = arg;
	const char *id = strsep(&line, ":");
	char *controllers = strsep(&line, ":");

	if (!line)
		return true;
	if (!strcmp(id, "0"))
		search->version = 2;
	else if (lists_cpu(controllers))
		search->version = 1;
	else
		return true;
	memcpy(search->group, line, strlen(line) + 1);
	return search->version != 1;
}

/* Undoes mountinfo's octal escapes, such as \040 for a space. */
static char *unescape(char *text)
{
	char *out = text;

	for (const char *in = text; *in; in++) {
		if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
			*out++ = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
			in += 3;
		} else {
			*out++ = *in;
		}
	}
	*out = '\0';
	return text;
}

/* Returns the rest of path, which is empty or starts with a slash, or NULL if it is not below. */
static const char *path_below(const char *path, const char *root)
{
	size_t length = strcmp(root, "/") ? strlen(root) : 0;

	if (strncmp(path, root, length))
		return NULL;
	path += length;
	/* A group outside the process's cgroup namespace is shown as "/../group". */
	if ((*path && *path != '/') || !strcmp(path, "/..") || !strncmp(path, "/../", 4))
		return NULL;
	return strcmp(path, "/") ? path : "";
}

static int read_in(char *folder, size_t length, const char *file, uint64_t *numbers, int count)
{
	memcpy(folder + length, file, strlen(file) + 1);
	return wf_read_numbers(folder, numbers, count);
}

/* The quota that is set on the first length bytes of folder, or 0. Overwrites what follows them. */
static double quota_of(char *folder, size_t length, int version)
{
	uint64_t us[2] = {0};

	if (version == 2)
		read_in(folder, length, V2_LIMIT, us, 2);
	else if (read_in(folder, length, V1_QUOTA, &us[0], 1))
		read_in(folder, length, V1_PERIOD, &us[1], 1);
	return us[1] ? (double)us[0] / (double)us[1] : 0;
}

static void climb(struct search *search, const char *mount_point, const char *below)
{
	char folder[PATH_MAX];
	size_t top = strlen(mount_point), length = top + strlen(below);

	if (length + sizeof V1_PERIOD > sizeof folder)
		return;
	stpcpy(stpcpy(folder, mount_point), below);
	for (;;) {
		double quota = quota_of(folder, length, search->version);

		if (quota > 0 && (search->tightest == 0 || quota < search->tightest))
			search->tightest = quota;
		if (length == top)
			return;
		while (folder[--length] != '/')
			;
	}
}

/* "ID PARENT DEVICE ROOT MOUNT_POINT OPTIONS [TAG...] - TYPE SOURCE SUPER_OPTIONS". */
static bool search_mount(char *line, void *arg)
{
	struct search *search = arg;
	const char *separator = search->version == 2 ? " - cgroup2 " : " - cgroup ";
	char *fields[5];

	if (!strstr(line, separator) ||
	    (search->version == 1 && !lists_cpu(strrchr(line, ' ') + 1)))
		return true;
	for (size_t i = 0; i < COUNT_OF(fields); i++)
		if (!(fields[i] = strsep(&line, " ")))
			return true;

	const char *root = unescape(fields[3]), *below = path_below(search->group, root);

	if (!below)
		return true;
	climb(search, unescape(fields[4]), below);
	/* A later mount may show more parents, unless this one showed them all. */
	return strcmp(root, "/");
}

double wf_cgroup_quota_from(const char *cgroup_file, const char *mountinfo_file)
{
	struct search search = {0};

	wf_read_lines(cgroup_file, note_group, &search);
	if (search.version)
		wf_read_lines(mountinfo_file, search_mount, &search);
	return search.tightest;
}

double wf_cgroup_quota(void)
{
	int saved = errno;
	double quota = wf_cgroup_quota_from("/proc/self/cgroup", "/proc/self/mountinfo");

	errno = saved;
	return quota;
}

int wf_cpu_quota(void)
{
	double quota = wf_cgroup_quota();
	int whole = (int)LESSER(quota, MAX_CPUS);

	return whole + (whole < quota);
}
