#include <weft/version.h>

const char *weft_version(void)
{
	return WEFT_VERSION;
}

int weft_version_number(void)
{
	return WEFT_VERSION_NUMBER;
}
