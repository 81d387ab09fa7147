/* Three tasks that sleep at the same time, and a fourth that awaits them. */
#include <stdio.h>
#include <weft.h>

static int square(void *arg)
{
	int *number = arg;
	int error = weft_sleep(50 * WEFT_MILLISECOND);

	if (!error)
		*number *= *number;
	return error;
}

static int run(void *arg)
{
	int *numbers = arg;
	weft_group *group = weft_group_new(0);
	int error = group ? 0 : -errno, first_error = 0;

	for (int i = 0; i < 3 && !error; i++)
		error = weft_group_go(group, square, &numbers[i]);
	if (!error)
		error = weft_group_wait(group, &first_error, WEFT_FOREVER);
	weft_group_free(group);
	return error ? error : first_error;
}

int main(void)
{
	int numbers[] = {2, 3, 4};

	if (weft_run(NULL, run, numbers) < 0)
		return 1;
	printf("%d %d %d\n", numbers[0], numbers[1], numbers[2]);
	return 0;
}
