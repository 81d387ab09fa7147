/* Addresses and name lookup. A stand-in answers for the resolver, so no query leaves the process.
 */
#include <dlfcn.h>
#include <netdb.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/net/support.h"

static atomic_bool hanging;
static atomic_int asked, in_resolver;

static int resolve_number(const char *host, const char *service, struct addrinfo hints,
			  struct addrinfo **answer)
{
	__typeof__(getaddrinfo) *real;

	*(void **)&real = dlsym(RTLD_NEXT, "getaddrinfo");
	hints.ai_flags |= AI_NUMERICHOST | AI_NUMERICSERV;
	return real(host, strcmp(service, "http") ? service : "80", &hints, answer);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
WEFT_API int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
			 struct addrinfo **answer)
{
	asked++;
	in_resolver++;
	while (hanging)
		usleep(1000);
	in_resolver--;
	if (!host || !strstr(host, ".test"))
		return resolve_number(host, service, *hints, answer);
	if (!strcmp(host, "flaky.test"))
		return EAI_AGAIN;

	/* Every other name has these addresses, one of them twice. */
	const char *numbers[] = {"127.0.0.2", "127.0.0.2", "127.0.0.1"};

	for (int index = 0; index < 3; index++, answer = &(*answer)->ai_next)
		CHECK_EQ(resolve_number(numbers[index], service, *hints, answer), 0);
	return 0;
}

static void check_means(const char *typed, const char *clean)
{
	char text[WEFT_ADDRESS_MAX];
	weft_address address;

	CHECK_EQ(weft_resolve(typed, &address, 1, eventually()), 1);
	CHECK(weft_address_format(&address, text, sizeof text) && !strcmp(text, clean));
	CHECK(!weft_address_format(&address, text, strlen(clean)) && errno == ENOSPC);
}

TASK_TEST(names, addresses_work_as_people_type_them)
{
	check_means(" 127.0.0.1:80\r\n", "127.0.0.1:80");
	check_means("127.0.0.1 : 0080", "127.0.0.1:80");
	check_means(":65535", "127.0.0.1:65535");
	check_means("*:1", "127.0.0.1:1");
	check_means("[0:0::ABCD]:443", "[::abcd]:443");
	check_means("[::ffff:127.0.0.9]:1", "127.0.0.9:1");
	check_means("UNIX:/run/a b.sock\n", "unix:/run/a b.sock");
	check_means("unix:@name", "unix:@name");
	check_means("unix:a\033b", "unix:a?b");
	CHECK_EQ(asked, 0);
	check_means("127.0.0.1:HTTP", "127.0.0.1:80");
	check_means("[fe80::1%7]:1", "[fe80::1%7]:1");
}

static void check_refused(const char *typed, int error, const char *cause)
{
	weft_address address;

	CHECK_EQ(weft_resolve(typed, &address, 1, eventually()), error);
	CHECK(strstr(weft_address_error(typed, error), cause));
}

TASK_TEST(names, bad_address_is_refused_with_its_cause)
{
	char lengthy[400];

	check_refused(NULL, -EINVAL, "NULL");
	check_refused(" \n", -EINVAL, "empty");
	check_refused("a.test", -EINVAL, "port is missing");
	check_refused("a.test:", -EINVAL, "port is missing");
	check_refused("[::1]", -EINVAL, "port is missing");
	check_refused("8080", -EINVAL, "colon");
	check_refused("::1:80", -EINVAL, "brackets");
	check_refused("[::1:80", -EINVAL, "brackets");
	check_refused("http://a.test:80", -EINVAL, "URL");
	check_refused("/run/a.sock", -EINVAL, "unix:");
	check_refused("a b.test:80", -EINVAL, "space");
	check_refused("a.test:-1", -EINVAL, "not a number");
	check_refused("a.test:8.0", -EINVAL, "not a number");
	check_refused("a.test:65536", -ERANGE, "65535");
	check_refused("a.test:99999999999999999999999999999999999999", -ERANGE, "65535");
	check_refused("unix:", -EINVAL, "path is missing");
	snprintf(lengthy, sizeof lengthy, "unix:%0108d", 0);
	check_refused(lengthy, -ENAMETOOLONG, "107");
	snprintf(lengthy, sizeof lengthy, "%0300d:80", 0);
	check_refused(lengthy, -ENAMETOOLONG, "too long");
	CHECK_EQ(asked, 0);
	check_refused("unknown.invalid:80", -ENXIO, "no such host");
	check_refused("127.0.0.1:nonsense", -ENXIO, "service");
	check_refused("flaky.test:80", -EAGAIN, "for now");
}

static int look_up(int number, int64_t deadline)
{
	weft_address found[4];
	char name[32];

	snprintf(name, sizeof name, "n%d.test:80", number);
	return weft_resolve(name, found, 4, deadline);
}

static int expect_answer(void *number)
{
	CHECK_EQ(look_up(AS_INT(number), eventually()), 2);
	return 0;
}

static void await_in_resolver(int count)
{
	for (int64_t deadline = eventually(); in_resolver != count; usleep(1000))
		CHECK_OP(weft_now(), <, deadline);
}

TASK_TEST(names, lookups_are_bounded_and_keep_their_deadlines_while_the_resolver_hangs)
{
	weft_group *group = new_group();

	hanging = true;
	for (int number = 0; number < 40; number++)
		start(group, expect_answer, AS_ARG(number));
	await_in_resolver(16);
	CHECK_EQ(look_up(99, weft_after(20 * WEFT_MILLISECOND)), -ETIMEDOUT);
	CHECK_EQ(in_resolver, 16);
	hanging = false;
	finish(group);
	CHECK_EQ(asked, 40);
}

TASK_TEST(names, one_name_that_hangs_holds_one_thread)
{
	hanging = true;
	for (int round = 0; round < 20; round++)
		CHECK_EQ(look_up(1, soon()), -ETIMEDOUT);
	await_in_resolver(1);
	CHECK_EQ(asked, 1);
	hanging = false;
	CHECK_EQ(look_up(1, eventually()), 2);
}

static void abandon_a_lookup(void)
{
	CHECK_EQ(look_up(1, soon()), -ETIMEDOUT);
	await_in_resolver(1);
}

static void complete_a_lookup(void)
{
	hanging = false;
	expect_answer(AS_ARG(1));
	expect_answer(AS_ARG(2));
}

Test(names, runtime_stops_and_starts_again_while_the_resolver_hangs)
{
	run_in_task(NULL, complete_a_lookup);

	int before = count_threads();

	hanging = true;
	run_in_task(NULL, abandon_a_lookup);
	run_in_task(NULL, complete_a_lookup);
	for (int64_t deadline = eventually(); count_threads() > before; usleep(1000))
		cr_assert_lt(weft_now(), deadline);
}

TASK_TEST(names, dial_passes_over_addresses_that_refuse_or_stay_silent)
{
	struct listener good = listen_on("127.0.0.1:0", NULL);
	const char *port = strchr(good.address, ':');
	char name[32], first[32];

	snprintf(name, sizeof name, "both.test%s", port);
	snprintf(first, sizeof first, "127.0.0.2%s", port);
	CHECK_EQ(weft_close(weft_dial(name, eventually())), 0);

	/* A listener whose queue is full drops what comes next without an answer. */
	struct listener silent = listen_on(first, &(weft_listen_options){.backlog = 1});
	struct pair fillers = {weft_dial(first, eventually()), weft_dial(first, eventually())};
	int before = count_descriptors();
	int64_t began = weft_now();

	CHECK_EQ(weft_close(weft_dial(name, eventually())), 0);
	CHECK_OP(weft_now() - began, >=, 250 * WEFT_MILLISECOND);
	CHECK_EQ(weft_dial(first, soon()), -ETIMEDOUT);
	CHECK_EQ(count_descriptors(), before);

	close_pair(fillers);
	close_pair((struct pair){silent.fd, good.fd});
	CHECK_EQ(weft_dial(name, eventually()), -ECONNREFUSED);
}
