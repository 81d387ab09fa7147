/* The least that a program can do. It stands alone so that it loads no other library. */
#include <weft.h>

static int mark(void *ran)
{
	*(bool *)ran = true;
	return 0;
}

int main(void)
{
	bool ran = false;

	return weft_run(NULL, mark, &ran) || !ran;
}
