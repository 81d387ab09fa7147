/* Masks, quotas and policies that are set from outside, and calls that a container refuses. */
#include "tests/numa/scratch.h"
#include "tests/numa/where.h"

#include <dirent.h>
#include <linux/mempolicy.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static const weft_config hurried = {.size = sizeof hurried, .slice_ns = SHORT_SLICE};

/* What the process is confined to. */
static cpu_set_t outside;

static void check_within_outside(pid_t thread)
{
	cpu_set_t mask = mask_of(thread);

	CPU_OR(&mask, &mask, &outside);
	CHECK(CPU_EQUAL(&mask, &outside));
}

static void check_own_mask(int node)
{
	(void)node;
	check_within_outside(0);
}

static void confine(pid_t thread)
{
	CHECK(!sched_setaffinity(thread, sizeof outside, &outside) || errno == ESRCH);
}

static void for_each_thread(void (*visit)(pid_t thread))
{
	DIR *threads = opendir("/proc/self/task");

	CHECK(threads);
	for (const struct dirent *entry; (entry = readdir(threads));)
		if (entry->d_name[0] != '.')
			visit((pid_t)strtol(entry->d_name, NULL, 10));
	closedir(threads);
}

static void keep_only_last_cpu(void)
{
	outside = mask_of(getpid());
	for (int cpu = 0; CPU_COUNT(&outside) > 1; cpu++)
		CPU_CLR(cpu, &outside);
}

static void shuffle_within_outside(void)
{
	shuffle_tasks(WEFT_NODE_STRICT, check_own_mask);
}

static void shuffle_on_one_cpu(void)
{
	CHECK_EQ(weft_procs(), 1);
	CHECK_EQ(weft_cpu_list(NULL, 0), 1);
	CHECK_EQ(weft_set_procs(2), 0);
	shuffle_within_outside();
	for_each_thread(check_within_outside);
}

Test(mask, taskset_gives_one_proc_and_is_never_widened)
{
	weft_config config = hurried;

	keep_only_last_cpu();
	for_each_thread(confine);
	for (config.pinning = WEFT_PIN_NODE; config.pinning <= WEFT_PIN_NONE; config.pinning++)
		run_in_task(&config, shuffle_on_one_cpu);
}

static void narrow_then_widen(void)
{
	cpu_set_t all = mask_of(getpid());
	int procs = weft_procs();

	keep_only_last_cpu();
	for_each_thread(confine);
	await_procs(1);
	shuffle_within_outside();
	outside = all;
	for_each_thread(confine);
	await_procs(procs);
	shuffle_tasks(WEFT_NODE_STRICT, check_at_home);
}

Test(mask, proc_count_follows_taskset_while_running)
{
	run_in_task(&hurried, narrow_then_widen);
}

static void check_one_cpu(int node)
{
	cpu_set_t mask = mask_of(0);

	CHECK_EQ(CPU_COUNT(&mask), 1);
	check_at_home(node);
}

TASK_TEST(mask, pinning_to_cpus_leaves_one, .pinning = WEFT_PIN_CPU, .slice_ns = SHORT_SLICE)
{
	shuffle_tasks(WEFT_NODE_STRICT, check_one_cpu);
}

static void check_unpinned(int node)
{
	cpu_set_t mask = mask_of(0), all = mask_of(getpid());

	(void)node;
	CHECK(CPU_EQUAL(&mask, &all));
}

TASK_TEST(mask, no_pinning_leaves_all, .pinning = WEFT_PIN_NONE, .slice_ns = SHORT_SLICE)
{
	shuffle_tasks(WEFT_NODE_STRICT, check_unpinned);
}

static int child_has_mask(void *unused)
{
	weft_process *child = weft_process_start((const char *[]){"sleep", "60", NULL}, NULL);
	cpu_set_t all = mask_of(getpid());

	(void)unused;
	CHECK(child);

	cpu_set_t mask = mask_of(weft_process_id(child));

	CHECK(CPU_EQUAL(&mask, &all));
	weft_process_free(child);
	check_one_cpu(weft_node_current());
	return 0;
}

TASK_TEST(mask, child_process_inherits_no_pinning, .pinning = WEFT_PIN_CPU)
{
	weft_group *group = weft_group_new(0);

	start_on(group, weft_node_current(), WEFT_NODE_STRICT, child_has_mask, NULL);
	finish(group);
}

static void shuffle_and_allocate(void)
{
	char *memory = weft_node_alloc(weft_node_current(), 1);

	CHECK(memory && !*memory);
	weft_node_free(memory, 1);
	CHECK_EQ(weft_cpu_list(NULL, 0), CPU_COUNT(&outside));
	shuffle_within_outside();
}

static void run_refused(void)
{
	weft_config config = hurried;

	config.pinning = WEFT_PIN_CPU;
	run_in_task(&config, shuffle_and_allocate);
}

Test(mask, refused_pinning_and_policies_are_silent_and_not_fatal)
{
	static const unsigned calls[] = {SYS_sched_setaffinity, SYS_mbind, SYS_get_mempolicy};
	char output[4096];

	outside = mask_of(0);
	for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
		if (!refuse_syscall((int)calls[i], ANY_ARGUMENT, EPERM))
			cr_skip_test("no seccomp here");

		int status = run_in_child(run_refused, output, sizeof output);

		cr_assert(!status && !*output, "status %#x: %s", status, output);
	}
}

static int bound_node;

static void check_memory_is_bound(int node)
{
	char *memory = weft_node_alloc(node, 1);

	CHECK(memory);
	*memory = 1;
	CHECK_EQ(node_of_page(memory), bound_node);
	CHECK_EQ(node_of_page(__builtin_frame_address(0)), bound_node);
	weft_node_free(memory, 1);
}

static void shuffle_bound(void)
{
	shuffle_tasks(WEFT_NODE_STRICT, check_memory_is_bound);
}

Test(mask, outside_membind_is_obeyed, .init = need_several_nodes)
{
	int nodes[MOST_NODES], count = weft_node_list(nodes, MOST_NODES);
	cpu_set_t bound = {0};

	bound_node = weft_node_memory(nodes[count - 1]);
	CHECK_OP(bound_node, >=, 0);
	CPU_SET(bound_node, &bound);
	CHECK(!syscall(SYS_set_mempolicy, MPOL_BIND, &bound, (unsigned long)MOST_NODES));
	CHECK_EQ(weft_node_memory(nodes[0]), -ENOTSUP);
	run_in_task(&hurried, shuffle_bound);
}

/* The tests below each make two nested groups in a real one that the guest delegates. */
static bool version_2;

static void enter_groups(void)
{
	const char *delegated = getenv("WEFT_TEST_CGROUP");
	char outer[] = "outer-XXXXXX";

	if (!delegated)
		cr_skip_test("no cgroup to change; ./dev test-numa has one");
	CHECK(!chdir(delegated));
	version_2 = !access("cgroup.controllers", F_OK);
	CHECK(mkdtemp(outer) && !chdir(outer) && !mkdir("inner", 0755));
	if (version_2)
		write_file("cgroup.subtree_control", "+cpu +cpuset");
	write_file("inner/cgroup.procs", "%d", getpid());
}

/* In microseconds of each 100,000; 0 for no limit. */
static void set_quota(const char *group, int us)
{
	char path[64];

	stpcpy(stpcpy(path, group), version_2 ? "/cpu.max" : "/cpu.cfs_quota_us");
	if (us)
		write_file(path, version_2 ? "%d 100000" : "%d", us);
	else
		write_file(path, version_2 ? "max 100000" : "-1");
}

static int procs_at_start(void)
{
	CHECK_EQ(weft_start(NULL), 0);

	int procs = weft_procs();

	CHECK_EQ(weft_stop(), 0);
	return procs;
}

TestSuite(quota, .init = enter_groups);

Test(quota, proc_count_is_the_tightest_quota_rounded_up)
{
	int cpus = weft_cpu_list(NULL, 0);

	CHECK_EQ(procs_at_start(), cpus);
	set_quota("inner", 150000);
	CHECK_EQ(weft_cpu_quota() * 100, 150);
	CHECK_EQ(procs_at_start(), 2);
	set_quota("inner", 100000 * (cpus + 5));
	CHECK_EQ(procs_at_start(), cpus);
	/* Version 1 lets no group exceed its parent. */
	set_quota("inner", version_2 ? 500000 : 0);
	set_quota(".", 300000);
	CHECK_EQ(procs_at_start(), 3);
	set_quota(".", 30000);
	CHECK_EQ(procs_at_start(), 1);
	set_quota(".", 0);
}

TASK_TEST(quota, proc_count_follows_the_quota_while_running, .slice_ns = SHORT_SLICE)
{
	int cpus = weft_procs();

	set_quota(".", 250000);
	await_procs(3);
	shuffle_tasks(WEFT_NODE_STRICT, check_at_home);
	set_quota(".", 0);
	await_procs(cpus);
}

TestSuite(cpuset, .init = enter_groups);

TASK_TEST(cpuset, procs_and_memory_follow_it_while_running, .slice_ns = SHORT_SLICE)
{
	static weft_cpu cpus[CPU_SETSIZE];
	int count = weft_cpu_list(cpus, CPU_SETSIZE);
	const weft_cpu *last = &cpus[0];

	for (int i = 0; i < count; i++)
		if (cpus[i].id > last->id)
			last = &cpus[i];
	bound_node = weft_node_memory(cpus[0].node);
	write_file("inner/cpuset.mems", "%d", bound_node);
	write_file("inner/cpuset.cpus", "%d", last->id);
	await_procs(1);
	CHECK_EQ(weft_node_procs(last->node), 1);
	shuffle_bound();
	write_file("inner/cpuset.cpus", "0-%d", last->id);
	await_procs(count);
	shuffle_tasks(WEFT_NODE_STRICT, check_at_home);
}
