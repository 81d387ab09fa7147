#include "launch.h"

#include <err.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/resource.h>

#include "tidy.h"

enum {
	EXIT_USAGE = 2,
	MOST_SETTINGS = 8
};

static const char common_help[] =
	"  --max-connections N  serve at most N at once; others wait (default: no limit)\n"
	"  --drain TIME         time to finish after SIGTERM or SIGINT (default: 20s)\n"
	"  --help               show this text\n"
	"\n"
	"ADDRESS is host:port, [v6]:port, :port or unix:path. Port 0 picks a free port.\n"
	"Numbers take units: 10k, 500ms, 2m.\n";

static weft_serve_options options = {.size = sizeof options, .flags = WEFT_SERVE_SIGNALS};

struct unit {
	const char *name;
	double scale;
};

/* Reads a number and one of the units, which end with a NULL name. Returns 0 for anything else. */
static double read_quantity(const char *text, const struct unit *units)
{
	char *rest, name[8] = "", surplus;
	double number = strtod(text, &rest);

	if (sscanf(rest, "%7s %c", name, &surplus) == 2)
		return 0;
	for (; units->name; units++)
		if (!strcasecmp(name, units->name))
			return number * units->scale;
	return 0;
}

int64_t read_seconds(const char *option, const char *text)
{
	static const struct unit units[] = {{"ms", 0.001}, {"", 1},     {"s", 1}, {"m", 60},
					    {"min", 60},   {"h", 3600}, {0}};
	double seconds = read_quantity(text, units);

	if (!(seconds >= 0.001 && seconds <= 240 * 3600))
		errx(EXIT_USAGE, "--%s takes a time from 1ms to 240h, such as 2.5s, not \"%s\"",
		     option, text);
	return (int64_t)(seconds * (double)WEFT_SECOND);
}

static unsigned read_count(const char *option, const char *text)
{
	static const struct unit units[] = {{"", 1}, {"k", 1e3}, {"m", 1e6}, {0}};
	/* The nudge keeps a product such as 4.35k from falling a hair short. */
	double count = read_quantity(text, units) + 1e-6;

	if (!(count >= 1 && count <= INT_MAX) || count - (unsigned)count > 1e-3)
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

	int error = serve_tidily(listener, &options, handler, arg);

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
	prepare_heap();
	return weft_run(NULL, fn, arg) ? EXIT_FAILURE : EXIT_SUCCESS;
}
