#include "runtime/debug/output.h"

#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>
#include <weft/base.h>

#include "base/compiler.h"

enum {
	LONGEST_PIECE = 1024,
};

int wf_flush(struct output *out)
{
	for (size_t done = 0; done < out->used && !out->error;) {
		ssize_t count = write(out->fd, out->bytes + done, out->used - done);

		if (count >= 0)
			done += (size_t)count;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){.fd = out->fd, .events = POLLOUT}, 1, -1);
		else if (errno != EINTR)
			out->error = -errno;
	}
	out->written += out->used;
	out->used = 0;
	return out->error;
}

static char *room(struct output *out)
{
	if (sizeof out->bytes - out->used < LONGEST_PIECE)
		wf_flush(out);
	return out->bytes + out->used;
}

void wf_put(struct output *out, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	int length = vsnprintf(room(out), LONGEST_PIECE, format, arguments);

	va_end(arguments);
	out->used += (size_t)CLAMP(length, 0, LONGEST_PIECE - 1);
}

/* Decodes one character, and returns its length, or 0 if the bytes are not UTF-8. */
static int decode(const unsigned char *text, uint32_t *code)
{
	static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
	int length = __builtin_clz(~((uint32_t)*text << 24));

	*code = *text & (0x7fU >> length);
	if (length < 2 || length > 4)
		return !length;
	for (int i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (text[i] & 0x3f);
	}

	bool is_surrogate = *code >= 0xd800 && *code <= 0xdfff;

	return *code < least[length] || *code > 0x10ffff || is_surrogate ? 0 : length;
}

void wf_put_escaped(struct output *out, const char *text)
{
	while (*text) {
		uint32_t code;
		int length = decode((const unsigned char *)text, &code);

		if (!length)
			wf_put(out, "\\ufffd");
		else if (code == '"' || code == '\\')
			wf_put(out, "\\%c", *text);
		else if (code < ' ' || (code >= 0x7f && code < 0xa0))
			wf_put(out, "\\u%04" PRIx32, code);
		else
			for (int i = 0; i < length; i++) {
				*room(out) = text[i];
				out->used++;
			}
		text += GREATER(length, 1);
	}
}

void wf_put_duration(struct output *out, int64_t ns)
{
	static const struct {
		int64_t ns;
		const char *name;
	} units[] = {{3600 * WEFT_SECOND, "h"},
		     {60 * WEFT_SECOND, "min"},
		     {WEFT_SECOND, "s"},
		     {WEFT_MILLISECOND, "ms"},
		     {WEFT_MICROSECOND, "us"}};

	for (size_t i = 0; i < COUNT_OF(units); i++) {
		int64_t tenths = ns / (units[i].ns / 10);

		if (tenths >= 10) {
			wf_put(out, "%" PRId64 ".%d %s", tenths / 10, (int)(tenths % 10),
			       units[i].name);
			return;
		}
	}
	wf_put(out, "%" PRId64 " ns", GREATER(ns, 0));
}
