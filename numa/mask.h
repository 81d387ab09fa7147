/* Sets of CPUs or nodes, laid out as the kernel takes them. */
#pragma once

#include <stdbool.h>

/* The most that Linux can be built for. */
#define MAX_CPUS 8192
#define MAX_NODES 1024

#define MASK_WORD_BITS (8 * sizeof(unsigned long))

struct cpu_mask {
	unsigned long bits[MAX_CPUS / MASK_WORD_BITS];
};

struct node_mask {
	unsigned long bits[MAX_NODES / MASK_WORD_BITS];
};

/* For a pointer to either kind of mask. */
#define MASK_HAS(mask, bit) mask_words_have((mask)->bits, bit)
#define MASK_ADD(mask, bit) mask_words_add((mask)->bits, bit)
#define MASK_COUNT(mask) mask_words_count((mask)->bits, sizeof *(mask) / sizeof(unsigned long))

static inline bool mask_words_have(const unsigned long *words, int bit)
{
	return words[bit / MASK_WORD_BITS] >> bit % MASK_WORD_BITS & 1;
}

static inline void mask_words_add(unsigned long *words, int bit)
{
	words[bit / MASK_WORD_BITS] |= 1UL << bit % MASK_WORD_BITS;
}

static inline int mask_words_count(const unsigned long *words, unsigned length)
{
	int count = 0;

	for (unsigned i = 0; i < length; i++)
		count += __builtin_popcountl(words[i]);
	return count;
}
