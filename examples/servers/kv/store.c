/*
 * A hash picks one of many shards, each with a lock and a balanced tree. So tasks rarely meet, and
 * keys that were chosen to collide cost only a deeper tree.
 */
#include "store.h"

#include <ctype.h>
#include <inttypes.h>
#include <search.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft.h>

enum {
	SHARDS = 4096,
	LONGEST_INTEGER = sizeof "-9223372036854775808"
};

static struct shard {
	_Alignas(64) weft_mutex lock;
	void *tree; /* of items, each of which starts with its key */
} shards[SHARDS];

bool parse_integer(struct bytes text, int64_t *number)
{
	size_t at = text.length > 1 && text.data[0] == '-';
	int sign = at ? -1 : 1;

	*number = 0;
	if (!text.length || (text.length > 1 && text.data[at] == '0'))
		return false;
	for (; at < text.length; at++)
		if (!isdigit((unsigned char)text.data[at]) ||
		    __builtin_mul_overflow(*number, 10, number) ||
		    __builtin_add_overflow(*number, sign * (text.data[at] - '0'), number))
			return false;
	return true;
}

static int compare_keys(const void *left, const void *right)
{
	const struct bytes *a = left, *b = right;

	if (a->length != b->length)
		return a->length < b->length ? -1 : 1;
	return memcmp(a->data, b->data, a->length);
}

static struct shard *lock_shard(struct bytes key)
{
	uint32_t hash = 2166136261; /* FNV-1a */

	for (size_t i = 0; i < key.length; i++)
		hash = (hash ^ (unsigned char)key.data[i]) * 16777619;

	struct shard *shard = &shards[(hash ^ hash >> 16) % SHARDS];

	weft_mutex_lock(&shard->lock);
	return shard;
}

static struct item *find(struct shard *shard, struct bytes key)
{
	struct item **slot = tfind(&key, &shard->tree, compare_keys);

	return slot ? *slot : NULL;
}

void store_release(struct item *item)
{
	if (item && atomic_fetch_sub(&item->references, 1) == 1)
		free(item);
}

static int put(struct shard *shard, struct bytes key, struct bytes value)
{
	struct item *item = malloc(sizeof *item + key.length + value.length);

	if (!item)
		return -ENOMEM;
	item->key = (struct bytes){memcpy(item->text, key.data, key.length), key.length};
	item->value = (struct bytes){memcpy(item->text + key.length, value.data, value.length),
				     value.length};
	atomic_init(&item->references, 1);

	struct item **slot = tsearch(item, &shard->tree, compare_keys);

	if (!slot) {
		free(item);
		return -ENOMEM;
	}
	if (*slot != item)
		store_release(*slot);
	*slot = item;
	return 0;
}

struct item *store_get(struct bytes key)
{
	struct shard *shard = lock_shard(key);
	struct item *item = find(shard, key);

	if (item)
		atomic_fetch_add(&item->references, 1);
	weft_mutex_unlock(&shard->lock);
	return item;
}

int store_set(struct bytes key, struct bytes value)
{
	struct shard *shard = lock_shard(key);
	int error = put(shard, key, value);

	weft_mutex_unlock(&shard->lock);
	return error;
}

static int increment(struct shard *shard, struct bytes key, int64_t *result)
{
	const struct item *item = find(shard, key);
	char digits[LONGEST_INTEGER];

	*result = 0;
	if (item && !parse_integer(item->value, result))
		return -EINVAL;
	if (*result == INT64_MAX)
		return -ERANGE;

	int length = snprintf(digits, sizeof digits, "%" PRId64, ++*result);

	return put(shard, key, (struct bytes){digits, (size_t)length});
}

int store_increment(struct bytes key, int64_t *result)
{
	struct shard *shard = lock_shard(key);
	int error = increment(shard, key, result);

	weft_mutex_unlock(&shard->lock);
	return error;
}

bool store_delete(struct bytes key)
{
	struct shard *shard = lock_shard(key);
	struct item *item = find(shard, key);
	bool found = item && tdelete(&key, &shard->tree, compare_keys);

	weft_mutex_unlock(&shard->lock);
	store_release(item);
	return found;
}
