// Go's side of the benchmarks. Each workload matches the one of the same name in ../weft.
package main

import (
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

type workload struct {
	unit string
	run  func() float64
}

var workloads = map[string]workload{
	"spawn":       {"ns/task", spawn},
	"yield":       {"ns/yield", yield},
	"pingpong":    {"ns/trip", pingpong},
	"mpmc":        {"ns/item", mpmc},
	"select":      {"ns/item", selectFour},
	"mutex":       {"ns/lock", mutex},
	"skynet":      {"ns/task", skynet},
	"timers":      {"ns/sleep", timers},
	"sleep":       {"us", sleep},
	"hogs":        {"us", hogs},
	"blocking":    {"ms", blocking},
	"syscall":     {"ns", syscallCost},
	"parked":      {"bytes/task", parked},
	"large":       {"ns/item", large},
	"deadlines":   {"ns/trip", deadlines},
	"cancel":      {"ns/task", cancel},
	"rwlock":      {"ns/lock", rwlock},
	"forkjoin":    {"ms", forkjoin},
	"compute":     {"ms", compute},
	"udp":         {"ns/trip", udp},
	"tls":         {"ns/trip", tlsEcho},
	"file":        {"reads/s", fileDirect},
	"file-cached": {"reads/s", fileCached},
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: bench-go NAME [ARGUMENT...]")
	}
	name := os.Args[1]
	if serve, ok := servers[name]; ok {
		log.Fatal(serve(argument(0)))
	}
	w, ok := workloads[name]
	if !ok {
		log.Fatalf("there is no workload %q", name)
	}
	fmt.Printf("%s %.2f %s\n", name, w.run(), w.unit)
}

func argument(i int) string {
	if len(os.Args) <= i+2 {
		log.Fatalf("%s needs another argument", os.Args[1])
	}
	return os.Args[i+2]
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func expect(got, want int64) {
	if got != want {
		log.Fatalf("wrong result: %d, not %d", got, want)
	}
}

// sumBelow returns 0 + 1 + ... + (n - 1).
func sumBelow(n int64) int64 {
	return n * (n - 1) / 2
}

func nsEach(start time.Time, count int) float64 {
	return float64(time.Since(start)) / float64(count)
}

func msSince(start time.Time) float64 {
	return time.Since(start).Seconds() * 1e3
}

func cpuTime() int64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}

// memory returns the resident set plus the page tables, in bytes.
func memory() (total int64) {
	for _, line := range strings.Split(string(must(os.ReadFile("/proc/self/status"))), "\n") {
		if strings.HasPrefix(line, "VmRSS:") || strings.HasPrefix(line, "VmPTE:") {
			total += must(strconv.ParseInt(strings.Fields(line)[1], 10, 64)) * 1024
		}
	}
	return total
}

// lateness sleeps again and again for a second, and returns the 95th percentile of the excess in
// microseconds.
func lateness(length time.Duration) float64 {
	var late []time.Duration
	for begin := time.Now(); len(late) < 1000 && time.Since(begin) < time.Second; {
		start := time.Now()
		time.Sleep(length)
		late = append(late, time.Since(start)-length)
	}
	return percentileUs(late, 95)
}

func percentileUs(times []time.Duration, percent int) float64 {
	slices.Sort(times)
	return float64(times[(len(times)*percent+99)/100-1]) / 1e3
}

// crunch takes steps of a xorshift generator, which never reaches zero.
func crunch(x uint64, steps int) uint64 {
	for range steps {
		x ^= x << 13
		x ^= x >> 7
		x ^= x << 17
	}
	return x
}
