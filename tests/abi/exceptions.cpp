// C++ keeps the exceptions in flight and the ones being handled in thread-local state, which must
// follow a task that waits.
#include <criterion/criterion.h>
#include <weft.h>

#include <cfenv>
#include <cstdlib>
#include <exception>
#include <memory>

namespace
{

constexpr int tasks = 16;
constexpr int laps = 10;
constexpr int terminated = 42;

struct Error {
	int owner;
};

// Lets the other tasks run, and perhaps moves this one to another thread.
void wait_a_little()
{
	weft_yield();
	weft_sleep(10 * WEFT_MICROSECOND);
}

[[noreturn]] __attribute__((noinline)) void raise_error(int owner)
{
	throw Error{owner};
}

int owner_of_current_exception()
{
	try {
		throw;
	} catch (const Error &error) {
		return error.owner;
	}
}

using Body = bool(int id);

int repeat(void *body)
{
	for (int lap = 0; lap < laps; lap++)
		if (!reinterpret_cast<Body *>(body)(static_cast<int>(weft_task_id())))
			return -EPROTO;
	return 0;
}

int start_tasks(void *body)
{
	weft_group *group = weft_group_new(0);
	int error = group ? 0 : -ENOMEM;

	for (int i = 0; i < tasks && !error; i++)
		error = weft_group_go(group, repeat, body);
	if (!error && weft_group_wait(group, &error, WEFT_FOREVER))
		error = -EINTR;
	weft_group_free(group);
	return error;
}

void assert_in_many_tasks(Body *body)
{
	cr_assert_eq(weft_run(nullptr, start_tasks, reinterpret_cast<void *>(body)), 0);
}

void wait_then_count(int *in_flight)
{
	wait_a_little();
	*in_flight = std::uncaught_exceptions();
}

} // namespace

Test(exceptions, are_caught_after_a_wait)
{
	assert_in_many_tasks([](int id) {
		try {
			wait_a_little();
			raise_error(id);
		} catch (const Error &error) {
			return error.owner == id;
		}
	});
}

Test(exceptions, stay_with_a_task_that_waits_in_a_catch_block)
{
	assert_in_many_tasks([](int id) {
		bool right = !std::current_exception();

		try {
			raise_error(id);
		} catch (...) {
			wait_a_little();
			try {
				raise_error(-id);
			} catch (...) {
				wait_a_little();
				right &= owner_of_current_exception() == -id;
			}
			wait_a_little();
			right &= owner_of_current_exception() == id;
		}
		return right && !std::current_exception();
	});
}

Test(exceptions, stay_with_a_task_that_waits_while_unwinding)
{
	assert_in_many_tasks([](int id) {
		int in_flight = -1;

		try {
			std::unique_ptr<int, void (*)(int *)> guard(&in_flight, wait_then_count);

			raise_error(id);
		} catch (const Error &error) {
			return error.owner == id && in_flight == 1 && !std::uncaught_exceptions();
		}
	});
}

Test(exceptions, that_leave_a_task_call_terminate, .exit_code = terminated)
{
	std::set_terminate([] { std::_Exit(owner_of_current_exception()); });
	weft_run(
		nullptr,
		[](void *) -> int {
			wait_a_little();
			raise_error(terminated);
		},
		nullptr);
}

Test(floating_point, rounding_mode_and_registers_stay_with_a_task)
{
	assert_in_many_tasks([](int id) {
		int mode = id % 2 ? FE_UPWARD : FE_DOWNWARD;
		volatile double source = id;
		double a = source + 1, b = source + 2, c = source + 3, d = source + 4;
		double e = source + 5, f = source + 6, g = source + 7, h = source + 8;

		std::fesetround(mode);
		wait_a_little();

		bool right = std::fegetround() == mode && a == source + 1 && b == source + 2 &&
			     c == source + 3 && d == source + 4 && e == source + 5 &&
			     f == source + 6 && g == source + 7 && h == source + 8;

		std::fesetround(FE_TONEAREST);
		return right;
	});
}
