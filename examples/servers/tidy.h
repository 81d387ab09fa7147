/* Gives free heap memory back to the system after a burst of connections. */
#pragma once

#include <weft.h>

/* Call this before any thread starts. */
void prepare_heap(void);

/* As weft_serve(), and calls malloc_trim() soon after the number of connections has fallen far. */
int serve_tidily(int listener, const weft_serve_options *options, weft_handler *handler, void *arg);
