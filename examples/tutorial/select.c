/* Waits on a channel and a ticker at once, until a deadline. */
#include <stdio.h>
#include <weft.h>

static int count_down(weft_chan *words, weft_ticker *ticker)
{
	const char *word;
	weft_case cases[] = {weft_case_recv(words, (void *)&word), weft_case_tick(ticker)};

	for (int ticks = 0;;) {
		int chosen = weft_select(cases, 2, weft_after(100 * WEFT_MILLISECOND));

		if (chosen < 0)
			return chosen;
		if (chosen == 0) {
			printf("received %s\n", word);
		} else if (++ticks == 3) {
			printf("ticked three times\n");
			cases[1].ticker = NULL; /* switches the case off */
			word = "liftoff";
			weft_chan_send(words, (const void *)&word, 0); /* a try; there is room */
		}
	}
}

static int run(void *unused)
{
	(void)unused;

	weft_chan *words = weft_chan_new(sizeof(const char *), 1);
	weft_ticker *ticker = weft_ticker_new(10 * WEFT_MILLISECOND);
	int error = words && ticker ? count_down(words, ticker) : -ENOMEM;

	weft_ticker_free(ticker);
	weft_chan_free(words);
	if (error != -ETIMEDOUT)
		return error;
	printf("nothing more for 100 ms\n");
	return 0;
}

int main(void)
{
	return weft_run(NULL, run, NULL) < 0;
}
