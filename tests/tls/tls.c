#include <malloc.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <string.h>
#include <weft/tls.h>

#include "tests/support/support.h"
#include "tests/tls/certificates.h"

#define SOON weft_after(patiently(20 * WEFT_SECOND))

static struct identity authority, site;
static weft_tls_context *server_context, *client_context;

static weft_tls_context *new_server(const struct identity *identity, weft_tls_options options)
{
	options.certificate = identity->certificate_file;
	options.key = identity->key_file;
	return weft_tls_server_context(&options, NULL);
}

static weft_tls_context *new_client(weft_tls_options options)
{
	options.authorities = authority.certificate_file;
	return weft_tls_client_context(&options, NULL);
}

static void set_up(void)
{
	make_identity(&authority, NULL, "DNS:authority.test", 3600);
	make_identity(&site, &authority, "DNS:site.test,IP:127.0.0.1,IP:::1", 3600);
	server_context = new_server(&site, (weft_tls_options){.alpn = " h2, http/1.1"});
	client_context = new_client((weft_tls_options){0});
	CHECK(server_context && client_context);
}

TestSuite(tls, .init = set_up);

struct pair {
	int fds[2];
	weft_tls *client, *server;
};

static struct pair join(weft_tls_context *client, const char *host, weft_tls_context *server)
{
	struct pair pair;

	CHECK_EQ(weft_socketpair(SOCK_STREAM, pair.fds), 0);
	pair.client = weft_tls_new(client, weft_fd_stream(pair.fds[0]), host);
	pair.server = weft_tls_new(server, weft_fd_stream(pair.fds[1]), NULL);
	CHECK(pair.client && pair.server);
	return pair;
}

static void part(struct pair pair)
{
	weft_tls_free(pair.client);
	weft_tls_free(pair.server);
	weft_close(pair.fds[0]);
	weft_close(pair.fds[1]);
}

/* Shakes hands in one task, by tries, so every step also resumes after a timeout. */
static int shake(struct pair pair, int *server_result)
{
	int client = -ETIMEDOUT, server = -ETIMEDOUT;

	for (int turn = 0; turn < 5; turn++) {
		client = weft_tls_handshake(pair.client, 0);
		server = weft_tls_handshake(pair.server, 0);
	}
	if (server_result)
		*server_result = server;
	return client;
}

static struct pair established(void)
{
	struct pair pair = join(client_context, "site.test", server_context);

	CHECK_EQ(shake(pair, NULL), 0);
	return pair;
}

static void expect_verdict(weft_tls_context *client, const char *host, weft_tls_context *server,
			   const char *objection)
{
	struct pair pair = join(client, host, server);
	int server_result, result = shake(pair, &server_result);

	CHECK_EQ(result, objection ? -EKEYREJECTED : 0);
	CHECK_EQ(server_result, objection ? -EPROTO : 0);
	CHECK(!objection || strstr(weft_tls_error(pair.client, result), objection));
	CHECK(!objection || weft_tls_write(pair.client, "a", 1, NULL, 0) == -EKEYREJECTED);
	part(pair);
}

TASK_TEST(tls, client_verifies_chain_and_host_by_default)
{
	static struct identity expired;
	const char *good[] = {"site.test", "SITE.Test.", "127.0.0.1", "[::1]"};
	const char *unusable[] = {NULL, "", ".test", "site.test:443", "*.test"};

	make_identity(&expired, &authority, "DNS:site.test", -3600);

	weft_tls_context *stale = new_server(&expired, (weft_tls_options){0});
	weft_tls_context *stock = weft_tls_client_context(NULL, NULL);
	weft_tls_context *careless =
		weft_tls_client_context(&(weft_tls_options){.flags = WEFT_TLS_NO_VERIFY}, NULL);

	for (size_t i = 0; i < sizeof good / sizeof *good; i++)
		expect_verdict(client_context, good[i], server_context, NULL);
	for (size_t i = 0; i < sizeof unusable / sizeof *unusable; i++)
		CHECK(!weft_tls_new(client_context, weft_fd_stream(-1), unusable[i]) &&
		      errno == EINVAL);
	expect_verdict(client_context, "other.test", server_context, "hostname mismatch");
	expect_verdict(client_context, "127.0.0.2", server_context, "IP address mismatch");
	expect_verdict(client_context, "site.test", stale, "expired");
	expect_verdict(stock, "site.test", server_context, "issuer");
	expect_verdict(careless, NULL, stale, NULL);
	weft_tls_context_free(stale);
	weft_tls_context_free(stock);
	weft_tls_context_free(careless);
}

TASK_TEST(tls, server_chooses_by_name_and_protocol)
{
	static struct identity wild;
	weft_tls_context *web = new_client((weft_tls_options){.alpn = "http/1.1,h2"});
	weft_tls_context *mail = new_client((weft_tls_options){.alpn = "imap"});

	make_identity(&wild, &authority, "DNS:*.wild.test", 3600);
	CHECK(!weft_tls_add_certificate(server_context, wild.certificate_file, wild.key_file,
					NULL));
	expect_verdict(client_context, "site.test", server_context, NULL);

	struct pair pair = join(web, "a.wild.test", server_context);

	weft_tls_context_free(web);
	CHECK_EQ(shake(pair, NULL), 0);
	CHECK(!strcmp(weft_tls_server_name(pair.server), "a.wild.test"));
	CHECK(!strcmp(weft_tls_protocol(pair.client), "h2"));
	CHECK(!strcmp(weft_tls_protocol(pair.server), "h2"));
	part(pair);

	pair = join(mail, "site.test", server_context);
	CHECK_EQ(shake(pair, NULL), -EPROTO);
	CHECK(strstr(weft_tls_error(pair.client, -EPROTO), "no application protocol"));
	part(pair);
	weft_tls_context_free(mail);
}

TASK_TEST(tls, server_with_authorities_demands_a_certificate)
{
	weft_tls_context *strict =
		new_server(&site, (weft_tls_options){.authorities = authority.certificate_file});
	weft_tls_context *known = new_client(
		(weft_tls_options){.certificate = site.certificate_file, .key = site.key_file});
	struct pair pair = join(client_context, "site.test", strict);
	int server_result;

	shake(pair, &server_result);
	CHECK_EQ(server_result, -EPROTO);
	CHECK(strstr(weft_tls_error(pair.server, -EPROTO), "did not return a certificate"));
	part(pair);
	expect_verdict(known, "site.test", strict, NULL);
	weft_tls_context_free(strict);
	weft_tls_context_free(known);
}

static void expect_refusal(const char *certificate, const char *key, int error, const char *cause)
{
	weft_tls_why why;

	CHECK(!weft_tls_server_context(&(weft_tls_options){.certificate = certificate, .key = key},
				       &why));
	CHECK_EQ(errno, error);
	cr_assert(strstr(why.text, cause), "%s", why.text);
	CHECK_EQ(ERR_peek_error(), 0);
}

Test(tls, bad_files_are_named_with_their_fault)
{
	expect_refusal(NULL, NULL, EINVAL, "no certificate");
	expect_refusal("/absent\n.pem", NULL, ENOENT, "/absent?.pem: No such file");
	expect_refusal(site.key_file, site.key_file, EINVAL, "not usable as PEM");
	expect_refusal(site.certificate_file, NULL, EINVAL, "no private key");
	expect_refusal(site.certificate_file, authority.key_file, EINVAL, "does not match");
}

enum {
	STREAM_SIZE = 1 << 20,
	PERIOD = 251,
	PIECE = 100000
};

static char pattern[PIECE + PERIOD];

static const char *pattern_at(size_t offset)
{
	return pattern + offset % PERIOD;
}

/* Writes the pattern through a weft_writer, with deadlines so short that many pass. */
static int write_pattern(void *tls)
{
	weft_writer *writer = weft_writer_new(weft_tls_stream(tls), 0);
	uint64_t random = test_seed();
	int error;

	for (size_t done = 0, taken; done < STREAM_SIZE; done += taken) {
		size_t size = next_random(&random) % (done % 3 ? 3000 : PIECE);

		size = size < STREAM_SIZE - done ? size : STREAM_SIZE - done;
		error = weft_writer_write(writer, pattern_at(done), size, &taken,
					  weft_after(50 * WEFT_MICROSECOND));
		CHECK(!error || error == -ETIMEDOUT);
	}
	CHECK_EQ(weft_writer_flush(writer, SOON), 0);
	weft_writer_free(writer);
	CHECK_EQ(weft_tls_shutdown(tls, SOON), 0);
	CHECK_EQ(weft_tls_write(tls, "a", 1, NULL, SOON), -EPIPE);
	return 0;
}

static int read_pattern(void *tls)
{
	char piece[5000];
	size_t done = 0;
	ssize_t count;

	while ((count = weft_tls_read(tls, piece, sizeof piece, weft_after(WEFT_MILLISECOND)))) {
		/* A wait may end on a thread where another reader has left its error. */
		CHECK(!ERR_peek_error() ||
		      (count == -ETIMEDOUT && ERR_GET_LIB(ERR_peek_error()) == ERR_LIB_USER));
		if (count == -ETIMEDOUT)
			continue;
		CHECK(count > 0 && !memcmp(piece, pattern_at(done), count));
		done += (size_t)count;
		/* As another library might, leave an error behind on whatever thread this is. */
		ERR_raise(ERR_LIB_USER, ERR_R_INTERNAL_ERROR);
	}
	CHECK_EQ(done, STREAM_SIZE);
	return 0;
}

static int fail_handshakes(void *arg)
{
	static const char http[] = "GET / HTTP/1.1\r\n\r\n";

	(void)arg;
	for (int i = 0; i < rounds(8); i++) {
		struct pair pair = join(client_context, "site.test", server_context);

		CHECK_EQ(weft_write(pair.fds[0], http, sizeof http, NULL, SOON), 0);
		CHECK_EQ(weft_tls_handshake(pair.server, SOON), -EPROTO);
		weft_yield();
		CHECK(!strcmp(weft_tls_error(pair.server, -EPROTO), "http request"));
		part(pair);
		expect_verdict(client_context, "other.test", server_context, "hostname mismatch");
	}
	return 0;
}

TASK_TEST(tls, streams_run_both_ways_at_once_beside_failing_handshakes)
{
	enum {
		PAIRS = 3
	};
	weft_group *tasks = weft_group_new(0);
	weft_tls_context *older = new_client((weft_tls_options){0});
	struct pair pairs[PAIRS];

	for (size_t i = 0; i < sizeof pattern; i++)
		pattern[i] = (char)(i % PERIOD);
	SSL_CTX_set_max_proto_version(weft_tls_context_openssl(older), TLS1_2_VERSION);
	for (int i = 0; i < PAIRS; i++) {
		pairs[i] = join(i ? client_context : older, "site.test", server_context);
		weft_group_go(tasks, fail_handshakes, NULL);
		weft_group_go(tasks, read_pattern, pairs[i].client);
		weft_group_go(tasks, write_pattern, pairs[i].client);
		weft_group_go(tasks, read_pattern, pairs[i].server);
		weft_group_go(tasks, write_pattern, pairs[i].server);
	}
	CHECK_EQ(weft_group_wait(tasks, NULL, SOON), 0);
	weft_group_free(tasks);
	for (int i = 0; i < PAIRS; i++)
		part(pairs[i]);
	weft_tls_context_free(older);
}

static void pass_bytes(struct pair pair, size_t count)
{
	static char bytes[64 * 1024];

	CHECK_EQ(weft_tls_write(pair.server, bytes, count, NULL, SOON), 0);
	for (ssize_t got; count; count -= (size_t)got)
		CHECK((got = weft_tls_read(pair.client, bytes, count, SOON)) > 0);
}

TASK_TEST(tls, session_keeps_no_buffer_of_a_long_write)
{
	struct pair pair = established();

	pass_bytes(pair, 1);

	size_t before = mallinfo2().uordblks;

	pass_bytes(pair, 60000);
	pass_bytes(pair, 60000);
	CHECK_OP(mallinfo2().uordblks, <, before + 30000);
	part(pair);
}

TASK_TEST(tls, cut_or_altered_stream_is_never_taken_for_a_whole_one)
{
	static const char forged[] = "\x17\x03\x03\x00\x20 thirty-two bytes of no meaning.";
	struct pair cut = established(), altered = established();
	char piece[8];

	CHECK_EQ(weft_tls_write(cut.client, "abc", 3, NULL, SOON), 0);
	weft_shutdown(cut.fds[0], SHUT_WR);
	CHECK_EQ(weft_tls_read(cut.server, piece, sizeof piece, SOON), 3);
	CHECK_EQ(weft_tls_read(cut.server, piece, sizeof piece, SOON), -ECONNABORTED);
	part(cut);

	CHECK_EQ(weft_write(altered.fds[0], forged, sizeof forged - 1, NULL, SOON), 0);
	CHECK_EQ(weft_tls_read(altered.server, piece, sizeof piece, SOON), -EPROTO);
	CHECK_EQ(weft_tls_read(altered.client, piece, sizeof piece, SOON), -EPROTO);
	CHECK(strstr(weft_tls_error(altered.client, -EPROTO), "bad record mac"));
	part(altered);
}

static void greet(weft_conn *conn, void *arg)
{
	weft_tls *tls = weft_tls_new(server_context, weft_fd_stream(weft_conn_fd(conn)), NULL);
	weft_reader *reader = weft_reader_new(weft_tls_stream(tls), 0);

	(void)arg;
	if (!weft_tls_write(tls, "hi", 2, NULL, SOON)) {
		CHECK_EQ(weft_conn_await(conn, reader, SOON), -ESHUTDOWN);
		CHECK_EQ(weft_tls_shutdown(tls, SOON), 0);
	}
	weft_reader_free(reader);
	weft_tls_free(tls);
}

static int serve_greetings(void *listener)
{
	return weft_serve(*(int *)listener, NULL, greet, NULL);
}

TASK_TEST(tls, dial_checks_the_address_and_a_drain_says_goodbye)
{
	int descriptors = count_descriptors(), listener = weft_listen("127.0.0.1:0");
	weft_tls_context *stranger = weft_tls_client_context(
		&(weft_tls_options){.authorities = site.certificate_file}, NULL);
	weft_group *server = weft_group_new(0);
	char address[WEFT_ADDRESS_MAX], piece[8];
	weft_address bound;
	weft_tls_why why;

	weft_local_address(listener, &bound);
	weft_address_format(&bound, address, sizeof address);
	weft_group_go(server, serve_greetings, &listener);
	CHECK(!weft_tls_dial(stranger, address, &why, SOON) && errno == EKEYREJECTED);
	CHECK(strstr(why.text, address) && strstr(why.text, "certificate verify failed"));

	weft_tls *tls = weft_tls_dial(client_context, address, &why, SOON);

	CHECK(tls && !weft_tls_server_name(tls) && !weft_tls_protocol(tls));
	CHECK_EQ(weft_tls_read(tls, piece, sizeof piece, SOON), 2);
	weft_group_free(server);
	CHECK_EQ(weft_tls_read(tls, piece, sizeof piece, SOON), 0);
	weft_tls_free(tls);
	weft_tls_context_free(stranger);
	CHECK_EQ(count_descriptors(), descriptors);
}
