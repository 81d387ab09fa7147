#include "runtime/measure/cpu.h"

#include <sys/resource.h>
#include <weft/base.h>

#include "base/clock.h"
#include "base/compiler.h"

static int64_t process_cpu_time(pid_t process)
{
	struct timespec used;
	clockid_t clock;

	if (!process || clock_getcpuclockid(process, &clock) || clock_gettime(clock, &used))
		return -1;
	return wf_timespec_ns(used);
}

struct cpu_time wf_cpu_read(pid_t server)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return (struct cpu_time){
		usage.ru_utime.tv_sec * WEFT_SECOND + usage.ru_utime.tv_usec * WEFT_MICROSECOND,
		usage.ru_stime.tv_sec * WEFT_SECOND + usage.ru_stime.tv_usec * WEFT_MICROSECOND,
		process_cpu_time(server),
	};
}

void wf_cpu_mark(struct cpu_mark *mark, pid_t server)
{
	if (!PEEK(mark->taken) && !atomic_exchange(&mark->taken, true))
		mark->time = wf_cpu_read(server);
}
