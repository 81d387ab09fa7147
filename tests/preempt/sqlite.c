/* A real library, unmodified: it computes, takes pthread locks, sleeps and calls fsync(). */
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/sched/helpers.h"

enum {
	TASKS = 50,
	COMMITS = 2,
};

static char path[] = "/var/tmp/weft-test-XXXXXX";
static struct client client;
static _Atomic int queries_with_answers;

static sqlite3 *open_database(void)
{
	sqlite3 *database;

	CHECK_EQ(sqlite3_open(path, &database), SQLITE_OK);
	CHECK_EQ(sqlite3_busy_timeout(database, 100000), SQLITE_OK);
	return database;
}

/* Returns the first column of the first row, or 0. */
static int64_t run(sqlite3 *database, const char *sql, int64_t parameter)
{
	sqlite3_stmt *statement;

	CHECK_EQ(sqlite3_prepare_v2(database, sql, -1, &statement, NULL), SQLITE_OK);
	if (sqlite3_bind_parameter_count(statement))
		CHECK_EQ(sqlite3_bind_int64(statement, 1, parameter), SQLITE_OK);

	int64_t value =
		sqlite3_step(statement) == SQLITE_ROW ? sqlite3_column_int64(statement, 0) : 0;

	CHECK_EQ(sqlite3_finalize(statement), SQLITE_OK);
	return value;
}

static int query_and_commit(void *index)
{
	int64_t terms = rounds(100000) + as_int(index);
	sqlite3 *database = open_database();
	int answers = client.answers;

	CHECK_EQ(run(database,
		     "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) "
		     "SELECT sum(i) FROM n",
		     terms),
		 terms * (terms + 1) / 2);
	queries_with_answers += client.answers > answers;
	for (int i = 0; i < COMMITS; i++)
		run(database, "INSERT INTO log VALUES (?)", as_int(index));
	CHECK_EQ(sqlite3_close(database), SQLITE_OK);
	return 0;
}

TASK_TEST(sqlite, fifty_tasks_on_one_proc_leave_an_echo_server_answering, .procs = 1)
{
	CHECK_EQ(close(mkstemp(path)), 0);

	sqlite3 *database = open_database();
	int64_t start = weft_now();

	run(database, "CREATE TABLE log (task)", 0);
	client_start(&client);
	finish(start_many(TASKS, query_and_commit));
	client_stop(&client);

	int64_t elapsed = weft_now() - start;

	CHECK_EQ(run(database, "SELECT count(*) FROM log", 0), TASKS * COMMITS);
	CHECK_EQ(run(database, "SELECT sum(task) FROM log", 0), COMMITS * TASKS * (TASKS - 1) / 2);
	CHECK_EQ(run(database, "SELECT integrity_check = 'ok' FROM pragma_integrity_check", 0), 1);
	CHECK_EQ(sqlite3_close(database), SQLITE_OK);
	CHECK_EQ(unlink(path), 0);
	dprintf(STDERR_FILENO, "%d answers in %lld ms; the longest took %lld ms\n", client.answers,
		(long long)(elapsed / MS), (long long)(client.longest_wait_ns / MS));
	CHECK_OP(client.longest_wait_ns, <, elapsed / 2);
	if (slowdown() == 1)
		CHECK_OP(queries_with_answers, >, TASKS / 2);
}
