/* Stops a task three ways: by a cancel, by its group's deadline and by a sibling's failure. */
#include <stdio.h>
#include <string.h>
#include <weft.h>

static int dawdle(void *arg)
{
	int error = weft_sleep(3600 * WEFT_SECOND);

	weft_shield_begin(); /* or the next wait would fail at once */
	if (!weft_sleep(WEFT_MILLISECOND))
		printf("%s: tidied up after \"%s\"\n", (char *)arg, strerror(-error));
	weft_shield_end();
	return error;
}

static int fail(void *unused)
{
	(void)unused;
	return -EIO;
}

static int by_cancel(void)
{
	weft_group *group = weft_group_new(0);
	int error = group ? weft_group_go(group, dawdle, (char *)"cancel") : -errno;

	weft_group_free(group); /* cancels and awaits whatever still runs */
	return error;
}

static int by_rule(weft_group_options options, char *name, weft_fn *sibling)
{
	options.size = sizeof options;

	weft_group *group = weft_group_new_with(&options);
	int error = group ? weft_group_go(group, dawdle, name) : -errno, first_error = 0;

	if (!error && sibling)
		error = weft_group_go(group, sibling, NULL);
	if (!error && !(error = weft_group_wait(group, &first_error, WEFT_FOREVER)))
		printf("%s: the group reports \"%s\"\n", name, strerror(-first_error));
	weft_group_free(group);
	return error;
}

static int run(void *unused)
{
	(void)unused;

	weft_group_options brief = {.deadline = weft_after(20 * WEFT_MILLISECOND)};
	weft_group_options strict = {.flags = WEFT_GROUP_FAIL_FAST};
	int error = by_cancel();

	if (!error)
		error = by_rule(brief, (char *)"deadline", NULL);
	return error ? error : by_rule(strict, (char *)"failure", fail);
}

int main(void)
{
	return weft_run(NULL, run, NULL) < 0;
}
