#include "launch.h"

#include <ctype.h>
#include <err.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/resource.h>

enum {
	EXIT_USAGE = 2,
	MOST_SETTINGS = 8
};

static const char common_help[] =
	"  --max-connections N  serve at most N at once; others wait (default: no limit)\n"
	"  --drain SECONDS      time to finish after SIGTERM or SIGINT (default: 20)\n"
	"  --help               show this text\n"
	"\n"
	"ADDRESS is host:port, [v6]:port, :port or unix:path. Port 0 picks a free port.\n";

static weft_serve_options options = {.size = sizeof options, .flags = WEFT_SERVE_SIGNALS};

static char *skip_spaces(char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

int64_t read_seconds(const char *option, const char *text)
{
	char *unit;
	double seconds = strtod(text, &unit);

	unit = skip_spaces(unit);
	if (!strncasecmp(unit, "ms", 2)) {
		seconds /= 1000;
		unit += 2;
	} else if (!strncasecmp(unit, "s", 1)) {
		unit++;
	}
	if (*skip_spaces(unit) || !(seconds >= 0.001 && seconds <= 1e6))
		errx(EXIT_USAGE, "--%s takes a time from 1ms to 1000000s, not \"%s\"", option,
		     text);
	return (int64_t)(seconds * (double)WEFT_SECOND);
}

static unsigned read_count(const char *option, const char *text)
{
	char *end;
	long long count = strtoll(text, &end, 10);

	if (*skip_spaces(end) || count < 1 || count > INT_MAX)
		errx(EXIT_USAGE, "--%s takes a whole number from 1 up, not \"%s\"", option, text);
	return (unsigned)count;
}

char **read_command_line(int argc, char **argv, const char *usage, int count,
			 const struct setting *extra)
{
	struct option known[MOST_SETTINGS + 4] = {
		{"help", no_argument, NULL, 'h'},
		{"max-connections", required_argument, NULL, 'c'},
		{"drain", required_argument, NULL, 'd'},
	};
	int settings = 0;

	for (; extra && extra[settings].name && settings < MOST_SETTINGS; settings++)
		known[3 + settings] =
			(struct option){extra[settings].name, required_argument, NULL, settings};

	for (int found; (found = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
		if (found == 'h')
			exit(printf("%s%s", usage, common_help) < 0);
		if (found == 'c')
			options.max_connections = read_count("max-connections", optarg);
		else if (found == 'd')
			options.drain_ns = read_seconds("drain", optarg);
		else if (extra && found < settings)
			*extra[found].value = optarg;
		else
			errx(EXIT_USAGE, "try --help");
	}
	if (argc - optind != count) {
		fprintf(stderr, "%s%s", usage, common_help);
		exit(EXIT_USAGE);
	}
	return argv + optind;
}

int serve_until_stopped(const char *address, weft_handler *handler, void *arg)
{
	int listener = weft_listen(address);
	char text[WEFT_ADDRESS_MAX];
	weft_address bound;

	if (listener < 0) {
		warnx("cannot listen on %s: %s", address, weft_address_error(address, listener));
		return EXIT_FAILURE;
	}
	if (!weft_local_address(listener, &bound) && weft_address_format(&bound, text, sizeof text))
		address = text;
	printf("listening on %s\n", address);
	fflush(stdout);

	int error = weft_serve(listener, &options, handler, arg);

	if (error == -ETIMEDOUT)
		warnx("stopped before every connection had finished");
	else if (error)
		warnx("cannot serve %s: %s", address, strerror(-error));
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

int launch(weft_fn *fn, void *arg)
{
	struct rlimit descriptors;

	/* The usual soft limit of 1,024 is there only for programs that use select(). */
	if (!getrlimit(RLIMIT_NOFILE, &descriptors)) {
		descriptors.rlim_cur = descriptors.rlim_max;
		setrlimit(RLIMIT_NOFILE, &descriptors);
	}
	return weft_run(NULL, fn, arg) ? EXIT_FAILURE : EXIT_SUCCESS;
}
