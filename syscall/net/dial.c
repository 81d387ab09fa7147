/*
 * Connecting. A name's addresses race as in RFC 8305, all in the calling task: it starts the next
 * whenever one fails or has had its head start, and watches all that are under way at once.
 */
#include <string.h>
#include <weft/io.h>

#include "base/clock.h"
#include "runtime/io/retry.h"
#include "runtime/io/watch.h"
#include "syscall/net/address.h"
#include "syscall/net/socket.h"

#define HEAD_START_NS (250 * WEFT_MILLISECOND)

struct race {
	const weft_address *addresses;
	int count;
	int started;
	int running;
	int first_error; /* of the earliest address that the machine could try */
	int first_error_rank;
	int64_t deadline;
	struct watch watches[CANDIDATES_MAX];
	int ranks[CANDIDATES_MAX]; /* each watch's place among the addresses */
};

/* Starts a connection. Returns its socket or -errno. */
static int start_connecting(const weft_address *address, int type, int64_t deadline)
{
	int fd = wf_socket_open(address, type, DEFAULT_KEEPALIVE_S);
	int64_t pause_ns = 0;
	int error = 0;

	if (fd < 0)
		return fd;
	while (!error && connect(fd, wf_sockaddr(address), address->length) &&
	       errno != EINPROGRESS) {
		/* A Unix listener's queue is full, and no event will say when it has room. */
		bool is_full = errno == EAGAIN && address->storage.ss_family == AF_UNIX;

		error = is_full ? wf_retry_pause(&pause_ns, deadline) : -errno;
	}
	return wf_socket_finish(fd, error);
}

/* Dialling a free local port can pick that very port as the source, and TCP allows it. */
static bool reached_itself(int fd, const weft_address *address)
{
	weft_address local, peer;

	return address->storage.ss_family != AF_UNIX && !weft_local_address(fd, &local) &&
	       weft_address_port(&local) == weft_address_port(address) &&
	       !weft_peer_address(fd, &peer) &&
	       !memcmp(&local.storage, &peer.storage, local.length);
}

static int outcome(int fd, int events, const weft_address *address)
{
	int error = 0;

	if (events & POLLERR &&
	    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}))
		error = errno;
	return !error && reached_itself(fd, address) ? -ECONNREFUSED : -error;
}

static void note_failure(struct race *race, int rank, int error)
{
	/* That this machine lacks IPv6 says less than that the host refused over IPv4. */
	if (error == -EAFNOSUPPORT || error == -EADDRNOTAVAIL || error == -ENETUNREACH)
		rank += CANDIDATES_MAX;
	if (!race->first_error || rank < race->first_error_rank) {
		race->first_error = error;
		race->first_error_rank = rank;
	}
}

static void start_next(struct race *race)
{
	while (race->started < race->count) {
		int rank = race->started++;
		int fd = start_connecting(&race->addresses[rank], SOCK_STREAM, race->deadline);

		if (fd >= 0) {
			race->ranks[race->running] = rank;
			race->watches[race->running++] =
				(struct watch){.fd = fd, .events = POLLOUT};
			return;
		}
		note_failure(race, rank, fd);
	}
}

/* Takes a connection that has come to an end out of the race. Returns its socket if it is good. */
static int settle(struct race *race, int index, int events)
{
	int fd = race->watches[index].fd, rank = race->ranks[index];

	race->running--;
	race->watches[index] = race->watches[race->running];
	race->ranks[index] = race->ranks[race->running];
	fd = wf_socket_finish(fd, outcome(fd, events, &race->addresses[rank]));
	if (fd < 0)
		note_failure(race, rank, fd);
	return fd;
}

static int run_race(struct race *race)
{
	for (start_next(race); race->running; start_next(race)) {
		int64_t until =
			race->started < race->count ? weft_after(HEAD_START_NS) : WEFT_FOREVER;
		int events;
		int result = wf_watch_any(race->watches, race->running, &events, "io connect",
					  LESSER(until, race->deadline));

		if (result >= 0) {
			result = settle(race, result, events);
			if (result >= 0)
				return result;
		} else if (result != -ETIMEDOUT || until >= race->deadline || wf_io_refusal()) {
			return result;
		}
	}
	return race->first_error;
}

static int dial_any(const weft_address *addresses, int count, int64_t deadline)
{
	struct race race = {.addresses = addresses, .count = count, .deadline = deadline};
	int result = run_race(&race);

	while (race.running)
		weft_close(race.watches[--race.running].fd);
	return result;
}

/* Makes the families alternate, keeping the order within each. */
static void interleave(weft_address *addresses, int count)
{
	for (int place = 1; place < count; place++) {
		int other = place;

		while (other < count &&
		       addresses[other].storage.ss_family == addresses[place - 1].storage.ss_family)
			other++;
		if (other == count)
			return;

		weft_address moved = addresses[other];

		memmove(&addresses[place + 1], &addresses[place], (other - place) * sizeof moved);
		addresses[place] = moved;
	}
}

int weft_dial(const char *address, int64_t deadline)
{
	weft_address addresses[CANDIDATES_MAX];
	int count = wf_resolve(address, SOCK_STREAM, false, addresses, CANDIDATES_MAX, deadline);

	if (count < 0)
		return count;
	interleave(addresses, count);
	return dial_any(addresses, count, deadline);
}

int weft_dial_address(const weft_address *address, int64_t deadline)
{
	int error = address ? wf_io_refusal() : -EINVAL;

	return error ? error : dial_any(address, 1, deadline);
}

static int open_connected(const weft_address *address, const void *deadline)
{
	int fd = start_connecting(address, SOCK_DGRAM, *(const int64_t *)deadline);
	sa_family_t unnamed = AF_UNIX;

	/* Without a name of its own, a Unix socket could get no reply. This has one picked. */
	if (fd >= 0 && address->storage.ss_family == AF_UNIX &&
	    bind(fd, (struct sockaddr *)&unnamed, sizeof unnamed))
		return wf_socket_finish(fd, -errno);
	return fd;
}

int weft_dial_datagram(const char *address, int64_t deadline)
{
	weft_address addresses[CANDIDATES_MAX];
	int count = wf_resolve(address, SOCK_DGRAM, false, addresses, CANDIDATES_MAX, deadline);

	/* Nothing tells which address is listening, so choose as a listener would. */
	return count < 0
		       ? count
		       : wf_socket_open_first(addresses, count, AF_INET, open_connected, &deadline);
}
