/* weft-info, on this machine and on made-up ones. */
#include "tests/numa/scratch.h"
#include "tests/numa/where.h"

#include <numa.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* The exit status of a child that the system would not let run. */
#define CANNOT_RUN 77

static char report[1 << 18];
static const char *argument;

static void exec_info(void)
{
	dup2(STDERR_FILENO, STDOUT_FILENO);
	execl(getenv("WEFT_INFO"), "weft-info", argument, NULL);
	/* An emulator of user code cannot start a program of its guest's kind. */
	_exit(errno == ENOEXEC ? CANNOT_RUN : 1);
}

static void run_info(void (*body)(void), int expected)
{
	cr_assert(getenv("WEFT_INFO"), "WEFT_INFO must name the program");

	int status = run_in_child(body, report, sizeof report);

	if (WIFEXITED(status) && WEXITSTATUS(status) == CANNOT_RUN)
		cr_skip_test("cannot start weft-info this way here");
	cr_assert(WIFEXITED(status) && WEXITSTATUS(status) == expected, "%#x: %s", status, report);
}

static void assert_reported(const char *text)
{
	cr_assert(strstr(report, text), "no \"%s\" in:\n%s", text, report);
}

static void exec_with_few_descriptors(void)
{
	CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, 512}));
	exec_info();
}

Test(info, reports_settings_and_a_low_limit_with_its_remedy)
{
	setenv("WEFT_PROCS", "3", 1);
	setenv("WEFT_NETPOLL", "epoll", 1);
	run_info(exec_with_few_descriptors, 0);
	assert_reported("Ps       3 (set by WEFT_PROCS)\n");
	assert_reported("Poller   epoll (");
	assert_reported("Descriptors    256  LOW\n");
	assert_reported("ulimit -n 512;");
	assert_reported("\nMappings ");
	assert_reported("\nLocked memory ");
}

Test(info, auto_is_no_setting)
{
	setenv("WEFT_PROCS", " Auto", 1);
	run_info(exec_info, 0);
	cr_assert(!strstr(report, "set by"), "%s", report);
}

Test(info, names_a_bad_argument_or_variable)
{
	setenv("WEFT_PROCS", "many", 1);
	run_info(exec_info, 1);
	assert_reported("WEFT_PROCS");
	argument = "--nodes";
	run_info(exec_info, 2);
	assert_reported("unknown argument '--nodes'");
}

/* Makes a node's folder as sysfs has it. cpu is below 32, or -1 for none. */
static void make_node(int node, int cpu, const char *distances)
{
	char path[64];

	snprintf(path, sizeof path, "node%d/cpumap", node);
	write_file(path, "%08x\n", cpu < 0 ? 0 : 1U << cpu);
	snprintf(path, sizeof path, "node%d/distance", node);
	write_file(path, "%s\n", distances);
	snprintf(path, sizeof path, "node%d/meminfo", node);
	write_file(path, "Node %d MemTotal: 1024 kB\nNode %d MemFree: 1024 kB\n", node, node);
}

/* Shows the scratch folder, to this process alone, as the machine's nodes. */
static void exec_on_made_up_nodes(void)
{
	if (unshare(CLONE_NEWUSER | CLONE_NEWNS) ||
	    mount(".", "/sys/devices/system/node", "none", MS_BIND, NULL))
		_exit(CANNOT_RUN);
	exec_info();
}

static void enter_two_cpus(void)
{
	cpu_set_t two = {0};

	enter_scratch();
	setenv("WEFT_PROCS", "2", 1);
	CPU_SET(0, &two);
	CPU_SET(1, &two);
	sched_setaffinity(0, sizeof two, &two);
}

static void run_on_made_up_nodes(void)
{
	cpu_set_t mask = mask_of(0);

	if (CPU_COUNT(&mask) != 2)
		cr_skip_test("CPUs 0 and 1 are not both usable");
	run_info(exec_on_made_up_nodes, 0);
	cr_assert(!strstr(report, "libnuma"), "%s", report);
}

TestSuite(made_up, .init = enter_two_cpus, .fini = leave_scratch);

Test(made_up, nodes_with_a_gap_get_procs_only_where_there_are_cpus)
{
	make_node(0, 0, "10 20 30");
	make_node(1, -1, "20 10 40");
	make_node(3, 1, "30 40 10");
	run_on_made_up_nodes();
	assert_reported("\n   1     0  ");
	assert_reported("\n       3   30   40   10\n");
	assert_reported("Cache\n   0     0     0  ");
	assert_reported("\n   1     3     1  ");
}

Test(made_up, nodes_need_not_include_zero)
{
	if (numa_max_possible_node() < 7)
		cr_skip_test("libnuma sees no node past those that this kernel was built for");
	make_node(4, -1, "10 20 20 20");
	make_node(5, 1, "20 10 20 25");
	make_node(6, -1, "20 20 10 20");
	make_node(7, 0, "20 25 20 10");
	run_on_made_up_nodes();
	assert_reported("\nDistance    4    5    6    7\n");
	assert_reported("\n       5   20   10   20   25\n");
	assert_reported("Cache\n   0     5     1  ");
	assert_reported("\n   1     7     0  ");
}

Test(made_up, hidden_nodes_count_as_one)
{
	run_on_made_up_nodes();
	assert_reported("\n   0     2  ");
	cr_assert(!strstr(report, "Distance"), "%s", report);
}
