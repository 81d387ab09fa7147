#include "tests/numa/scratch.h"

#include "tests/support/support.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char scratch[] = "/tmp/weft-test-XXXXXX";

void write_file(const char *path, const char *format, ...)
{
	char folder[PATH_MAX];
	va_list arguments;

	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
		mkdir(folder, 0755);
	}

	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

	CHECK(fd >= 0);
	va_start(arguments, format);
	if (vdprintf(fd, format, arguments) < 0)
		check_failed(__FILE__, __LINE__, path, errno, 0);
	va_end(arguments);
	close(fd);
}

void enter_scratch(void)
{
	CHECK(mkdtemp(scratch) && !chdir(scratch));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

void leave_scratch(void)
{
	CHECK(!nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS));
}
