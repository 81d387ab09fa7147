/* weft-info: what a weft program would find if it were started here. */
#include "info.h"

#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <weft.h>

static const char usage[] =
	"Usage: weft-info [--help | --version]\n"
	"\n"
	"Prints the NUMA topology, the placement of Ps, the poller and the system's limits, as a\n"
	"weft program would find them. Run it in the same container or unit as that program.\n"
	"WEFT_PROCS, WEFT_NETPOLL and WEFT_PIN apply as they do there.\n";

static void print_system(void)
{
	const char *why;
	weft_netpoll poller = weft_netpoll_in_use(&why);
	struct utsname system;

	uname(&system);
	printf("weft     %s\n", weft_version());
	printf("Kernel   %s %s %s\n", system.sysname, system.release, system.machine);
	printf("Poller   %s (%s)\n", poller == WEFT_NETPOLL_URING ? "io_uring" : "epoll", why);
}

static int print_report(void)
{
	/* The runtime explains its own failure. */
	int error = weft_start(NULL);

	if (!error) {
		print_system();
		error = print_machine();
		weft_stop();
		if (error)
			fprintf(stderr, "weft-info: %s\n", strerror(-error));
	}
	/* A limit may be the reason for a failure. */
	if (error != -EINVAL)
		print_limits();
	return error ? 1 : 0;
}

int main(int argc, char **argv)
{
	int status = 0;

	if (argc == 1) {
		status = print_report();
	} else if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h")) {
		fputs(usage, stdout);
	} else if (!strcmp(argv[1], "--version")) {
		printf("weft-info %s\n", weft_version());
	} else {
		fprintf(stderr, "weft-info: unknown argument '%s'\n%s", argv[1], usage);
		return 2;
	}
	if (fflush(stdout) || ferror(stdout)) {
		perror("weft-info: standard output");
		return 1;
	}
	return status;
}
