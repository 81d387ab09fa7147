/*
 * A bounded fan-out with a timeout: ask twelve backends, four at a time, and keep the answers that
 * come within 300 ms. The group's deadline reaches every call that its tasks make.
 */
#include <stdio.h>
#include <string.h>
#include <weft.h>

enum {
	BACKENDS = 12,
	AT_ONCE = 4,
	TIMEOUT_MS = 300,
};

struct query {
	int backend;
	int error;
};

/* A sleep stands in for weft_dial(), weft_write() and weft_read(). Every fifth backend hangs. */
static int ask(void *arg)
{
	struct query *query = arg;

	query->error = weft_sleep(query->backend % 5 ? 10 * WEFT_MILLISECOND : 60 * WEFT_SECOND);
	return query->error;
}

static int ask_all(void *arg)
{
	struct query *queries = arg;
	weft_group *group = weft_group_new_with(&(weft_group_options){
		.size = sizeof(weft_group_options),
		.deadline = weft_after(TIMEOUT_MS * WEFT_MILLISECOND),
		.limit = AT_ONCE,
	});
	int error = group ? 0 : -errno;

	for (int i = 0; i < BACKENDS && !error; i++) {
		queries[i].backend = i + 1;
		error = weft_group_go(group, ask, &queries[i]);
	}
	if (!error)
		error = weft_group_wait(group, NULL, WEFT_FOREVER);
	weft_group_free(group);
	return error;
}

int main(void)
{
	struct query queries[BACKENDS] = {{0}};
	int error = weft_run(NULL, ask_all, queries);

	if (error) {
		fprintf(stderr, "fanout: %s\n", strerror(-error));
		return 1;
	}
	for (int i = 0; i < BACKENDS; i++)
		printf("backend %2d: %s\n", queries[i].backend,
		       queries[i].error ? strerror(-queries[i].error) : "answered");
	return 0;
}
