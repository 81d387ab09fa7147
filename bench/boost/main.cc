// Boost.Fiber's side of the benchmarks, with work stealing on every CPU. Each workload matches the
// one of the same name in ../weft.
#include <array>
#include <atomic>
#include <boost/fiber/all.hpp>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <malloc.h>
#include <sched.h>
#include <thread>
#include <vector>

namespace
{

namespace fibers = boost::fibers;
using steady = std::chrono::steady_clock;

std::atomic<int64_t> total;

void expect(int64_t got, int64_t want)
{
	if (got == want)
		return;
	std::fprintf(stderr, "wrong result: %ld, not %ld\n", got, want);
	std::_Exit(1);
}

int64_t sum_below(int64_t n)
{
	return n * (n - 1) / 2;
}

double ns_each(steady::time_point start, int64_t count)
{
	return std::chrono::duration<double, std::nano>(steady::now() - start).count() / count;
}

// The default of 128 KiB is where malloc turns to mmap. Boost's own benchmarks go smaller too.
template <typename Body> fibers::fiber start_fiber(fibers::launch policy, Body body)
{
	return {policy, std::allocator_arg, fibers::fixedsize_stack(16 << 10), body};
}

template <typename Body> void together(int count, Body body)
{
	std::vector<fibers::fiber> all;
	all.reserve(count);
	for (int i = 0; i < count; i++)
		all.push_back(start_fiber(fibers::launch::post, body));
	for (auto &fiber : all)
		fiber.join();
}

double spawn()
{
	auto start = steady::now();
	for (int round = 0; round < 2000; round++)
		together(1000, [] { total++; });
	expect(total, 2'000'000);
	return ns_each(start, 2'000'000);
}

double yield()
{
	auto start = steady::now();
	together(100, [] {
		for (int i = 0; i < 50'000; i++)
			boost::this_fiber::yield();
		total += 50'000;
	});
	expect(total, 5'000'000);
	return ns_each(start, 5'000'000);
}

double pingpong()
{
	constexpr int64_t trips = 2'000'000;
	fibers::unbuffered_channel<int64_t> ping, pong;
	auto start = steady::now();
	auto partner = start_fiber(fibers::launch::post, [&] {
		for (int64_t value : ping)
			pong.push(value + 1);
	});
	int64_t value = 0;
	for (int64_t i = 0; i < trips; i++) {
		ping.push(value);
		value = pong.value_pop();
	}
	ping.close();
	partner.join();
	expect(value, trips);
	return ns_each(start, trips);
}

double mpmc()
{
	constexpr int64_t each = 1'000'000;
	fibers::buffered_channel<int64_t> channel(128);
	auto start = steady::now();
	auto senders = start_fiber(fibers::launch::post, [&] {
		together(4, [&] {
			for (int64_t i = 0; i < each; i++)
				channel.push(i);
		});
		channel.close();
	});
	together(4, [&] {
		int64_t sum = 0;
		for (int64_t item; channel.pop(item) == fibers::channel_op_status::success;)
			sum += item;
		total += sum;
	});
	senders.join();
	expect(total, 4 * sum_below(each));
	return ns_each(start, 4 * each);
}

double mutex()
{
	fibers::mutex lock;
	int64_t count = 0;
	auto start = steady::now();
	together(100, [&] {
		for (int i = 0; i < 100'000; i++) {
			std::lock_guard<fibers::mutex> held(lock);
			count++;
		}
	});
	expect(count, 10'000'000);
	return ns_each(start, 10'000'000);
}

// A child runs at once, as in Boost's own version. Otherwise a million stacks would be live.
int64_t tree(int64_t first, int64_t size)
{
	if (size == 1)
		return first;
	std::array<int64_t, 10> sums{};
	std::array<fibers::fiber, 10> children;
	for (int i = 0; i < 10; i++)
		children[i] = start_fiber(fibers::launch::dispatch, [&sums, i, first, size] {
			sums[i] = tree(first + i * (size / 10), size / 10);
		});
	int64_t sum = 0;
	for (int i = 0; i < 10; i++) {
		children[i].join();
		sum += sums[i];
	}
	return sum;
}

double skynet()
{
	auto start = steady::now();
	expect(tree(0, 1'000'000), sum_below(1'000'000));
	return ns_each(start, 1'111'111);
}

const struct {
	const char *name;
	const char *unit;
	double (*run)();
} workloads[] = {
	{"spawn", "ns/task", spawn},       {"yield", "ns/yield", yield},
	{"pingpong", "ns/trip", pingpong}, {"mpmc", "ns/item", mpmc},
	{"mutex", "ns/lock", mutex},       {"skynet", "ns/task", skynet},
};

// The workers steal until the process ends.
void start_workers()
{
	cpu_set_t cpus;
	sched_getaffinity(0, sizeof cpus, &cpus);
	unsigned count = CPU_COUNT(&cpus);
	if (count == 1)
		return; // With nobody to steal from, work_stealing would search for ever.
	for (unsigned i = 1; i < count; i++)
		std::thread([count] {
			fibers::use_scheduling_algorithm<fibers::algo::work_stealing>(count);
			fibers::promise<void> never;
			never.get_future().wait();
		}).detach();
	fibers::use_scheduling_algorithm<fibers::algo::work_stealing>(count);
}

} // namespace

int main(int argc, char **argv)
{
	for (const auto &workload : workloads) {
		if (argc != 2 || std::strcmp(argv[1], workload.name) != 0)
			continue;
		// Or malloc returns the stacks to the kernel after each round, and spawn crawls.
		mallopt(M_TRIM_THRESHOLD, 1 << 30);
		start_workers();
		std::printf("%s %.2f %s\n", workload.name, workload.run(), workload.unit);
		std::fflush(stdout);
		std::_Exit(0);
	}
	std::fputs("usage: bench-boost NAME\n", stderr);
	return 2;
}
