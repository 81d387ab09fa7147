/*
 * Sockets, addresses and name lookup.
 *
 * Sockets are plain descriptors: close-on-exec, non-blocking and, for TCP, with TCP_NODELAY. Close
 * them with weft_close(). An address is "host:port", "[v6]:port", "unix:path" or "unix:@abstract".
 * The host is a name or a number; the port is a number or a service name. An empty host or "*"
 * means every interface, over IPv4 and IPv6, when listening, and this machine when dialling.
 */
#ifndef WEFT_NET_H
#define WEFT_NET_H

#include <sys/socket.h>
#include <weft/base.h>

WEFT_BEGIN_DECLS

/** A socket address of any family. */
typedef struct weft_address {
	socklen_t length; /* bytes of storage in use */
	struct sockaddr_storage storage;
} weft_address;

/** Room for the text of any address, with its terminator. */
#define WEFT_ADDRESS_MAX 128

/** Flags for weft_listen_options. */
#define WEFT_LISTEN_REUSE_PORT 0x1u /* share the port with other sockets that ask to */
#define WEFT_LISTEN_V6_ONLY 0x2u    /* an IPv6 socket takes no IPv4 traffic */

/** Settings for a listener or a datagram socket. A zero field means the default. */
typedef struct weft_listen_options {
	size_t size;        /* sizeof(weft_listen_options), which lets the struct grow */
	int backlog;        /* connections that may await weft_accept(); the system's most */
	int receive_buffer; /* SO_RCVBUF, in bytes; tuned by the kernel */
	int send_buffer;    /* SO_SNDBUF, likewise */
	int keepalive_s;    /* idle seconds before TCP probes a peer, or -1 for never; 15 */
	unsigned mode;      /* permissions of a Unix socket's file; follows the umask */
	unsigned flags;
} weft_listen_options;

/**
 * Makes a stream socket that listens on address. Port 0 picks a free port, which
 * weft_local_address() tells. A Unix socket's file is replaced if nothing listens on it any more,
 * and is not removed on close. Tasks only; parks only to look up a name. Returns the descriptor, an
 * error of weft_resolve(), or -errno such as -EADDRINUSE.
 */
WEFT_API int weft_listen(const char *address);

/** As weft_listen(), with options, which may be NULL. Fails with -EINVAL for a bad one. */
WEFT_API int weft_listen_with(const char *address, const weft_listen_options *options,
			      int64_t deadline);

/**
 * Parks until a connection arrives, and returns its descriptor. Connections that broke while they
 * were queued are skipped. Tasks only. Fails with -EBADF, -ETIMEDOUT or -ECANCELED; or with
 * -EMFILE, -ENFILE, -ENOBUFS or -ENOMEM, which leave the connection queued: sleep a little and try
 * again.
 */
WEFT_API int weft_accept(int listener, int64_t deadline);

/**
 * Connects a stream socket. A name's addresses are tried in turn, alternating between IPv6 and
 * IPv4; each has a start of 250 ms on the next, and the first to connect wins. Tasks only; parks.
 * Returns the descriptor, an error of weft_resolve(), or the first address's error, such as
 * -ECONNREFUSED.
 */
WEFT_API int weft_dial(const char *address, int64_t deadline);

/** As weft_dial(), to one address that is already resolved. */
WEFT_API int weft_dial_address(const weft_address *address, int64_t deadline);

/**
 * Ends reading (SHUT_RD), writing (SHUT_WR) or both (SHUT_RDWR) on a socket. Works in a cancelled
 * task. Any thread; never parks. Returns 0 or -errno.
 */
WEFT_API int weft_shutdown(int fd, int how);

/**
 * Takes over a descriptor that the process inherited or other code made, such as a listener from a
 * service manager. It becomes close-on-exec, and a socket is set up like weft's own. Anything known
 * of an earlier descriptor with this number is dropped. Tasks only; never parks. Returns fd or
 * -errno.
 */
WEFT_API int weft_adopt(int fd);

/**
 * Makes two connected Unix sockets of a type: SOCK_STREAM, SOCK_DGRAM or SOCK_SEQPACKET. Tasks
 * only; never parks. Returns 0 or -errno.
 */
WEFT_API int weft_socketpair(int type, int fds[2]);

/** As weft_listen_with(), for datagrams: UDP, or Unix for a "unix:" address. */
WEFT_API int weft_listen_datagram(const char *address, const weft_listen_options *options,
				  int64_t deadline);

/**
 * Makes a datagram socket that is connected to address, so that weft_write() sends one datagram and
 * weft_read() receives one. Tasks only; parks only to look up a name. Fails as weft_dial() does.
 */
WEFT_API int weft_dial_datagram(const char *address, int64_t deadline);

/**
 * Parks until a datagram arrives, and stores its sender in *from. Tasks only. Returns the
 * datagram's whole length, of which only len bytes were stored if it is greater; or -errno.
 */
WEFT_API ssize_t weft_recv_from(int fd, void *buf, size_t len, weft_address *from,
				int64_t deadline);

/**
 * Sends one datagram to an address, or to the connected peer if that is NULL. Tasks only; parks
 * while there is no room. Returns 0 or -errno.
 */
WEFT_API int weft_send_to(int fd, const void *buf, size_t len, const weft_address *to,
			  int64_t deadline);

/** The most descriptors that one message can carry. */
#define WEFT_MAX_FDS 253

/**
 * Sends up to len bytes, at least one, and with them copies of count descriptors over a Unix
 * socket. Tasks only; parks while there is no room. Returns the number of bytes sent, which means
 * that every descriptor went too; or -errno, which means that none did.
 */
WEFT_API ssize_t weft_send_fds(int fd, const void *buf, size_t len, const int *fds, int count,
			       int64_t deadline);

/**
 * As weft_read() on a Unix socket, and also receives descriptors, close-on-exec. *count gives the
 * room in fds and receives the number stored. If more were sent than there is room for, in fds or
 * in the process, it fails with -EMSGSIZE or -EMFILE and leaves the message to be received again.
 */
WEFT_API ssize_t weft_recv_fds(int fd, void *buf, size_t len, int *fds, int *count,
			       int64_t deadline);

/** Stores the address that a socket is bound to. Any thread; never parks. Returns 0 or -errno. */
WEFT_API int weft_local_address(int fd, weft_address *address);

/** Stores the address of a socket's peer. Any thread; never parks. Returns 0 or -errno. */
WEFT_API int weft_peer_address(int fd, weft_address *address);

/**
 * Writes an address in the form that weft_dial() takes; WEFT_ADDRESS_MAX bytes are always enough.
 * An IPv4 peer of an IPv6 listener is shown as IPv4, and control characters in a Unix path as '?'.
 * Any thread; never parks. Returns text, or NULL with errno set to ENOSPC or EAFNOSUPPORT.
 */
WEFT_API char *weft_address_format(const weft_address *address, char *text, size_t size);

/** Returns an IP address's port, or -EAFNOSUPPORT. Any thread; never parks. */
WEFT_API int weft_address_port(const weft_address *address);

/**
 * Turns an address into at most capacity socket addresses, best first. Names go to the system's
 * resolver, on at most 16 threads at once; the deadline holds even if the resolver hangs. Tasks
 * only; parks only to look up a name. Returns the number stored, at least 1; -EINVAL if the address
 * is malformed or lacks its port; -ERANGE for a port past 65535; -ENAMETOOLONG; -ENXIO if there is
 * no such host or service; -EAGAIN if the resolver failed for now; -ETIMEDOUT or -ECANCELED.
 */
WEFT_API int weft_resolve(const char *address, weft_address *results, int capacity,
			  int64_t deadline);

/**
 * Describes the failure of a call that was given address, more exactly than strerror(3) can: for
 * example "the port is missing" or "no such host". Any thread; never parks. Returns a constant.
 */
WEFT_API const char *weft_address_error(const char *address, int error);

WEFT_END_DECLS

#endif
