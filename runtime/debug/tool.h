/* For the files that call into a sanitizer. */
#pragma once

/* For code that runs while the tool's idea of the stack is not the true one. */
#if __has_attribute(disable_sanitizer_instrumentation)
#define UNCHECKED __attribute__((disable_sanitizer_instrumentation, no_sanitize("address")))
#else
#define UNCHECKED __attribute__((no_sanitize("address", "thread")))
#endif

/* The tools' calls, under names that are ours to declare. They are NULL without the tool. */
#define TOOL_CALL(symbol) __asm__(#symbol) __attribute__((weak, visibility("default")))
