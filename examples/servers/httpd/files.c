#include "files.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
	/* Up to this, one write of the head and the body beats a sendfile() after the head. */
	SMALL_BODY = 16 * 1024,
	/* Each write wakes the client, which costs more than encrypting a TLS record. */
	COPY_STEP = 64 * 1024
};

static const char index_name[] = "index.html";

static const char *type_of(const char *name)
{
	static const char *const types[][2] = {
		{".html", "text/html; charset=utf-8"},
		{".htm", "text/html; charset=utf-8"},
		{".txt", "text/plain; charset=utf-8"},
		{".md", "text/plain; charset=utf-8"},
		{".css", "text/css"},
		{".js", "text/javascript"},
		{".mjs", "text/javascript"},
		{".json", "application/json"},
		{".xml", "application/xml"},
		{".pdf", "application/pdf"},
		{".wasm", "application/wasm"},
		{".svg", "image/svg+xml"},
		{".png", "image/png"},
		{".jpg", "image/jpeg"},
		{".jpeg", "image/jpeg"},
		{".gif", "image/gif"},
		{".webp", "image/webp"},
		{".ico", "image/x-icon"},
		{".woff2", "font/woff2"},
	};
	const char *suffix = strrchr(name, '.');

	for (size_t i = 0; suffix && i < sizeof types / sizeof *types; i++)
		if (!strcasecmp(suffix, types[i][0]))
			return types[i][1];
	return "application/octet-stream";
}

/* Decodes path into a relative name, of at most size bytes. Returns 0 or a status. */
static int decode(const char *path, char *name, size_t size)
{
	size_t length = 0;

	for (; *path && *path != '?' && *path != '#'; path++) {
		char byte = *path;

		if (byte == '%') {
			if (!isxdigit((unsigned char)path[1]) || !isxdigit((unsigned char)path[2]))
				return 400;
			byte = (char)strtol((char[]){path[1], path[2], '\0'}, NULL, 16);
			path += 2;
		}
		if (!byte)
			return 400;
		if (length == size - 1)
			return 404;
		if (byte != '/' || length)
			name[length++] = byte;
	}
	name[length] = '\0';
	return 0;
}

/* Names that start with a dot, such as .git and .env, are not meant for the public. */
static bool is_hidden(const char *name)
{
	bool well_known = !strncmp(name, ".well-known/", strlen(".well-known/"));

	return (*name == '.' && !well_known) || strstr(name, "/.");
}

static int status_of(int error)
{
	switch (error) {
	case -ENOENT:
	case -ENOTDIR:
	case -ENAMETOOLONG:
	case -ELOOP:
	case -ENXIO:
	case -EXDEV:
		return 404;
	case -EACCES:
		return 403;
	case -EMFILE:
	case -ENFILE:
	case -ENOMEM:
	case -ETIMEDOUT:
		return 503;
	default:
		return 500;
	}
}

/* Relative links need a directory's URL to end in a slash. "./" keeps it on this site. */
static int redirect_to_directory(struct client *client, const char *path)
{
	size_t length = strcspn(path, "?#");
	const char *slash = memrchr(path, '/', length), *last = slash ? slash + 1 : path;
	char *field;

	if (asprintf(&field, "Location: ./%.*s/%s\r\n", (int)(path + length - last), last,
		     path + length) < 0)
		return -ENOMEM;

	int error = respond_status(client, 301, field);

	free(field);
	return error;
}

static int copy_body(struct client *client, int file, off_t size)
{
	char *piece = malloc(size < COPY_STEP ? (size_t)size + 1 : COPY_STEP);
	int error = piece ? 0 : -ENOMEM;

	for (off_t done = 0; !error && done < size; done += COPY_STEP) {
		size_t step = size - done < COPY_STEP ? (size_t)(size - done) : COPY_STEP;

		renew_deadline(client);
		if (weft_pread(file, piece, step, done, client->deadline) != (ssize_t)step)
			error = -EIO;
		else
			error = weft_writer_write(client->writer, piece, step, NULL,
						  client->deadline);
	}
	free(piece);
	return error;
}

/* A download may take any time, so long as it moves. */
static int send_body(struct client *client, int file, off_t size)
{
	int error = weft_writer_flush(client->writer, client->deadline);

	for (size_t done = 0, sent; !error && done < (size_t)size; done += sent) {
		error = weft_sendfile(weft_conn_fd(client->conn), file, (int64_t)done,
				      (size_t)size - done, &sent, client->deadline);
		if (error == -ETIMEDOUT && sent)
			error = 0;
		renew_deadline(client);
	}
	return error;
}

static int respond_open_file(struct client *client, const char *path, const char *name, int file)
{
	struct stat info;
	int error = weft_fstat(file, &info, client->deadline);

	if (error)
		return respond_status(client, status_of(error), "");
	if (S_ISDIR(info.st_mode) && path[strcspn(path, "?#") - 1] != '/')
		return redirect_to_directory(client, path);
	if (!S_ISREG(info.st_mode))
		return respond_status(client, 404, "");
	error = respond_head(client, 200, type_of(name), (uint64_t)info.st_size, "");
	if (error || client->request.head_only)
		return error;
	if (client->site->tls || info.st_size <= SMALL_BODY)
		return copy_body(client, file, info.st_size);
	return send_body(client, file, info.st_size);
}

int respond_file(struct client *client, const char *path)
{
	char name[PATH_MAX];
	int status = decode(path, name, sizeof name - sizeof index_name);

	if (status || is_hidden(name))
		return respond_status(client, status ? status : 404, "");

	size_t length = strlen(name);

	if (!length || name[length - 1] == '/')
		memcpy(name + length, index_name, sizeof index_name);

	/* The kernel keeps the path and its links under the root. A FIFO must not make us wait. */
	int file = weft_open_beneath(client->site->root, name, O_RDONLY | O_NONBLOCK, 0,
				     client->deadline);

	if (file < 0)
		return respond_status(client, status_of(file), "");

	int error = respond_open_file(client, path, name, file);

	weft_close(file);
	return error;
}
