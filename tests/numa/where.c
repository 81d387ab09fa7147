#include "tests/numa/where.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHUFFLERS_PER_PROC 3
#define SHUFFLE_ROUNDS 3

int running_node(void)
{
	unsigned node;

	CHECK(!getcpu(NULL, &node));
	return (int)node;
}

void check_at_home(int node)
{
	CHECK_EQ(running_node(), node);
}

int node_of_page(const void *address)
{
	int node;

	CHECK(!syscall(SYS_move_pages, 0, 1UL, &address, NULL, &node, 0));
	return node;
}

cpu_set_t mask_of(pid_t thread)
{
	cpu_set_t mask = {0};

	CHECK(!sched_getaffinity(thread, sizeof mask, &mask) || errno == ESRCH);
	return mask;
}

int nodes_with_procs(int nodes[MOST_NODES])
{
	int count = weft_node_list(nodes, MOST_NODES), kept = 0;

	for (int i = 0; i < count; i++)
		if (weft_node_procs(nodes[i]) > 0)
			nodes[kept++] = nodes[i];
	CHECK(kept > 0);
	return kept;
}

void need_several_nodes(void)
{
	static weft_cpu cpus[CPU_SETSIZE];
	int count = weft_cpu_list(cpus, CPU_SETSIZE);

	for (int i = 1; i < count && i < CPU_SETSIZE; i++)
		if (cpus[i].node != cpus[0].node)
			return;
	cr_assert(!getenv("WEFT_TEST_GUEST"), "the guest's nodes were not found");
	cr_skip_test("one node; ./dev test-numa has more");
}

void start_on(weft_group *group, int node, weft_placement placement, weft_fn *fn, void *arg)
{
	weft_task_options options = {
		.size = sizeof options, .group = group, .placement = placement, .node = node};

	CHECK_EQ(weft_go_with(&options, fn, arg), 0);
}

void finish(weft_group *group)
{
	int error;

	CHECK_EQ(weft_group_wait(group, &error, weft_after(patiently(5 * WEFT_SECOND))), 0);
	CHECK_EQ(error, 0);
	weft_group_free(group);
}

/* One of a ring, in which neighbours are on different nodes where possible. */
struct shuffler {
	int node;
	void (*check)(int node);
	int sockets[2];
	weft_chan *channel;
	struct shuffler *next;
};

static int block(void *unused)
{
	(void)unused;
	return usleep(3000);
}

static void pass_round_the_ring(struct shuffler *self)
{
	char byte = 0;

	CHECK_EQ(weft_chan_send(self->next->channel, &byte, WEFT_FOREVER), 0);
	CHECK_EQ(weft_chan_recv(self->channel, &byte, WEFT_FOREVER), 0);
	self->check(self->node);
	CHECK_EQ(weft_write(self->next->sockets[1], &byte, 1, NULL, WEFT_FOREVER), 0);
	CHECK_EQ(weft_read(self->sockets[0], &byte, 1, WEFT_FOREVER), 1);
	self->check(self->node);
}

static void use_disk_and_lock_thread(struct shuffler *self)
{
	struct stat status;

	CHECK_EQ(weft_stat("/", &status, WEFT_FOREVER), 0);
	self->check(self->node);
	weft_thread_lock();
	weft_sleep(100 * WEFT_MICROSECOND);
	self->check(self->node);
	weft_thread_unlock();
}

static int shuffle(void *arg)
{
	struct shuffler *self = arg;

	for (int round = 0; round < SHUFFLE_ROUNDS; round++) {
		for (int64_t end = weft_after(12 * SHORT_SLICE); weft_now() < end; spin_for(50000))
			self->check(self->node);
		weft_yield();
		self->check(self->node);
		weft_sleep(100 * WEFT_MICROSECOND);
		self->check(self->node);
		weft_call_blocking(block, NULL);
		self->check(self->node);
		block(NULL);
		self->check(self->node);
		use_disk_and_lock_thread(self);
		pass_round_the_ring(self);
	}
	return 0;
}

void shuffle_tasks(weft_placement placement, void (*check)(int node))
{
	int nodes[MOST_NODES], node_count = nodes_with_procs(nodes);
	int count = SHUFFLERS_PER_PROC * (weft_procs() < 32 ? weft_procs() : 32);
	struct shuffler *ring = calloc(count, sizeof *ring);
	weft_group *group = weft_group_new(0);

	CHECK(ring && group);
	for (int i = 0; i < count; i++) {
		ring[i] = (struct shuffler){.node = nodes[i % node_count],
					    .check = check,
					    .channel = weft_chan_new(1, 1),
					    .next = &ring[(i + 1) % count]};
		CHECK(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ring[i].sockets));
	}
	for (int i = 0; i < count; i++)
		start_on(group, ring[i].node, placement, shuffle, &ring[i]);
	finish(group);
	for (int i = 0; i < count; i++) {
		weft_chan_free(ring[i].channel);
		weft_close(ring[i].sockets[0]);
		weft_close(ring[i].sockets[1]);
	}
	free(ring);
}

void await_procs(int procs)
{
	for (int64_t end = weft_after(patiently(3 * WEFT_SECOND)); weft_now() < end; weft_yield()) {
		if (weft_procs() == procs)
			return;
		spin_for(WEFT_MILLISECOND);
	}
	CHECK_EQ(weft_procs(), procs);
}

void give_host_a_turn(void)
{
	usleep(100);
}
