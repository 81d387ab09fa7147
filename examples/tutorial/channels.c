/* One task sends values and closes the channel; another receives until then. */
#include <stdio.h>
#include <weft.h>

static int produce(void *numbers)
{
	int error = 0;

	for (int n = 1; n <= 100 && !error; n++)
		error = weft_chan_send(numbers, &n, WEFT_FOREVER);
	weft_chan_close(numbers);
	return error;
}

static int run(void *numbers)
{
	int error = weft_go(produce, numbers), n, sum = 0;

	while (!error && !(error = weft_chan_recv(numbers, &n, WEFT_FOREVER)))
		sum += n;
	printf("the sum is %d\n", sum);
	return error == -EPIPE ? 0 : error;
}

int main(void)
{
	weft_chan *numbers = weft_chan_new(sizeof(int), 8);
	int error = numbers ? weft_run(NULL, run, numbers) : -errno;

	weft_chan_free(numbers); /* every task has ended by now */
	return error < 0;
}
