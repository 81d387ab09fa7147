#include "workload.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

struct label name_failure(int result)
{
	static const struct {
		int result;
		const char *name;
	} names[] = {
		{FAILED_CLOSED, "closed by the server"},
		{FAILED_WRONG_BYTES, "wrong bytes"},
		{FAILED_BAD_RESPONSE, "malformed response"},
		{FAILED_SHORT_READ, "short read"},
		{-ETIMEDOUT, "timeout"},
		{-EPROTO, "TLS failure"},
		{-EKEYREJECTED, "certificate not trusted"},
	};
	struct label label;

	if (result < FAILED_STATUS) {
		snprintf(label.text, sizeof label.text, "HTTP %d", FAILED_STATUS - result);
		return label;
	}
	snprintf(label.text, sizeof label.text, "%s", strerror(-result));
	label.text[0] = (char)tolower((unsigned char)label.text[0]);
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (names[i].result == result)
			snprintf(label.text, sizeof label.text, "%s", names[i].name);
	return label;
}

const char *advise(int result)
{
	switch (result) {
	case -EADDRNOTAVAIL:
		return "; local ports ran out: widen net.ipv4.ip_local_port_range, or with --churn "
		       "add --reset";
	case -EMFILE:
		return "; raise the limit on descriptors (ulimit -n)";
	case -EKEYREJECTED:
		return "; see --ca-file and --insecure";
	default:
		return "";
	}
}

bool check_memory(double bytes)
{
	double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);

	return bytes <= installed / 2 ||
	       complain("the buffers would take %s, which is over half of this machine's memory",
			show(QUANTITY_BYTES, bytes).text);
}

/* wyrand, which accepts any seed. */
uint64_t random_next(uint64_t *state)
{
	*state += 0xa0761d6478bd642f;

	__uint128_t product = (__uint128_t)*state * (*state ^ 0xe7037ed1a0b428db);

	return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

void random_fill(void *buffer, size_t size, uint64_t *state)
{
	for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
		uint64_t word = random_next(state);

		memcpy((char *)buffer + done, &word,
		       size - done < sizeof word ? size - done : sizeof word);
	}
}
