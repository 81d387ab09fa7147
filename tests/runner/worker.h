/* One test, in a process of its own. */
#pragma once

#include <criterion/criterion.h>

/* What a worker tells the runner, in shared memory, since the exit status belongs to the test. */
struct outcome {
	bool failed;
	bool skipped;
};

/* suite may be NULL. */
_Noreturn void run_worker(const struct criterion_test *test, const struct criterion_suite *suite,
			  struct outcome *outcome);
