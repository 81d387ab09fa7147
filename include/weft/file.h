/*
 * Files. Descriptors are plain ints: weft_read() and weft_write() use the file's own position, and
 * weft_close() or weft_fd_forget() ends the use of one, whoever opened it.
 *
 * Every call here is for tasks only (-EPERM elsewhere) and can park. What the kernel has cached is
 * answered on the spot; a deadline in the past allows only that. A call fails as the system call of
 * the same name does, or with -ETIMEDOUT or -ECANCELED. A request that the kernel will not give up
 * outlasts its deadline and reports what it did, so those two errors mean that nothing happened
 * beyond what *written says. When a call returns, the kernel has let go of its arguments.
 *
 * A dir argument is a directory from which a relative path starts, or AT_FDCWD.
 */
#ifndef WEFT_FILE_H
#define WEFT_FILE_H

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <weft/base.h>

WEFT_BEGIN_DECLS

/**
 * Opens a file as open(2) does, always close-on-exec and never as a controlling terminal. O_DIRECT
 * works, with the device's rules on alignment. Without O_NONBLOCK, opening a FIFO parks until its
 * other end is open. Returns the descriptor or -errno.
 */
WEFT_API int weft_open(const char *path, int flags, mode_t mode, int64_t deadline);

/** As weft_open(), starting from dir. */
WEFT_API int weft_openat(int dir, const char *path, int flags, mode_t mode, int64_t deadline);

/**
 * As weft_openat(), for a path that is not trusted: fails with -EXDEV if it is absolute or leaves
 * dir, by ".." or by a symbolic link. Fails with -ENOSYS or -EPERM where openat2(2) is forbidden.
 */
WEFT_API int weft_open_beneath(int dir, const char *path, int flags, mode_t mode, int64_t deadline);

/**
 * Reads len bytes from offset on, leaving the file's position alone. Returns the count, which is
 * less than len only at the end of the file; -EINVAL for a negative offset; -ESPIPE if fd has no
 * positions; or -errno.
 */
WEFT_API ssize_t weft_pread(int fd, void *buf, size_t len, int64_t offset, int64_t deadline);

/** As weft_pread(), into count buffers in turn; count may exceed IOV_MAX. */
WEFT_API ssize_t weft_preadv(int fd, const struct iovec *iov, int count, int64_t offset,
			     int64_t deadline);

/**
 * Writes all len bytes from offset on, leaving the file's position alone. Returns 0 or -errno, such
 * as -ENOSPC on a full disk. Either way *written receives the number of bytes that were written.
 */
WEFT_API int weft_pwrite(int fd, const void *buf, size_t len, int64_t offset, size_t *written,
			 int64_t deadline);

/** As weft_pwrite(), from count buffers in turn; count may exceed IOV_MAX. */
WEFT_API int weft_pwritev(int fd, const struct iovec *iov, int count, int64_t offset,
			  size_t *written, int64_t deadline);

/** Parks until the file's data and attributes are on the device. Returns 0 or -errno. */
WEFT_API int weft_fsync(int fd, int64_t deadline);

/** As weft_fsync(), but skips the attributes that reading the data does not need. */
WEFT_API int weft_fdatasync(int fd, int64_t deadline);

/** Describes the file at path, following symbolic links. Returns 0 or -errno. */
WEFT_API int weft_stat(const char *path, struct stat *info, int64_t deadline);

/** As weft_stat(), for an open descriptor of any kind. Remembers nothing of it. */
WEFT_API int weft_fstat(int fd, struct stat *info, int64_t deadline);

/** As weft_stat(), starting from dir, with the flags of fstatat(2), such as AT_SYMLINK_NOFOLLOW. */
WEFT_API int weft_statat(int dir, const char *path, struct stat *info, int flags, int64_t deadline);

/** Renames a file, replacing in one step whatever has the new name. Returns 0 or -errno. */
WEFT_API int weft_rename(const char *from, const char *to, int64_t deadline);

/** As weft_rename(), with the directories and flags of renameat2(2), such as RENAME_NOREPLACE. */
WEFT_API int weft_renameat(int from_dir, const char *from, int to_dir, const char *to,
			   unsigned flags, int64_t deadline);

/** Removes a name. Returns 0 or -errno. */
WEFT_API int weft_unlink(const char *path, int64_t deadline);

/** As weft_unlink(), starting from dir. With the flag AT_REMOVEDIR, removes an empty directory. */
WEFT_API int weft_unlinkat(int dir, const char *path, int flags, int64_t deadline);

/** Makes a directory. Returns 0 or -errno. */
WEFT_API int weft_mkdir(const char *path, mode_t mode, int64_t deadline);

/** As weft_mkdir(), starting from dir. */
WEFT_API int weft_mkdirat(int dir, const char *path, mode_t mode, int64_t deadline);

WEFT_END_DECLS

#endif
