/* A map from keys to values, both of any bytes, that any number of tasks may use at once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct bytes {
	const char *data;
	size_t length;
};

/* A key and its value. It never changes, so it can be sent to a slow client with no lock held. */
struct item {
	struct bytes key, value;
	_Atomic unsigned references;
	char text[];
};

/* Reads a decimal integer in its one plain form, as Redis does. */
bool parse_integer(struct bytes text, int64_t *number);

/* Returns the key's item, to be released, or NULL. */
struct item *store_get(struct bytes key);
void store_release(struct item *item);

/* Returns 0 or -ENOMEM. */
int store_set(struct bytes key, struct bytes value);

/* Adds 1 to a value, a missing one being 0. Returns 0, -EINVAL, -ERANGE or -ENOMEM. */
int store_increment(struct bytes key, int64_t *result);

/* Returns whether the key was there. */
bool store_delete(struct bytes key);
