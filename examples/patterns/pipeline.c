/*
 * A pipeline: numbers -> four workers that keep the primes -> a count.
 * Each stage closes the channel that it feeds, so the end of the input flows downstream.
 */
#include <stdio.h>
#include <string.h>
#include <weft.h>

enum {
	LIMIT = 100000,
	WORKERS = 4,
	BUFFERED = 64,
};

struct pipeline {
	weft_chan *numbers;
	weft_chan *primes;
};

static int generate(void *arg)
{
	const struct pipeline *pipeline = arg;
	int error = 0;

	for (int number = 2; number < LIMIT && !error; number++)
		error = weft_chan_send(pipeline->numbers, &number, WEFT_FOREVER);
	weft_chan_close(pipeline->numbers);
	return error;
}

static bool is_prime(int number)
{
	for (int factor = 2; factor * factor <= number; factor++)
		if (number % factor == 0)
			return false;
	return true;
}

static int keep_primes(void *arg)
{
	const struct pipeline *pipeline = arg;
	int number, error = 0;

	while (!error && !(error = weft_chan_recv(pipeline->numbers, &number, WEFT_FOREVER)))
		if (is_prime(number))
			error = weft_chan_send(pipeline->primes, &number, WEFT_FOREVER);
	return error == -EPIPE ? 0 : error;
}

/* Runs the stages that feed the primes channel, and closes it once they have all ended. */
static int produce(void *arg)
{
	struct pipeline *pipeline = arg;
	weft_group *stages = weft_group_new(WEFT_GROUP_FAIL_FAST);
	int first_error = 0;
	int error = stages ? weft_group_go(stages, generate, pipeline) : -ENOMEM;

	for (int i = 0; i < WORKERS && !error; i++)
		error = weft_group_go(stages, keep_primes, pipeline);
	if (!error)
		error = weft_group_wait(stages, &first_error, WEFT_FOREVER);
	weft_group_free(stages);
	weft_chan_close(pipeline->primes);
	return error ? error : first_error;
}

static int run(void *arg)
{
	struct pipeline *pipeline = arg;
	weft_group *producer = weft_group_new(0);
	int error = producer ? weft_group_go(producer, produce, pipeline) : -ENOMEM;
	int count = 0;

	if (!error) {
		while (weft_chan_recv(pipeline->primes, NULL, WEFT_FOREVER) == 0)
			count++;
		weft_group_wait(producer, &error, WEFT_FOREVER);
	}
	weft_group_free(producer);
	if (!error)
		printf("%d primes below %d\n", count, LIMIT);
	return error;
}

int main(void)
{
	struct pipeline pipeline = {
		.numbers = weft_chan_new(sizeof(int), BUFFERED),
		.primes = weft_chan_new(sizeof(int), BUFFERED),
	};
	int error = pipeline.numbers && pipeline.primes ? weft_run(NULL, run, &pipeline) : -ENOMEM;

	weft_chan_free(pipeline.numbers);
	weft_chan_free(pipeline.primes);
	if (error)
		fprintf(stderr, "pipeline: %s\n", strerror(-error));
	return error != 0;
}
