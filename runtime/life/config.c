#include "runtime/life/config.h"

#include <ctype.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/options.h"
#include "base/report.h"
#include "runtime/stack/stack.h"

enum {
	DEFAULT_STACK = 256 << 10,
	DEFAULT_SLICE_NS = 10000000,
	SHORTEST_SLICE_NS = 100000,
	DEFAULT_MAX_THREADS = 10000,
	DEFAULT_RING_ENTRIES = 64,
	MOST_RING_ENTRIES = 4096,
};

/* A variable's value, without the spaces around it. */
struct word {
	const char *text;
	int length;
};

static struct word word_in(const char *variable)
{
	const char *text = getenv(variable);
	size_t length;

	if (!text)
		return (struct word){"", 0};
	while (isspace((unsigned char)*text))
		text++;
	for (length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
		length--;
	return (struct word){text, (int)length};
}

static bool spells(struct word word, const char *name)
{
	return strlen(name) == (size_t)word.length && !strncasecmp(word.text, name, strlen(name));
}

static bool is_default(struct word word)
{
	return !word.length || spells(word, "auto");
}

static bool refuse(const char *variable, const char *expected)
{
	struct word word = word_in(variable);

	wf_report("%s is \"%.*s\", but must be %s", variable, LESSER(word.length, 100), word.text,
		  expected);
	return false;
}

static bool read_procs(int *procs)
{
	struct word word = word_in("WEFT_PROCS");
	char *end;

	if (*procs || is_default(word))
		return true;

	long count = strtol(word.text, &end, 10);

	if (end != word.text + word.length || count < 1 || count > WEFT_MAX_PROCS)
		return refuse("WEFT_PROCS", "a number from 1 to 4096, or auto");
	*procs = (int)count;
	return true;
}

static bool read_netpoll(weft_netpoll *netpoll)
{
	struct word word = word_in("WEFT_NETPOLL");

	if (*netpoll || is_default(word))
		return true;
	if (spells(word, "uring") || spells(word, "io_uring"))
		*netpoll = WEFT_NETPOLL_URING;
	else if (spells(word, "epoll"))
		*netpoll = WEFT_NETPOLL_EPOLL;
	return *netpoll || refuse("WEFT_NETPOLL", "uring, epoll or auto");
}

static bool read_pinning(weft_pinning *pinning)
{
	struct word word = word_in("WEFT_PIN");

	if (*pinning)
		return true;
	if (is_default(word) || spells(word, "node"))
		*pinning = WEFT_PIN_NODE;
	else if (spells(word, "cpu"))
		*pinning = WEFT_PIN_CPU;
	else if (spells(word, "none"))
		*pinning = WEFT_PIN_NONE;
	return *pinning || refuse("WEFT_PIN", "node, cpu, none or auto");
}

static bool can_preempt_with(int signal)
{
	static const int unfit[] = {SIGKILL, SIGSTOP, SIGSEGV, SIGBUS, SIGILL,
				    SIGFPE,  SIGTRAP, SIGABRT, SIGSYS, SIGPIPE};
	struct sigaction present;

	for (size_t i = 0; i < COUNT_OF(unfit); i++)
		if (signal == unfit[i])
			return false;
	return !sigaction(signal, NULL, &present);
}

/* Returns what is wrong, or NULL. */
static const char *fault_in(const weft_config *config)
{
	if (config->stack_size < SMALLEST_STACK || config->stack_size > LARGEST_STACK)
		return "stack_size must be from 16 KiB to 1 GiB";
	if (config->slice_ns < SHORTEST_SLICE_NS)
		return "slice_ns must be at least 100,000";
	if (config->procs < 0 || config->procs > WEFT_MAX_PROCS)
		return "procs must be from 1 to 4096";
	if (config->max_threads < 0)
		return "max_threads must not be negative";
	if (!can_preempt_with(config->preempt_signal))
		return "preempt_signal must be a signal that can be caught and reports no fault";
	if (config->ring_entries > MOST_RING_ENTRIES)
		return "ring_entries must be at most 4096";
	if ((unsigned)config->netpoll > WEFT_NETPOLL_EPOLL)
		return "netpoll must be a weft_netpoll";
	if ((unsigned)config->pinning > WEFT_PIN_NONE)
		return "pinning must be a weft_pinning";
	if (config->flags & ~(WEFT_NO_SYSMON | WEFT_NO_DEADLOCK_CHECK))
		return "flags has a bit that this version does not know";
	return config->reserved ? "reserved must be zero" : NULL;
}

#define OR_ELSE(field, otherwise) ((field) = (field) ? (field) : (otherwise))

int wf_config_load(weft_config *config, const weft_config *given)
{
	const char *fault = "size is too small, or the struct sets a field that this version lacks";

	if (!wf_options_copy(config, sizeof *config, given, SIZE_THROUGH(weft_config, reserved))) {
		OR_ELSE(config->stack_size, DEFAULT_STACK);
		OR_ELSE(config->slice_ns, DEFAULT_SLICE_NS);
		OR_ELSE(config->max_threads, DEFAULT_MAX_THREADS);
		OR_ELSE(config->preempt_signal, SIGURG);
		OR_ELSE(config->ring_entries, DEFAULT_RING_ENTRIES);
		/* As good as never, and far from overflow. */
		config->slice_ns = LESSER(config->slice_ns, WEFT_FOREVER / 8);
		fault = fault_in(config);
	}
	if (fault) {
		wf_report("weft_config.%s", fault);
		return -EINVAL;
	}
	return read_procs(&config->procs) && read_netpoll(&config->netpoll) &&
			       read_pinning(&config->pinning)
		       ? 0
		       : -EINVAL;
}
