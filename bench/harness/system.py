"""Processes, CPUs and the description of the machine."""

import contextlib
import os
import platform
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

BENCH = Path(__file__).resolve().parent.parent
ROOT = BENCH.parent
BUILD = Path(os.environ.get("WEFT_BUILD") or ROOT / "build").resolve()
SCRATCH = BUILD / "bench" / "work"
CPUS = sorted(os.sched_getaffinity(0))

# Every side runs with its defaults, whatever the caller's shell has set.
TUNING = re.compile(r"WEFT_.*|TOKIO_.*|GO(MAXPROCS|GC|DEBUG|MEMLIMIT)")
ENVIRONMENT = {key: value for key, value in os.environ.items() if not TUNING.fullmatch(key)}

Command = Sequence[str | Path]


class Failure(Exception):
    """A program could not be built or run, or its result was wrong."""


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextlib.contextmanager
def started(command: Command, cpus: Sequence[int] = CPUS, env: Mapping[str, str] | None = None,
            cwd: Path = ROOT, stderr: int = subprocess.PIPE) -> Iterator["subprocess.Popen[str]"]:
    """Starts a program on some CPUs, and kills it at the end of the block."""
    os.sched_setaffinity(0, cpus)
    try:
        process = subprocess.Popen(command, env={**ENVIRONMENT, **(env or {})}, cwd=cwd, text=True,
                                   errors="replace", stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                   stderr=stderr)
    except OSError as error:
        raise Failure(f"{command[0]}: {error.strerror}") from error
    finally:
        os.sched_setaffinity(0, CPUS)
    with process:
        try:
            yield process
        finally:
            process.kill()


def finish(process: "subprocess.Popen[str]", timeout: float) -> str:
    """Awaits a program that must succeed, and returns its output."""
    assert isinstance(process.args, Sequence)
    shown = shlex.join(str(word) for word in process.args)
    try:
        out, err = process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired as error:
        raise Failure(f"{shown}: still running after {timeout:.0f} s") from error
    if process.returncode:
        cause = (out + err).strip()[-2000:]
        raise Failure(f"{shown}: ended with status {process.returncode}\n{cause}".strip())
    return out


def output(command: Command, cpus: Sequence[int] = CPUS, env: Mapping[str, str] | None = None,
           cwd: Path = ROOT, timeout: float = 600) -> str:
    with started(command, cpus, env, cwd) as process:
        return finish(process, timeout)


def cpu_seconds(pid: int) -> float:
    """Reads the clock that clock_getcpuclockid(3) names, which is finer than /proc's ticks."""
    return time.clock_gettime(~pid << 3 | 2)


def field(path: str, name: str) -> str:
    """Returns the value of a "name: value" line, or an empty string."""
    match = re.search(rf"^{name}\s*:\s*(.*)$", Path(path).read_text(), re.MULTILINE)
    return match[1] if match else ""


def size_field(path: str, name: str) -> int:
    return int(field(path, name).split()[0]) * 1024


def hardware() -> str:
    model = field("/proc/cpuinfo", "model name") or platform.machine()
    virtual = ", virtual machine" if "hypervisor" in field("/proc/cpuinfo", "flags").split() else ""
    memory = size_field("/proc/meminfo", "MemTotal") / 2**30
    kernel = platform.release().partition("-")[0]
    return f"{model}, {len(CPUS)} CPUs{virtual}, {memory:.0f} GiB, Linux {kernel}"


def commit() -> str:
    try:
        return output(["git", "describe", "--always", "--dirty"]).strip()
    except Failure:
        return "unknown"
