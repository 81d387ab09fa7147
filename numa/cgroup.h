/* The CPU quota of the process's control group. */
#pragma once

/*
 * Returns the tightest quota of the group and of every parent that a mount shows, in CPUs, or 0 if
 * there is none. The arguments name files in the formats of /proc/self/cgroup and
 * /proc/self/mountinfo. Takes no lock.
 */
double wf_cgroup_quota_from(const char *cgroup_file, const char *mountinfo_file);

/* The same for this process. Keeps errno. */
double wf_cgroup_quota(void);
