/* Made-up kernel files. */
#pragma once

/* Writes a file, making the folders above it. */
__attribute__((format(printf, 2, 3))) void write_file(const char *path, const char *format, ...);

/* Fixtures that make an empty folder the working directory, and remove it. */
void enter_scratch(void);
void leave_scratch(void);
