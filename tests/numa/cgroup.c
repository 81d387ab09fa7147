/* Quotas in made-up hierarchies, whose mount points are relative to a scratch folder. */
#include "numa/cgroup.h"

#include "tests/numa/scratch.h"
#include "tests/support/support.h"

#define V2_MOUNT "30 24 0:26 / v2 rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"

TestSuite(cgroup, .init = enter_scratch, .fini = leave_scratch);

static int hundredths(const char *groups)
{
	write_file("groups", "%s", groups);
	return (int)(wf_cgroup_quota_from("groups", "mounts") * 100);
}

Test(cgroup, version_2_gives_the_tightest_of_the_group_and_its_parents)
{
	write_file("mounts", V2_MOUNT);
	write_file("v2/pod/app/cpu.max", "max 100000\n");
	CHECK_EQ(hundredths("0::/pod/app\n"), 0);
	write_file("v2/pod/app/cpu.max", "150000 100000\n");
	CHECK_EQ(hundredths("0::/pod/app\n"), 150);
	write_file("v2/pod/cpu.max", "400000 100000\n");
	CHECK_EQ(hundredths("0::/pod/app\n"), 150);
	write_file("v2/pod/cpu.max", "25000 50000\n");
	CHECK_EQ(hundredths("0::/pod/app\n"), 50);
	CHECK_EQ(hundredths("0::/pod/app/no:controller\n"), 50);
	CHECK_EQ(hundredths("0::/\n"), 0);
	write_file("v2/cpu.max", "25000 100000\n");
	CHECK_EQ(hundredths("0::/\n"), 25);
	CHECK_EQ(hundredths("0::/pod/app\n"), 25);
}

Test(cgroup, version_1_wins_where_it_has_the_controller)
{
	const char *groups = "5:cpuset:/other\n4:cpuacct,cpu:/pod/app\n0::/pod\n";

	write_file("mounts", V2_MOUNT "31 24 0:27 / set rw - cgroup cgroup rw,cpuset\n"
				      "32 24 0:28 / v1 rw - cgroup cgroup rw,cpuacct,cpu\n");
	write_file("v2/pod/cpu.max", "50000 100000\n");
	write_file("v1/pod/app/cpu.cfs_quota_us", "-1\n");
	write_file("v1/pod/app/cpu.cfs_period_us", "100000\n");
	CHECK_EQ(hundredths(groups), 0);
	write_file("v1/pod/app/cpu.cfs_quota_us", "350000\n");
	CHECK_EQ(hundredths(groups), 350);
	write_file("v1/pod/cpu.cfs_quota_us", "100000\n");
	write_file("v1/pod/cpu.cfs_period_us", "50000\n");
	CHECK_EQ(hundredths(groups), 200);
	CHECK_EQ(hundredths("0::/pod\n4:cpu:/pod/app\n"), 200);
}

Test(cgroup, container_that_sees_only_its_subtree_finds_its_quota)
{
	write_file("mounts",
		   "20 1 0:20 / / rw - overlay overlay lowerdir=%09000d\n"
		   "29 20 0:26 /docker/a wrong ro - cgroup2 cgroup rw\n"
		   "30 20 0:26 /docker/a\\040b my\\040mount ro - cgroup2 cgroup rw\n",
		   0);
	write_file("wrong/cpu.max", "50000 100000\n");
	write_file("my mount/cpu.max", "300000 100000\n");
	write_file("my mount/inner/cpu.max", "200000 100000\n");
	CHECK_EQ(hundredths("0::/docker/a b\n"), 300);
	CHECK_EQ(hundredths("0::/docker/a b/inner\n"), 200);
	CHECK_EQ(hundredths("0::/docker/ab\n"), 0);
}

Test(cgroup, missing_or_garbled_files_mean_no_quota)
{
	static const char *const limits[] = {"", "\n", "150000", "150000 0\n", "0 100000\n", "x y"};

	CHECK_EQ(hundredths("0::/app\n"), 0);
	write_file("mounts", "\nx - cgroup2 \n" V2_MOUNT);
	for (size_t i = 0; i < sizeof limits / sizeof *limits; i++) {
		write_file("v2/app/cpu.max", "%s", limits[i]);
		CHECK_EQ(hundredths("0::/app\n"), 0);
	}
	write_file("v2/cpu.max", "100000 100000\n");
	CHECK_EQ(hundredths("nonsense\n0:\n0::/app\n"), 100);
	CHECK_EQ(hundredths("0::/../outside\n"), 0);
	CHECK_EQ(hundredths("0::app\n"), 0);
	CHECK_EQ(hundredths(""), 0);
}
