/*
 * A log-linear histogram. A value's bucket is named by its seven leading bits and their position,
 * so no bucket is wider than 1/64 of its lowest value and its middle is within 1/128 of them all.
 *
 * There is one writer, so an update is a load and a store. They are atomic only so that readers on
 * other threads see whole words; the builtins are used because the struct is public, and C++ has no
 * _Atomic.
 */
#include <weft/histogram.h>

#include "base/compiler.h"

#define STEP_BITS 6
#define STEPS (1U << STEP_BITS)

_Static_assert(WEFT_HISTOGRAM_BUCKETS == (64 - STEP_BITS) * STEPS, "the buckets cover int64_t");

#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_RELAXED)
#define STORE(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELAXED)

static unsigned bucket_of(uint64_t value)
{
	unsigned shift = 63 - STEP_BITS - (unsigned)__builtin_clzll(value | STEPS);

	return shift * STEPS + (unsigned)(value >> shift);
}

static weft_histogram_bucket read_bucket(const weft_histogram *histogram, unsigned index)
{
	unsigned shift = index < STEPS ? 0 : index / STEPS - 1;
	uint64_t low = (uint64_t)(index - shift * STEPS) << shift;

	return (weft_histogram_bucket){
		.low = (int64_t)low,
		.high = (int64_t)(low + (UINT64_C(1) << shift) - 1),
		.count = LOAD(histogram->buckets[index]),
	};
}

static double load_sum(const weft_histogram *histogram)
{
	double sum;

	__atomic_load(&histogram->sum, &sum, __ATOMIC_RELAXED);
	return sum;
}

static void store_sum(weft_histogram *histogram, double sum)
{
	__atomic_store(&histogram->sum, &sum, __ATOMIC_RELAXED);
}

/* The minimum is kept inverted so that zeroed memory is an empty histogram. */
static void widen(weft_histogram *histogram, uint64_t inverted_min, uint64_t max)
{
	if (unlikely(inverted_min > LOAD(histogram->inverted_min)))
		STORE(histogram->inverted_min, inverted_min);
	if (unlikely(max > LOAD(histogram->max)))
		STORE(histogram->max, max);
}

HOT_INLINE void add(weft_histogram *histogram, int64_t value, uint64_t count)
{
	uint64_t clamped = (uint64_t)GREATER(value, 0);
	unsigned index = bucket_of(clamped);

	widen(histogram, ~clamped, clamped);
	store_sum(histogram, load_sum(histogram) + (double)clamped * (double)count);
	STORE(histogram->buckets[index], LOAD(histogram->buckets[index]) + count);
}

void weft_histogram_record(weft_histogram *histogram, int64_t value)
{
	add(histogram, value, 1);
}

void weft_histogram_record_many(weft_histogram *histogram, int64_t value, uint64_t count)
{
	if (count)
		add(histogram, value, count);
}

void weft_histogram_merge(weft_histogram *into, const weft_histogram *from)
{
	for (unsigned i = 0; i < WEFT_HISTOGRAM_BUCKETS; i++) {
		uint64_t count = LOAD(from->buckets[i]);

		if (count)
			STORE(into->buckets[i], LOAD(into->buckets[i]) + count);
	}
	widen(into, LOAD(from->inverted_min), LOAD(from->max));
	store_sum(into, load_sum(into) + load_sum(from));
}

void weft_histogram_reset(weft_histogram *histogram)
{
	for (unsigned i = 0; i < WEFT_HISTOGRAM_BUCKETS; i++)
		STORE(histogram->buckets[i], 0);
	STORE(histogram->inverted_min, 0);
	STORE(histogram->max, 0);
	store_sum(histogram, 0);
}

uint64_t weft_histogram_count(const weft_histogram *histogram)
{
	uint64_t count = 0;

	for (unsigned i = 0; i < WEFT_HISTOGRAM_BUCKETS; i++)
		count += LOAD(histogram->buckets[i]);
	return count;
}

int64_t weft_histogram_min(const weft_histogram *histogram)
{
	uint64_t inverted = LOAD(histogram->inverted_min);

	return inverted ? (int64_t)~inverted : 0;
}

int64_t weft_histogram_max(const weft_histogram *histogram)
{
	return (int64_t)LOAD(histogram->max);
}

double weft_histogram_mean(const weft_histogram *histogram)
{
	uint64_t count = weft_histogram_count(histogram);

	return count ? load_sum(histogram) / (double)count : 0;
}

int64_t weft_histogram_percentile(const weft_histogram *histogram, double percent)
{
	int64_t min = weft_histogram_min(histogram);
	int64_t max = weft_histogram_max(histogram);
	/* 99.9 has no exact double: without the nudge, 99.9% of 1,000 could come to over 999. */
	double rank = percent / 100 * (double)weft_histogram_count(histogram) * (1 - 1e-15);
	weft_histogram_bucket bucket;
	unsigned cursor = 0;
	uint64_t seen = 0;

	if (percent <= 0)
		return min;
	while (percent < 100 && weft_histogram_next(histogram, &cursor, &bucket)) {
		seen += bucket.count;
		if ((double)seen >= rank)
			return CLAMP(bucket.low + (bucket.high - bucket.low) / 2, min, max);
	}
	return max;
}

bool weft_histogram_next(const weft_histogram *histogram, unsigned *cursor,
			 weft_histogram_bucket *bucket)
{
	while (*cursor < WEFT_HISTOGRAM_BUCKETS) {
		*bucket = read_bucket(histogram, (*cursor)++);
		if (bucket->count)
			return true;
	}
	return false;
}
