/* What an idle runtime costs, and what it gives back. */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/sched/helpers.h"

/* How often the kernel has put one of weft's threads on a CPU, or taken it off. */
static long switches_of(const char *thread)
{
	char line[300];
	bool is_ours = false;
	long total = 0;

	(void)snprintf(line, sizeof line, "/proc/self/task/%s/status", thread);

	FILE *file = fopen(line, "re");

	while (file && fgets(line, sizeof line, file)) {
		is_ours |= !strncmp(line, "Name:\tweft", 10);
		if (is_ours && strstr(line, "ctxt_switches:"))
			total += strtol(strchr(line, ':') + 1, NULL, 10);
	}
	if (file)
		(void)fclose(file);
	return total;
}

static long count_switches(void)
{
	DIR *folder = opendir("/proc/self/task");
	long total = 0;

	CHECK(folder);
	for (const struct dirent *entry; (entry = readdir(folder));)
		total += switches_of(entry->d_name);
	closedir(folder);
	return total;
}

static _Atomic int peers[8];

static int open_connection(void *index)
{
	peers[as_int(index)] = start_echo();
	return 0;
}

static void ask_all(void)
{
	for (size_t i = 0; i < COUNT_OF(peers); i++) {
		put_byte(peers[i]);
		take_byte(peers[i]);
	}
}

static int64_t time_without_a_switch(void)
{
	static long seen;
	static int64_t changed_at;
	long switches = count_switches();

	CHECK(switches);
	if (switches != seen)
		changed_at = weft_now();
	seen = switches;
	return weft_now() - changed_at;
}

static _Atomic bool stop;

static int spin_until_stopped(void *unused)
{
	(void)unused;
	SPIN_UNTIL(stop);
	return 0;
}

static void check_idle_server(weft_netpoll netpoll)
{
	CHECK_EQ(weft_start(CONFIG(.procs = 2, .netpoll = netpoll)), 0);
	finish(start_many(COUNT_OF(peers), open_connection));
	ask_all();
	/* That is longer than any period in the runtime. */
	REPEAT_UNTIL(time_without_a_switch() > 1200 * MS, usleep(50000));

	/* Only sysmon can get the answers past these, so it must have woken again. */
	weft_group *spinners = start_many(4, spin_until_stopped);

	ask_all();
	stop = true;
	finish(spinners);
	CHECK_EQ(weft_stop(), 0);
}

Test(idle, server_wakes_no_thread)
{
	check_idle_server(WEFT_NETPOLL_AUTO);
}

Test(idle, server_wakes_no_thread_on_epoll)
{
	check_idle_server(WEFT_NETPOLL_EPOLL);
}

static _Atomic int parked;

static long memory_bytes(void)
{
	return (process_status("RssAnon") + process_status("VmPTE")) * 1024;
}

static int park(void *unused)
{
	parked++;
	return sleep_until_cancelled(unused);
}

static weft_group *park_more(int count)
{
	int total = parked + count;
	weft_group *group = start_many(count, park);

	EVENTUALLY(parked == total);
	return group;
}

static void park_a_burst(void)
{
	enum {
		BURST = 50000
	};
	weft_group *first = park_more(1000);
	long before = memory_bytes();
	weft_group *burst = park_more(BURST);

	CHECK_OP((memory_bytes() - before) / BURST, <=, 4900);
	weft_group_free(burst);
	/* Only the tasks' descriptors stay. */
	REPEAT_UNTIL((memory_bytes() - before) / BURST < 300, weft_sleep(50 * MS));
	weft_group_free(park_more(2000));
	weft_group_free(first);
}

Test(idle, parked_task_costs_a_page_until_the_burst_is_over)
{
	SKIP_UNLESS_NATIVE();
	if (getpagesize() != 4096)
		cr_skip_test("the budget is for 4 KiB pages");
	run_in_task(CONFIG(.procs = 2), park_a_burst);
}

static void queue_a_burst(void)
{
	long before = memory_bytes();
	weft_group *burst = start_many(50000, do_nothing);

	CHECK_OP((memory_bytes() - before) / 50000, <, 300);
	finish(burst);
}

Test(idle, task_has_no_stack_until_it_runs)
{
	SKIP_UNLESS_NATIVE();
	run_in_task(CONFIG(.procs = 1, .flags = WEFT_NO_SYSMON), queue_a_burst);
}
