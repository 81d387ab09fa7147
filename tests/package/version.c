/* Prints the library's version, and fails unless it is the headers'. */
#include <stdio.h>
#include <weft.h>

#if WEFT_VERSION_NUMBER < WEFT_MAKE_VERSION(0, 1, 0)
#error "the preprocessor must be able to compare versions"
#endif

int main(void)
{
	puts(weft_version());
	return weft_version_number() != WEFT_VERSION_NUMBER;
}
