/* From the text of an address to socket addresses. */
#pragma once

#include <netdb.h>
#include <weft/net.h>

enum {
	/* The longest name in the DNS, with a final dot and a terminator. */
	HOST_MAX = 256,
	SERVICE_MAX = 32,
	/* How many of a name's addresses a listen or a dial considers. */
	CANDIDATES_MAX = 16,
};

/* What the resolver is asked. Unused bytes are zero, so that two can be compared. */
struct query {
	char host[HOST_MAX]; /* empty for this machine */
	char service[SERVICE_MAX];
	int type;       /* SOCK_STREAM or SOCK_DGRAM */
	int is_passive; /* for listening: an empty host means every interface */
};

/*
 * Fills in the query's host and service. Returns the number of results stored, if the text needs no
 * resolver; 0 if it does; or -errno, and then *problem says what is wrong with the text.
 */
int wf_address_parse(const char *text, struct query *query, weft_address *results, int capacity,
		     const char **problem);

/* As weft_resolve(), for a type of socket. */
int wf_resolve(const char *text, int type, bool is_passive, weft_address *results, int capacity,
	       int64_t deadline);

/* Copies a Unix socket's file name. False for any other address, an abstract one included. */
bool wf_address_path(const weft_address *address, char path[WEFT_ADDRESS_MAX]);

static inline const struct sockaddr *wf_sockaddr(const weft_address *address)
{
	return (const struct sockaddr *)&address->storage;
}
