"""The table of workloads: who takes part, how each is measured, and weft's targets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from . import measure
from .measure import Sample, Side, Trial

PEERS = ("go", "tokio", "boost", "fasthttp", "fio", "uring")
SETS = {"table": ("scheduler", "io"), "wide": ("wide",), "all": ("scheduler", "io", "wide")}


@dataclass(frozen=True)
class Ratio:
    """weft is this many times as good as the best of some sides, by default of all the others."""

    times: float
    against: Sequence[str] = ()
    metric: str = "value"


@dataclass(frozen=True)
class Bound:
    """weft's own figure is this good or better."""

    limit: float
    metric: str = "value"


@dataclass(frozen=True)
class Workload:
    name: str
    section: str
    work: str
    unit: str
    sides: Mapping[str, Side]
    targets: Sequence[Ratio | Bound]
    sample: Callable[[Trial], Sample] = measure.program
    tools: Sequence[str] = ()
    cpus: int = 1


def each(word: str, peers: str = "go") -> dict[str, Side]:
    return {name: Side(name, [word]) for name in ["weft", *peers.split()]}


def scheduler(name: str, work: str, unit: str, peers: str, target: Ratio | Bound) -> Workload:
    return Workload(name, "scheduler", work, unit, each(name, peers), [target])


SCHEDULER = [
    scheduler("spawn", "2,000 rounds: start 1,000 tasks that add to one atomic, await them",
              "ns/task", "go tokio boost", Ratio(5)),
    scheduler("yield", "100 tasks yield 50,000 times each", "ns/yield", "go tokio boost", Ratio(4)),
    scheduler("pingpong", "two tasks, two unbuffered channels, 2M round trips",
              "ns/trip", "go tokio boost", Ratio(3)),
    scheduler("mpmc", "4 senders, 4 receivers, capacity 128, 4M items",
              "ns/item", "go boost", Ratio(3)),
    scheduler("select", "one task selects over 4 channels of capacity 16, each fed by a task, "
              "2M items", "ns/item", "go tokio", Ratio(2)),
    scheduler("mutex", "100 tasks lock, add and unlock 100,000 times each",
              "ns/lock", "go tokio boost", Ratio(2)),
    scheduler("skynet", "a 10-way tree with 1M leaves; sums travel up",
              "ns/task", "go tokio boost", Ratio(2)),
    scheduler("timers", "100,000 tasks sleep 10 times, for 1 to 10 ms",
              "CPU ns/sleep", "go tokio", Ratio(2)),
    scheduler("sleep", "an idle runtime sleeps 100 µs", "p95 µs late", "go tokio", Ratio(10)),
    scheduler("hogs", "a task sleeps 1 ms while one endless loop per P runs",
              "p95 µs late", "go", Ratio(50)),
    scheduler("blocking", "200 tasks each make 20 announced `nanosleep` calls of 1 ms",
              "ms", "go tokio", Ratio(2)),
    scheduler("unannounced", "200 tasks each call a bare `usleep` of 100 ms", "ms", "", Bound(150)),
    scheduler("syscall", "an announced `getppid`, less the bare call", "ns", "go", Ratio(5)),
    scheduler("parked", "1M started tasks wait on a channel; resident set plus page tables",
              "bytes/task", "go tokio", Bound(4900)),
    scheduler("unstarted", "1M tasks that have not run yet; measured likewise",
              "bytes/task", "", Bound(256)),
]


def echo_servers(peers: str) -> dict[str, Side]:
    return {**each("serve-echo", peers), "weft": Side("echo")}


def loaded(name: str, section: str, work: str, sides: Mapping[str, Side],
           targets: Sequence[Ratio], flags: str) -> Workload:
    return Workload(name, section, work, "requests/s", sides, targets,
                    partial(measure.echo, flags=flags.split()), ["weft-load"], cpus=2)


def echo(connections: int) -> Workload:
    targets = [Ratio(0.95, ["uring"]), Ratio(1, ["go", "tokio"], "p99_us")]
    if connections >= 64:
        targets.insert(1, Ratio(1.3, ["go"]))
    return loaded(f"echo-{connections}", "io",
                  f"64 bytes in a closed loop, {connections:,} at a time",
                  echo_servers("go tokio uring"), targets, f"--connections {connections}")


def http_servers(peers: str) -> dict[str, Side]:
    return {**each("serve-http", peers), "weft": Side("httpd")}


def http(name: str, work: str, depth: int, targets: Sequence[Ratio]) -> Workload:
    return Workload(name, "io", work, "requests/s", http_servers("go fasthttp"), targets,
                    partial(measure.hello, depth=depth), ["wrk"], cpus=2)


IO = [
    *(echo(connections) for connections in (1, 64, 1000, 10000)),
    Workload("mixed", "io", "echo at 64 connections and 10,000 requests/s, beside two endless "
             "loops", "p99 µs", each("serve-mixed"), [Ratio(20), Bound(70, "loops_percent")],
             measure.mixed, ["weft-load"], cpus=2),
    loaded("churn", "io", "connect, one echo, close; 64 at a time",
           echo_servers("go tokio uring"), [Ratio(1.3, ["go"])],
           "--connections 64 --churn --reset"),
    loaded("bulk", "io", "one stream, echoed; a request is a write of 64 KiB",
           each("serve-bulk", "go tokio"), [Ratio(1)], "--bulk"),
    http("http", "wrk, 256 connections, a 13-byte body; Go is net/http", 1,
         [Ratio(3, ["go"]), Ratio(1.2, ["fasthttp"])]),
    http("http-pipelined", "the same, 16 deep", 16, [Ratio(1.2, ["fasthttp"])]),
    Workload("file", "io", "64 tasks, random 4 KiB `O_DIRECT` reads of 256 MiB", "reads/s",
             {**each("file"), "fio": Side("fio", ["--ioengine=io_uring", "--iodepth=64"]),
              "fio-threads": Side("fio", ["--ioengine=psync", "--numjobs=64"])},
             [Ratio(0.95, ["fio"]), Ratio(1, ["go"])], measure.direct_reads),
]

LEVEL = [Ratio(1, ["go"])]


def with_procs(base: Workload, procs: int) -> Workload:
    env = {"WEFT_PROCS": str(procs), "GOMAXPROCS": str(procs)}
    return Workload(f"{base.name}-{procs}p", "wide", f"{base.name} with the P count at {procs}",
                    base.unit, {name: Side(name, [base.name], env) for name in ("weft", "go")},
                    LEVEL)


def wide(name: str, work: str, unit: str, sample: Callable[[Trial], Sample] = measure.program,
         tools: Sequence[str] = ()) -> Workload:
    return Workload(name, "wide", work, unit, each(name), LEVEL, sample, tools)


WIDE = [
    *(with_procs(base, procs) for base in SCHEDULER
      if base.name in ("spawn", "pingpong", "mpmc", "mutex") for procs in (1, 2, 8)),
    wide("large", "mpmc with 1M items of 1 KiB", "ns/item"),
    wide("deadlines", "pingpong with a deadline on every call, 500,000 round trips", "ns/trip"),
    wide("cancel", "20 rounds: cancel 10,000 waiting tasks and await them", "ns/task"),
    wide("rwlock", "100 tasks take a read-write lock 50,000 times each, 1% to write", "ns/lock"),
    Workload("forkjoin", "wide", "a 10-way tree of 10,000 computing leaves, on two CPUs and on one",
             "ms", each("forkjoin"), [*LEVEL, Bound(1.9, "speedup")], measure.scaling, cpus=2),
    Workload("compute", "wide", "four tasks per P, each computing through some 25 time slices",
             "ms", {**each("compute"), "weft-no-sysmon": Side("weft", ["compute-no-sysmon"])},
             [*LEVEL, Ratio(0.98, ["weft-no-sysmon"])]),
    Workload("startup", "wide", "start a process, run one task, exit", "µs",
             {"weft": Side("weft-startup"), "go": Side("go-startup")}, LEVEL, measure.startup),
    loaded("echo-epoll", "wide", "echo-64 with io_uring turned off",
           {**echo_servers("go"), "weft": Side("echo", env={"WEFT_NETPOLL": "epoll"})},
           LEVEL, "--connections 64"),
    Workload("echo-2p", "wide", "echo-1000 with the server and the client both on every CPU",
             "requests/s", echo_servers("go tokio"), LEVEL,
             partial(measure.echo, flags=["--connections", "1000"], apart=False), ["weft-load"],
             cpus=2),
    loaded("echo-deadlines", "wide", "echo-64 with a deadline on every read and write",
           each("serve-deadlines"), LEVEL, "--connections 64"),
    Workload("http-checked", "wide", "http-pipelined from weft-load, which checks every body",
             "requests/s", http_servers("fasthttp"), [Ratio(1)],
             partial(measure.checked_hello, depth=16), ["weft-load"], cpus=2),
    Workload("idle", "wide", "10,000 connections after one echo; resident set plus page tables",
             "bytes/connection", echo_servers("go"), LEVEL,
             partial(measure.idle_memory, connections=10000)),
    wide("udp", "64 clients and one server in a process, 32,000 echoes of 64 bytes", "ns/trip"),
    wide("tls", "the same over TLS 1.3, after the handshakes", "ns/trip", measure.tls, ["openssl"]),
    wide("file-cached", "64 tasks, random 4 KiB reads from the page cache", "reads/s",
         measure.cached_reads),
]

WORKLOADS = SCHEDULER + IO + WIDE


def choose(names: Sequence[str]) -> list[Workload]:
    """A name is a workload, a section, a set, or "echo" for each number of connections."""
    chosen: set[str] = set()
    for typed in names:
        name = typed.strip().lower().replace("_", "-")
        found = {w.name for w in WORKLOADS
                 if name == w.name or w.section in SETS.get(name, [name])
                 or (name == "echo" and w.section == "io" and w.name.startswith("echo-"))}
        if not found:
            raise ValueError(f"there is no workload {typed!r}; --list names them")
        chosen |= found
    return [workload for workload in WORKLOADS if workload.name in chosen]
