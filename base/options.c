#include "base/options.h"

#include <errno.h>
#include <string.h>

#include "base/compiler.h"

/* No settings struct will come near this; a larger size was never initialised. */
enum {
	LARGEST_SIZE = 4096
};

int wf_options_copy(void *ours, size_t our_size, const void *theirs, size_t first_size)
{
	memset(ours, 0, our_size);
	if (!theirs)
		return 0;

	size_t size = *(const size_t *)theirs;

	if (!size)
		size = first_size;
	if (size < first_size || size > LARGEST_SIZE)
		return -EINVAL;
	for (size_t i = our_size; i < size; i++)
		if (((const char *)theirs)[i])
			return -EINVAL;
	memcpy(ours, theirs, LESSER(size, our_size));
	return 0;
}
