#include "numa/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weft/base.h>

int wf_read_numbers(const char *path, uint64_t *numbers, int count)
{
	char text[64];
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	int found = 0;

	if (fd < 0)
		return 0;

	ssize_t length = TEMP_FAILURE_RETRY(read(fd, text, sizeof text - 1));

	close(fd);
	if (length <= 0)
		return 0;
	text[length] = '\0';
	for (char *at = text; found < count && at < text + length && *at >= '0' && *at <= '9'; at++)
		numbers[found++] = strtoull(at, &at, 10);
	return found;
}

static void visit_lines(int fd, bool (*visit)(char *line, void *arg), void *arg)
{
	char buffer[PATH_MAX];
	size_t held = 0;
	bool overlong = false;
	ssize_t got;

	while ((got = TEMP_FAILURE_RETRY(read(fd, buffer + held, sizeof buffer - held))) > 0) {
		char *line = buffer, *limit = buffer + held + got;

		for (char *end; (end = memchr(line, '\n', limit - line)); line = end + 1) {
			*end = '\0';
			if (!overlong && !visit(line, arg))
				return;
			overlong = false;
		}
		held = limit - line;
		if (held == sizeof buffer) {
			overlong = true;
			held = 0;
		}
		memmove(buffer, line, held);
	}
}

void wf_read_lines(const char *path, bool (*visit)(char *line, void *arg), void *arg)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return;
	visit_lines(fd, visit, arg);
	close(fd);
}
