#include <errno.h>

/* Defined before weft's header replaces the macro. */
static int *libc_errno_location(void)
{
	return &errno;
}

#include <weft/base.h>

/* The barrier and noinline keep link-time optimisation from finding the answer constant. */
__attribute__((noinline)) int *weft_errno_location(void)
{
	__asm__ volatile("" ::: "memory");
	return libc_errno_location();
}
