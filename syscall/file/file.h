/* Regular files and block devices, for the calls that take any descriptor. */
#pragma once

#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

/*
 * A transfer at the file's own position, as by readv(2) or writev(2). It is short only at the end
 * of the file or before an error. The caller is a task outside the runtime, and keeps fd from being
 * closed and other tasks from transferring in the same direction. Both can park. They return the
 * count or -errno.
 */
ssize_t wf_file_read(int fd, const struct iovec *iov, int count, int64_t deadline);
ssize_t wf_file_write(int fd, const struct iovec *iov, int count, int64_t deadline);
