/* Misuse aborts with a message that names the mistake. On a plain thread, task calls do nothing. */
#include <unistd.h>

#include "tests/sched/helpers.h"

static void (*mistake)(void);

static void make_mistake_in_task(void)
{
	run_in_task(CONFIG(.procs = 1), mistake);
}

static void yield_in_announced_call(void)
{
	weft_syscall_enter();
	weft_yield();
}

static void stop_world(void)
{
	CHECK_EQ(weft_world_stop(), 0);
}

static void stop_world_twice(void)
{
	stop_world();
	stop_world();
}

static void sleep_with_world_stopped(void)
{
	stop_world();
	weft_sleep(1000);
}

static void resize_with_world_stopped(void)
{
	stop_world();
	weft_set_procs(2);
}

static void list_tasks(void)
{
	weft_world_each_task(NULL, NULL);
}

static void nest_sections_for_ever(void)
{
	for (int i = 0; i < 100000; i++)
		weft_preempt_disable();
}

Test(misuse, is_named)
{
	static const struct {
		void (*mistake)(void);
		const char *message;
	} cases[] = {
		{weft_syscall_exit, "weft_syscall_exit: the task has not called"},
		{weft_syscall_enter, "between weft_syscall_enter() and weft_syscall_exit()"},
		{yield_in_announced_call, "between weft_syscall_enter() and weft_syscall_exit()"},
		{weft_thread_unlock, "weft_thread_unlock: the task is not locked"},
		{weft_preempt_enable, "weft_preempt_enable: the task has not called"},
		{nest_sections_for_ever, "weft_preempt_disable: sections are nested"},
		{weft_shield_end, "weft_shield_end: the task has no shield"},
		{weft_world_start, "weft_world_start: the caller has not stopped"},
		{list_tasks, "weft_world_each_task: the caller has not stopped"},
		{stop_world_twice, "weft_world_stop: the caller has already stopped"},
		{stop_world, "has the world stopped"},
		{sleep_with_world_stopped, "has the world stopped"},
		{resize_with_world_stopped, "has the world stopped"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		mistake = cases[i].mistake;
		assert_aborts_with(make_mistake_in_task, cases[i].message);
	}
}

Test(misuse, task_calls_are_harmless_on_a_plain_thread)
{
	weft_syscall_enter();
	weft_syscall_exit();
	weft_thread_lock();
	weft_thread_unlock();
	weft_preempt_disable();
	weft_preempt_enable();
	weft_yield();
	cr_assert(!weft_task_id() && !weft_task_name() && !weft_cancelled());
	cr_assert_eq(weft_task_set_name("thread"), -EPERM);
	cr_assert_eq(weft_read(STDIN_FILENO, &(char){0}, 1, 0), -EPERM);
	cr_assert_eq(weft_call_blocking(do_nothing, NULL), 0);
	cr_assert_eq(weft_sleep(1000), 0);
	cr_assert_eq(weft_world_stop(), -ESRCH);
}
