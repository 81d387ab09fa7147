/* What the serve call needs of a reader, beyond its public calls. */
#pragma once

#include <weft/buffer.h>

/* Flushes the tied writer, if there is one. Returns 0 or -errno. */
int wf_reader_flush_tied(weft_reader *reader, int64_t deadline);
