#include "tests/soak/activity.h"

enum {
	PIECE = 8192,
	/* A prime, so that a lost or repeated piece shows. */
	PERIOD = 251,
};

int run_together(weft_fn *const *fns, int count, void *arg)
{
	weft_group *group = weft_group_new(WEFT_GROUP_FAIL_FAST);
	int error = group ? 0 : -errno, first_error = 0;

	for (; !error && *fns; fns++)
		for (int i = 0; !error && i < count; i++)
			error = weft_group_go(group, *fns, arg);
	if (!error)
		error = weft_group_wait(group, &first_error, at_the_latest());
	weft_group_free(group);
	return error ? error : first_error;
}

int write_pattern(weft_byte_stream stream, size_t length)
{
	unsigned char piece[PIECE];
	int error = 0;

	for (size_t done = 0, count; !error && done < length; done += count) {
		count = length - done < PIECE ? length - done : PIECE;
		for (size_t i = 0; i < count; i++)
			piece[i] = (unsigned char)((done + i) % PERIOD);
		error = stream.write(stream.context, piece, count, NULL, at_the_latest());
	}
	return error;
}

int read_pattern(weft_byte_stream stream, size_t length)
{
	unsigned char piece[PIECE];

	for (size_t done = 0; done < length;) {
		ssize_t count = stream.read(stream.context, piece, PIECE, at_the_latest());

		if (count <= 0)
			return count ? (int)count : -ENODATA;
		CHECK_OP(done + count, <=, length);
		for (ssize_t i = 0; i < count; i++, done++)
			CHECK_EQ(piece[i], done % PERIOD);
	}
	return 0;
}
