/* Where tasks run and where their memory lies, according to the kernel. */
#include "tests/numa/where.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

TestSuite(placement, .init = need_several_nodes);

TASK_TEST(placement, each_node_gets_a_proc_for_each_of_its_cpus)
{
	int nodes[MOST_NODES], count = weft_node_list(nodes, MOST_NODES);
	cpu_set_t allowed = mask_of(getpid());

	CHECK_EQ(weft_set_procs(weft_cpu_list(NULL, 0)), 0);
	for (int i = 0; i < count; i++) {
		int cpus = 0;

		for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
			char path[64];

			snprintf(path, sizeof path, "/sys/devices/system/node/node%d/cpu%d",
				 nodes[i], cpu);
			cpus += CPU_ISSET(cpu, &allowed) && !access(path, F_OK);
		}
		CHECK_EQ(weft_node_procs(nodes[i]), cpus);
	}
}

static void check_on_node_of_proc(int unused)
{
	(void)unused;
	weft_preempt_disable();

	int before = weft_node_current(), actual = running_node();

	/* A thread that was thought to be blocked has lost its P, and may have got another. */
	if (weft_node_current() == before)
		CHECK_EQ(actual, before);
	weft_preempt_enable();
}

TASK_TEST(placement, task_runs_on_the_node_of_its_proc, .slice_ns = SHORT_SLICE)
{
	shuffle_tasks(WEFT_NODE_PREFER, check_on_node_of_proc);
	shuffle_tasks(WEFT_NODE_ANY, check_on_node_of_proc);
}

TASK_TEST(placement, strict_task_stays_through_preemption_and_hand_off, .slice_ns = SHORT_SLICE)
{
	shuffle_tasks(WEFT_NODE_STRICT, check_at_home);
}

static atomic_int spinners_started;

/* Never gives way, so with more of them than the node has Ps, they end only if preempted. */
static int spin_at_home(void *node)
{
	atomic_fetch_add(&spinners_started, 1);
	while (atomic_load(&spinners_started) < 4 * weft_node_procs(*(int *)node))
		check_at_home(*(int *)node);
	for (int64_t end = weft_after(50 * WEFT_MILLISECOND); weft_now() < end;)
		check_at_home(*(int *)node);
	return 0;
}

TASK_TEST(placement, strict_tasks_queue_while_other_nodes_idle, .slice_ns = SHORT_SLICE)
{
	int nodes[MOST_NODES], count = nodes_with_procs(nodes), node = nodes[count - 1];
	weft_group *group = weft_group_new(0);

	for (int i = 0; i < 4 * weft_node_procs(node); i++)
		start_on(group, node, WEFT_NODE_STRICT, spin_at_home, &node);
	finish(group);
}

static int sleep_at_home(void *node)
{
	for (int i = 0; i < 5; i++) {
		check_at_home(*(int *)node);
		CHECK_EQ(weft_sleep(WEFT_MILLISECOND), 0);
	}
	return 0;
}

/* When each task is readied, the only thread is asleep on a P of another node. */
TASK_TEST(placement, one_thread_serves_every_node, .max_threads = 1)
{
	int nodes[MOST_NODES], count = nodes_with_procs(nodes);
	weft_group *group = weft_group_new(0);

	for (int i = 0; i < count; i++) {
		start_on(group, nodes[i], WEFT_NODE_STRICT, sleep_at_home, &nodes[i]);
		CHECK_EQ(weft_group_wait(group, NULL, weft_after(patiently(WEFT_SECOND))), 0);
	}
	for (int i = 0; i < count; i++)
		start_on(group, nodes[i], WEFT_NODE_STRICT, sleep_at_home, &nodes[i]);
	finish(group);
}

static atomic_bool has_run;

static int note_run(void *unused)
{
	(void)unused;
	has_run = true;
	return 0;
}

static int spin_until_neighbour_runs(void *node)
{
	weft_group *group = weft_group_new(0);
	int64_t deadline = weft_after(patiently(WEFT_SECOND));

	start_on(group, *(int *)node, WEFT_NODE_STRICT, note_run, NULL);
	while (!has_run)
		CHECK_OP(weft_now(), <, deadline);
	finish(group);
	return 0;
}

/* One P on each of two nodes. The other thread sleeps on this task's timer. */
TASK_TEST(placement, last_thread_comes_to_a_node_that_a_hog_fills, .procs = 2, .max_threads = 2,
	  .slice_ns = SHORT_SLICE)
{
	int nodes[MOST_NODES], count = nodes_with_procs(nodes);
	int other = nodes[nodes[0] == weft_node_current() ? count - 1 : 0];
	weft_group *group = weft_group_new(0);

	start_on(group, other, WEFT_NODE_STRICT, spin_until_neighbour_runs, &other);
	CHECK_EQ(weft_group_wait(group, NULL, weft_after(patiently(10 * WEFT_SECOND))), 0);
	finish(group);
}

enum way_to_wait {
	SPINNING,
	YIELDING,
	SLEEPING,
	BLOCKING,
	LOCKED,
	WAYS_TO_WAIT
};

static struct exile {
	_Atomic enum way_to_wait way;
	_Atomic int seen_on;
} exiles[WAYS_TO_WAIT];

static int report_whereabouts(void *arg)
{
	struct exile *self = arg;

	if (self->way == LOCKED)
		weft_thread_lock();
	while (!weft_cancelled()) {
		self->seen_on = running_node();
		if (self->way == YIELDING)
			weft_yield();
		else if (self->way == BLOCKING)
			usleep(3000);
		else if (self->way != SPINNING)
			weft_sleep(WEFT_MILLISECOND);
	}
	if (self->way == LOCKED)
		weft_thread_unlock();
	return 0;
}

static void await_exiles_on(int node)
{
	int64_t deadline = weft_after(patiently(WEFT_SECOND));

	for (int way = 0; way < WAYS_TO_WAIT; way++)
		for (exiles[way].seen_on = -1; exiles[way].seen_on != node;
		     weft_sleep(WEFT_MILLISECOND))
			if (weft_now() > deadline)
				check_failed(__FILE__, __LINE__, "a task is on another node", way,
					     exiles[way].seen_on);
}

TASK_TEST(placement, strict_task_outlives_its_nodes_procs_and_returns_with_them,
	  .slice_ns = SHORT_SLICE)
{
	int nodes[MOST_NODES], count = nodes_with_procs(nodes), procs = weft_procs();
	weft_group *group = weft_group_new(0);
	weft_cpu last_left;

	weft_cpu_list(&last_left, 1);

	int home = nodes[nodes[0] == last_left.node ? count - 1 : 0];

	for (int way = 0; way < WAYS_TO_WAIT; way++) {
		exiles[way].way = way;
		start_on(group, home, WEFT_NODE_STRICT, report_whereabouts, &exiles[way]);
	}
	await_exiles_on(home);
	CHECK_EQ(weft_set_procs(1), 0);
	await_exiles_on(last_left.node);
	CHECK_EQ(weft_set_procs(procs), 0);
	await_exiles_on(home);
	weft_group_free(group);
}

static atomic_int arrived;
static atomic_int arrived_on[MOST_NODES];

static int hold_a_proc(void *unused)
{
	(void)unused;
	atomic_fetch_add(&arrived_on[running_node()], 1);
	atomic_fetch_add(&arrived, 1);
	while (atomic_load(&arrived) < weft_procs())
		give_host_a_turn();
	return 0;
}

static int start_one_for_each_proc(void *group)
{
	for (int i = 0; i < weft_procs(); i++)
		CHECK_EQ(weft_group_go(group, hold_a_proc, NULL), 0);
	return 0;
}

/* Without sysmon nothing is preempted, so the tasks meet only if every P runs one. */
TASK_TEST(placement, work_started_on_one_node_fills_the_others, .flags = WEFT_NO_SYSMON)
{
	int nodes[MOST_NODES], count = nodes_with_procs(nodes);

	for (int round = 0; round < 4 * count; round++) {
		weft_group *group = weft_group_new(0);

		atomic_store(&arrived, 0);
		start_on(group, nodes[round % count], WEFT_NODE_PREFER, start_one_for_each_proc,
			 group);
		finish(group);
		for (int i = 0; i < count; i++)
			CHECK_EQ(atomic_exchange(&arrived_on[nodes[i]], 0),
				 weft_node_procs(nodes[i]));
	}
}

static __attribute__((noinline)) void check_stack(int memory)
{
	volatile char frame[16 * 1024];

	for (size_t at = 0; at < sizeof frame; at += 4096) {
		frame[at] = 1;
		CHECK_EQ(node_of_page((const char *)&frame[at]), memory);
	}
	CHECK_EQ(node_of_page(__builtin_frame_address(0)), memory);
}

static int check_own_stack(void *unused)
{
	(void)unused;
	check_stack(weft_node_memory(running_node()));
	/* Holds on to the stack, so that the others must find their own. */
	return weft_sleep(20 * WEFT_MILLISECOND);
}

static atomic_int emigrants;

static int wander(void *unused)
{
	int born = running_node();

	(void)unused;
	for (int i = 0; i < 8 || !atomic_load(&emigrants); i++) {
		spin_for(100 * WEFT_MICROSECOND);
		weft_yield();
		if (running_node() != born) {
			atomic_fetch_add(&emigrants, 1);
			break;
		}
	}
	return 0;
}

TASK_TEST(placement, stacks_lie_on_their_node_even_after_tasks_ended_elsewhere)
{
	int nodes[MOST_NODES], count = nodes_with_procs(nodes);

	for (int round = 0; round <= count; round++) {
		weft_group *group = weft_group_new(0);

		for (int i = 0; i < 64 * count; i++)
			start_on(group, nodes[i % count], WEFT_NODE_STRICT, check_own_stack, NULL);
		finish(group);
		group = weft_group_new(0);
		atomic_store(&emigrants, 0);
		for (int i = 0; i < 64; i++)
			start_on(group, nodes[round % count], WEFT_NODE_PREFER, wander, NULL);
		finish(group);
	}
}

static bool has_memory(int node)
{
	char path[64];

	snprintf(path, sizeof path, "/sys/devices/system/node/node%d/meminfo", node);

	FILE *file = fopen(path, "re");
	char line[128];

	CHECK(file && fgets(line, sizeof line, file));
	fclose(file);
	return !strstr(line, " 0 kB");
}

Test(placement, allocation_comes_from_the_nearest_node_with_memory)
{
	int nodes[MOST_NODES], count = weft_node_list(nodes, MOST_NODES);

	for (int i = 0; i < count; i++) {
		size_t size = 64 * 1024;
		char *memory = weft_node_alloc(nodes[i], size);

		CHECK(memory);
		memset(memory, 1, size);

		int actual = node_of_page(memory);

		CHECK_EQ(node_of_page(memory + size - 1), actual);
		CHECK_EQ(weft_node_memory(nodes[i]), actual);
		for (int other = 0; other < count; other++)
			if (has_memory(nodes[other]))
				CHECK_OP(weft_node_distance(nodes[i], actual), <=,
					 weft_node_distance(nodes[i], nodes[other]));
		weft_node_free(memory, size);
	}
}
