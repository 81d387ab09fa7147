/* The file workload. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weft/file.h>
#include <weft/io.h>

#include "workload.h"

/* Satisfies O_DIRECT on any device. */
#define ALIGNMENT 4096
#define FILL_SIZE ((size_t)1 << 20)
#define SECTOR 512

struct file {
	const struct settings *settings;
	int fd;
	size_t block_size;
	uint64_t blocks;
	uint64_t seed; /* differs between runs, so that one does not warm a cache for the next */
	_Atomic uint64_t next_block; /* with --sequential; it orders nothing */
};

struct client {
	uint64_t random;
	char *read_buffer, *write_buffer;
};

static char *new_buffer(size_t size)
{
	return aligned_alloc(ALIGNMENT, (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT);
}

static bool plan(void *job, const struct settings *settings, struct label *description)
{
	struct file *file = job;

	file->settings = settings;
	file->fd = -1;
	file->block_size = (size_t)settings->block_size;
	file->seed = (uint64_t)weft_now();
	if (settings->size && settings->size < settings->block_size)
		return complain("--size is less than one block");
	snprintf(description->text, sizeof description->text, "%s %.12s blocks, %d%% writes, %s",
		 settings->sequential ? "sequential" : "random",
		 show(QUANTITY_BYTES, (double)file->block_size).text, (int)settings->write_percent,
		 settings->direct ? "direct" : "cached");
	return check_memory((double)file->block_size * (double)settings->connections *
			    (settings->write_percent ? 2 : 1));
}

/* Real, random data: holes and zeroes are read without touching some devices. */
static int fill(struct file *file, int64_t size)
{
	char *buffer = malloc(FILL_SIZE);
	int error = buffer ? 0 : -ENOMEM;

	/* This finds a disk too small without filling it first. */
	if (!error && fallocate(file->fd, 0, 0, size) && (errno == ENOSPC || errno == EFBIG))
		error = -errno;
	for (int64_t at = 0; at < size && !error; at += (int64_t)FILL_SIZE) {
		size_t count = (size_t)(size - at) < FILL_SIZE ? (size_t)(size - at) : FILL_SIZE;

		random_fill(buffer, count, &file->seed);
		error = weft_pwrite(file->fd, buffer, count, at, NULL, WEFT_FOREVER);
	}
	free(buffer);
	return error ? error : weft_fsync(file->fd, WEFT_FOREVER);
}

static bool create(struct file *file)
{
	const char *path = file->settings->target;
	int64_t size = file->settings->size;

	if (!size)
		return complain("%s does not exist; give --size to create it", path);
	file->fd = weft_open(path, O_RDWR | O_CREAT | O_EXCL, 0666, WEFT_FOREVER);
	if (file->fd < 0)
		return complain("cannot create %s: %s", path, strerror(-file->fd));
	if (isatty(STDERR_FILENO))
		complain("writing %s to %s", show(QUANTITY_BYTES, (double)size).text, path);

	int error = fill(file, size);

	if (error)
		unlink(path);
	return !error || complain("cannot fill %s: %s", path, strerror(-error));
}

static bool open_existing(struct file *file, const struct stat *info)
{
	const struct settings *settings = file->settings;
	int flags = settings->write_percent ? O_RDWR : O_RDONLY;

	if (!S_ISREG(info->st_mode) && !S_ISBLK(info->st_mode))
		return complain("%s is not a regular file or a block device", settings->target);
	if (settings->write_percent && !settings->overwrite)
		return complain("%s exists, and --writes would destroy its contents; "
				"give --overwrite to allow that",
				settings->target);
	/* This refuses a device that is mounted. */
	if (settings->write_percent && S_ISBLK(info->st_mode))
		flags |= O_EXCL;
	file->fd = weft_open(settings->target, flags, 0, WEFT_FOREVER);
	return file->fd >= 0 ||
	       complain("cannot open %s: %s", settings->target, strerror(-file->fd));
}

static bool count_blocks(struct file *file)
{
	const struct settings *settings = file->settings;
	int64_t size = lseek(file->fd, 0, SEEK_END);
	int64_t needed = settings->size ? settings->size : settings->block_size;

	if (size < 0)
		return complain("cannot seek in %s: %s", settings->target, strerror(errno));
	if (size < needed)
		return complain("%s has %s bytes, fewer than the %s of --%s", settings->target,
				show(QUANTITY_COUNT, (double)size).text,
				show(QUANTITY_COUNT, (double)needed).text,
				settings->size ? "size" : "block-size");
	file->blocks = (uint64_t)(settings->size ? settings->size : size) / file->block_size;
	return true;
}

static bool bypass_cache(struct file *file)
{
	const char *path = file->settings->target;

	/* weft must learn of the new flag. */
	weft_fd_forget(file->fd);
	if (fcntl(file->fd, F_SETFL, O_DIRECT))
		return complain("the file system of %s does not allow --direct", path);

	char *buffer = new_buffer(file->block_size);
	ssize_t count =
		buffer ? weft_pread(file->fd, buffer, file->block_size, 0, WEFT_FOREVER) : -ENOMEM;

	free(buffer);
	if (count == -EINVAL)
		return complain("with --direct, --block-size must be a multiple of the device's "
				"sector size, which is usually 512 or 4096");
	return count >= 0 || complain("cannot read %s: %s", path, strerror((int)-count));
}

static bool prepare(void *job)
{
	struct file *file = job;
	const char *path = file->settings->target;
	struct stat info;
	int error = weft_stat(path, &info, WEFT_FOREVER);

	if (error && error != -ENOENT)
		return complain("cannot open %s: %s", path, strerror(-error));
	if (!(error ? create(file) : open_existing(file, &info)) || !count_blocks(file))
		return false;
	posix_fadvise(file->fd, 0, 0,
		      file->settings->sequential ? POSIX_FADV_SEQUENTIAL : POSIX_FADV_RANDOM);
	return !file->settings->direct || bypass_cache(file);
}

static void release(void *job)
{
	const struct file *file = job;

	if (file->fd >= 0)
		weft_close(file->fd);
}

static void close_client(weft_operation *operation)
{
	struct client *client = operation->state;

	free(client->read_buffer);
	free(client->write_buffer);
	free(client);
}

static int open_client(weft_operation *operation)
{
	const struct file *file = operation->arg;
	struct client *client = calloc(1, sizeof *client);
	bool writes = file->settings->write_percent;

	if (!client)
		return -ENOMEM;
	operation->state = client;
	client->random = random_next(&(uint64_t){file->seed + operation->worker});
	client->read_buffer = new_buffer(file->block_size);
	client->write_buffer = writes ? new_buffer(file->block_size) : NULL;
	if (!client->read_buffer || (writes && !client->write_buffer)) {
		close_client(operation);
		return -ENOMEM;
	}
	if (writes)
		random_fill(client->write_buffer, file->block_size, &client->random);
	return 0;
}

static int write_block(const struct file *file, weft_operation *operation, int64_t offset)
{
	struct client *client = operation->state;
	size_t written = 0;

	/* No two sectors are alike, in case the storage keeps one copy of equal ones. */
	for (size_t at = 0; at + sizeof(uint64_t) <= file->block_size; at += SECTOR)
		random_fill(client->write_buffer + at, sizeof(uint64_t), &client->random);

	int error = weft_pwrite(file->fd, client->write_buffer, file->block_size, offset, &written,
				operation->deadline);

	operation->bytes_written += written;
	return error;
}

static int run(weft_operation *operation)
{
	struct file *file = operation->arg;
	struct client *client = operation->state;
	const struct settings *settings = file->settings;
	uint64_t block = settings->sequential ? atomic_fetch_add_explicit(&file->next_block, 1,
									  memory_order_relaxed)
					      : random_next(&client->random);
	int64_t offset = (int64_t)(block % file->blocks * file->block_size);

	if (settings->write_percent &&
	    (int64_t)(random_next(&client->random) % 100) < settings->write_percent)
		return write_block(file, operation, offset);

	ssize_t count = weft_pread(file->fd, client->read_buffer, file->block_size, offset,
				   operation->deadline);

	if (count < 0)
		return (int)count;
	operation->bytes_read += (uint64_t)count;
	return (size_t)count == file->block_size ? 0 : FAILED_SHORT_READ;
}

const struct workload file_workload = {
	.name = "file",
	.operand = "a path",
	.job_size = sizeof(struct file),
	.plan = plan,
	.prepare = prepare,
	.release = release,
	.open = open_client,
	.run = run,
	.close = close_client,
};
