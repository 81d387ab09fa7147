/* What the tests of files share. Each runs in a folder of its own. */
#pragma once

#include "tests/support/support.h"

#define BLOCK 4096
#define BLOCKS 64
#define BLOCK_WORDS (BLOCK / sizeof(uint32_t))
#define POISON 0xa5
#define EVER WEFT_FOREVER

void enter_folder(void);
void remove_folder(void);
int create(const char *path);
void evict(int fd);
/* Each word of this file holds its own index. */
int create_numbered(void);
void check_block(const uint32_t *words, size_t block);
/* Bypasses the page cache where the file system can. */
int open_direct(const char *path);
int open_numbered_direct(void);
weft_group *start_tasks(int count, weft_fn *fn, void *arg);
/* Returns the group's first error. */
int finish(weft_group *group);
