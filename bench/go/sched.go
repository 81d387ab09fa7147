package main

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// together runs body(0) to body(count - 1) as goroutines, and awaits them.
func together(count int, body func(int)) {
	var group sync.WaitGroup
	group.Add(count)
	for i := range count {
		go func() {
			defer group.Done()
			body(i)
		}()
	}
	group.Wait()
}

var (
	total   atomic.Int64
	spawned sync.WaitGroup
)

func addOne() {
	total.Add(1)
	spawned.Done()
}

func spawn() float64 {
	const rounds, tasks = 2000, 1000
	start := time.Now()
	for range rounds {
		spawned.Add(tasks)
		for range tasks {
			go addOne()
		}
		spawned.Wait()
	}
	expect(total.Load(), rounds*tasks)
	return nsEach(start, rounds*tasks)
}

func yield() float64 {
	const tasks, yields = 100, 50_000
	start := time.Now()
	together(tasks, func(int) {
		for range yields {
			runtime.Gosched()
		}
		total.Add(yields)
	})
	expect(total.Load(), tasks*yields)
	return nsEach(start, tasks*yields)
}

// tree sums leaf(first) to leaf(first + size - 1), with one goroutine for each node.
func tree(first, size int64, leaf func(int64) int64) int64 {
	if size == 1 {
		return leaf(first)
	}
	var sums [10]int64
	var group sync.WaitGroup
	group.Add(len(sums))
	for i := range int64(len(sums)) {
		go func() {
			sums[i] = tree(first+i*(size/10), size/10, leaf)
			group.Done()
		}()
	}
	group.Wait()
	var sum int64
	for _, part := range sums {
		sum += part
	}
	return sum
}

func skynet() float64 {
	const leaves, tasks = 1_000_000, 1_111_111
	start := time.Now()
	expect(tree(0, leaves, func(i int64) int64 { return i }), sumBelow(leaves))
	return nsEach(start, tasks)
}

func crunchLeaf(i int64, steps int) int64 {
	if crunch(uint64(i)+1, steps) == 0 {
		return 0
	}
	return i
}

func forkjoin() float64 {
	const leaves, steps = 10_000, 25_000
	start := time.Now()
	expect(tree(0, leaves, func(i int64) int64 { return crunchLeaf(i, steps) }), sumBelow(leaves))
	return msSince(start)
}

func compute() float64 {
	tasks := 4 * runtime.GOMAXPROCS(0)
	start := time.Now()
	together(tasks, func(i int) { total.Add(crunchLeaf(int64(i), 200_000_000)) })
	expect(total.Load(), sumBelow(int64(tasks)))
	return msSince(start)
}

func timers() float64 {
	const tasks, sleeps = 100_000, 10
	start := cpuTime()
	together(tasks, func(i int) {
		for j := range sleeps {
			time.Sleep(time.Duration(1+(i+j)%10) * time.Millisecond)
		}
		total.Add(sleeps)
	})
	expect(total.Load(), tasks*sleeps)
	return float64(cpuTime()-start) / (tasks * sleeps)
}

func sleep() float64 {
	return lateness(100 * time.Microsecond)
}

// A hog counts its laps, on a cache line of its own.
type hog struct {
	laps atomic.Int64
	_    [120]byte
}

func startHogs(count int) []hog {
	all := make([]hog, count)
	for i := range all {
		go func() {
			for x := uint64(1); x != 0; x = crunch(x, 1000) {
				all[i].laps.Add(1)
			}
		}()
	}
	for i := range all {
		for all[i].laps.Load() == 0 {
			time.Sleep(time.Millisecond)
		}
	}
	return all
}

func hogs() float64 {
	startHogs(runtime.GOMAXPROCS(0))
	return lateness(time.Millisecond)
}

func blocking() float64 {
	const tasks, calls = 200, 20
	start := time.Now()
	together(tasks, func(int) {
		for range calls {
			left := syscall.NsecToTimespec(1e6)
			for syscall.Nanosleep(&left, &left) == syscall.EINTR {
			}
			total.Add(1)
		}
	})
	expect(total.Load(), tasks*calls)
	return msSince(start)
}

// The difference is small beside the noise, so this compares the best of many short batches.
func syscallCost() float64 {
	const batches, calls = 200, 5000
	parent := int64(syscall.Getppid())
	bare, announced := 1e9, 1e9
	for range batches {
		var sum uintptr
		start := time.Now()
		for range calls {
			pid, _, _ := syscall.RawSyscall(syscall.SYS_GETPPID, 0, 0, 0)
			sum += pid
		}
		bare = min(bare, nsEach(start, calls))
		start = time.Now()
		for range calls {
			pid, _, _ := syscall.Syscall(syscall.SYS_GETPPID, 0, 0, 0)
			sum += pid
		}
		announced = min(announced, nsEach(start, calls))
		expect(int64(sum), 2*calls*parent)
	}
	return announced - bare
}

// park starts goroutines that wait on a channel, and returns once all have started.
func park(tasks int, done <-chan struct{}) {
	var started sync.WaitGroup
	started.Add(tasks)
	spawned.Add(tasks)
	for range tasks {
		go func() {
			started.Done()
			<-done
			addOne()
		}()
	}
	started.Wait()
}

func parked() float64 {
	const tasks = 1_000_000
	done := make(chan struct{})
	before := memory()
	park(tasks, done)
	used := memory() - before
	close(done)
	spawned.Wait()
	expect(total.Load(), tasks)
	return float64(used) / tasks
}

func cancel() float64 {
	const rounds, tasks = 20, 10_000
	var spent time.Duration
	for range rounds {
		ctx, stop := context.WithCancel(context.Background())
		park(tasks, ctx.Done())
		start := time.Now()
		stop()
		spawned.Wait()
		spent += time.Since(start)
	}
	expect(total.Load(), rounds*tasks)
	return float64(spent) / (rounds * tasks)
}
