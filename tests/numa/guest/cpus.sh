# shellcheck shell=dash
# Starts the guest's other CPUs, once its kernel has finished rewriting its own code.
#
# Linux switches a static key by putting a breakpoint on the instruction for a moment. QEMU before
# 8.1 can keep a translation that another CPU made in that moment. Every CPU that gets there then
# traps, and the guest hangs or panics. So it boots with one CPU, and first uses each feature whose
# key the tests would switch. A kprobe on jump_label_update() lists the keys that are left.
#
# Two are: SMT's, switched while only two CPUs are up, and one that only a write of a quota reads.
# The key for cpusets stays on because init never removes the group that it has made.

# Quotas. This key stays on when the group has gone.
mkdir /sys/fs/cgroup/quota
echo 100000 >/sys/fs/cgroup/quota/cpu.max
rmdir /sys/fs/cgroup/quota

# The secrets for TCP and UDP, which are made at first use.
for address in 127.0.0.1 ::1; do
	nc -l -p 1 -e true &
	until nc "$address" 1 </dev/null; do :; done
	wait
	nslookup localhost "$address"
done >/dev/null 2>&1

for online in /sys/devices/system/cpu/cpu[1-9]*/online; do
	echo 1 >"$online"
done
