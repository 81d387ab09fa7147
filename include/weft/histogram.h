/* Histograms: percentiles within 1%, in a fixed space. */
#ifndef WEFT_HISTOGRAM_H
#define WEFT_HISTOGRAM_H

#include <weft/base.h>

WEFT_BEGIN_DECLS

/** The number of buckets: one for each value below 128, then 64 for each power of two. */
#define WEFT_HISTOGRAM_BUCKETS 3712

/**
 * Counts of values from 0 to INT64_MAX, in 29 KiB. All zeroes is an empty histogram, and there is
 * nothing to free. The fields are private.
 *
 * One thread at a time may change a histogram, while any number read it. Such a reader may see part
 * of a change; for figures that agree with each other, merge into an empty histogram and read that.
 * No call allocates, takes a lock or needs a runtime.
 */
typedef struct weft_histogram {
	uint64_t inverted_min;
	uint64_t max;
	double sum;
	uint64_t buckets[WEFT_HISTOGRAM_BUCKETS];
} weft_histogram;

/** One bucket: count values lay from low to high, both included. */
typedef struct weft_histogram_bucket {
	int64_t low;
	int64_t high;
	uint64_t count;
} weft_histogram_bucket;

/** Adds a value; a negative one counts as 0. Any thread; never parks. */
WEFT_API void weft_histogram_record(weft_histogram *histogram, int64_t value);

/** As weft_histogram_record(), count times. */
WEFT_API void weft_histogram_record_many(weft_histogram *histogram, int64_t value, uint64_t count);

/** Adds every value of from to into, losing no precision. Any thread; never parks. */
WEFT_API void weft_histogram_merge(weft_histogram *into, const weft_histogram *from);

/** Empties the histogram. Any thread; never parks. */
WEFT_API void weft_histogram_reset(weft_histogram *histogram);

/** Returns the number of values. Any thread; never parks. */
WEFT_API uint64_t weft_histogram_count(const weft_histogram *histogram);

/** Returns the least value exactly, or 0 if there is none. Any thread; never parks. */
WEFT_API int64_t weft_histogram_min(const weft_histogram *histogram);

/** Returns the greatest value exactly, or 0 if there is none. Any thread; never parks. */
WEFT_API int64_t weft_histogram_max(const weft_histogram *histogram);

/** Returns the mean of the values as given, or 0 if there is none. Any thread; never parks. */
WEFT_API double weft_histogram_mean(const weft_histogram *histogram);

/**
 * Returns, within 0.8%, the least value that percent of the values (such as 99.9) do not exceed,
 * or 0 if there is none. 0 and below give the minimum, 100 and above the maximum. Any thread; never
 * parks.
 */
WEFT_API int64_t weft_histogram_percentile(const weft_histogram *histogram, double percent);

/**
 * Fills *bucket with the next bucket that is not empty, in rising order. Set *cursor to 0 before
 * the first call. Returns false after the last. Any thread; never parks.
 */
WEFT_API bool weft_histogram_next(const weft_histogram *histogram, unsigned *cursor,
				  weft_histogram_bucket *bucket);

WEFT_END_DECLS

#endif
