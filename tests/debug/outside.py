#!/usr/bin/env python3
"""Looks at patient.c from outside: dumps, deadlocks, WEFT_DEBUG, WEFT_TRACE, gdb and perf."""

import collections
import functools
import io
import json
import os
import re
import resource
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

PATIENT = os.path.abspath(os.environ["WEFT_PATIENT"])
GDB_SCRIPT = Path(__file__).parents[2] / "tools/gdb/weft-gdb.py"
SLOWDOWN = int(os.environ.get("WEFT_TEST_SLOWDOWN", "1"))
PATIENCE = 30 * SLOWDOWN
# Longer than the keeper takes to find a deadlock and then to doze.
LULL = 3.3
SANITIZER = b"".join(set(re.findall(rb"__([at])san_init", Path(PATIENT).read_bytes())))
needs_names = unittest.skipUnless(os.environ.get("WEFT_HAS_NAMES"), "built without libbacktrace")
needs_gdb = unittest.skipUnless(
    shutil.which("gdb") and os.environ.get("WEFT_HAS_TYPES"), "needs gdb and debugging information"
)
unsanitized = unittest.skipIf(SANITIZER, "a sanitizer replaces malloc, forks, and maps too much")
no_stray_thread = unittest.skipIf(SANITIZER == b"t", "ThreadSanitizer has a plain thread")


def scratch(name: str) -> Path:
    return Path(unittest.enterModuleContext(tempfile.TemporaryDirectory())) / name


class Patient:
    def __init__(self, *scene: object, **environment: str) -> None:
        self.errors = scratch("errors")
        with self.errors.open("w") as errors:
            self.process = subprocess.Popen(
                [PATIENT, *map(str, scene)],
                env={**os.environ, "WEFT_PROCS": "2", **environment},
                cwd=self.errors.parent,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
        self.began = time.monotonic()
        unittest.addModuleCleanup(self.close)

    def close(self) -> None:
        with self.process:
            self.process.kill()

    def log(self) -> str:
        return self.errors.read_text(errors="replace")

    def ready(self) -> "Patient":
        assert self.process.stdout
        assert select.select([self.process.stdout], [], [], PATIENCE)[0], self.log()
        assert self.process.stdout.readline() == b"ready\n", self.log()
        return self

    def after_lull(self) -> "Patient":
        time.sleep(max(0, self.began + LULL - time.monotonic()))
        assert self.process.poll() is None, self.log()
        return self

    def says(self, pattern: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while not re.search(pattern, self.log()):
            assert time.monotonic() < deadline, f"no {pattern} in {self.log()}"
            time.sleep(0.01)

    def ends(self, status: int = 0) -> str:
        assert self.process.wait(PATIENCE) == status, f"{self.process.returncode}: {self.log()}"
        return self.log()

    def quits(self, status: int = -signal.SIGQUIT) -> str:
        self.process.send_signal(signal.SIGQUIT)
        return self.ends(status)


@functools.cache
def lulls() -> dict[str, Patient]:
    """These take seconds of doing nothing, so they all do it at once."""
    scenes = "deadlock deadlock-at-stop thread blocked timer descriptor signal background".split()
    return {scene: Patient(scene) for scene in scenes} | {
        "disk": Patient("disk"),
        "jilted": Patient("jilted"),
        "unchecked": Patient("forever", NO_CHECK="1"),
        "orphaned": Patient("background", THREAD_EXIT="1"),
        "no fork": Patient("deadlock", NO_FORK="1"),
        "watched": Patient("deadlock", WEFT_DEBUG="on", WEFT_TRACE=str(scratch("trace"))),
    }


class Case(unittest.TestCase):
    def assert_stack(self, dump: str, heading: str, *functions: str) -> None:
        """Some paragraph that matches heading has those calls, one after another."""
        stacks = [
            " ".join(["", *re.findall(r"^    at ([^ .]+)", part, re.M), ""])
            for part in dump.split("\n\n")
            if re.search(heading, part)
        ]
        self.assertTrue(any(f" {' '.join(functions)} " in stack for stack in stacks), dump)


@needs_names
class Dumps(Case):
    def assert_cast(self, dump: str) -> None:
        waiting = r", waiting \(chan receive\):\n  task \d+ "
        self.assert_stack(dump, "of receiver" + waiting + '"postman', "await_letter", "receiver")
        self.assert_stack(dump, waiting + '"locked"', "await_letter", "locked_receiver")
        self.assert_stack(dump, r"on descriptor 77, for .*, deadline in 59\.\d min", "pipe_reader")
        self.assert_stack(dump, "of blocker, blocked", "read_rudely", "blocker")
        self.assert_stack(dump, "of polite_blocker, blocked", "polite_blocker")
        self.assert_stack(dump, "of hog, running", "crunch", "hog")
        self.assert_stack(dump, "of hog, waiting for a P", "crunch", "hog")
        self.assertIn(r'"postman \"one\"\u000a\ufffd"', dump)

    def test_call_shows_every_kind_of_task_and_interrupts_none(self) -> None:
        dump = Patient("dump", 0).ends()
        self.assert_cast(dump)
        self.assert_stack(dump, '"main"', "weft_dump", "scene_dump")

    def test_like_tasks_are_listed_together(self) -> None:
        count = 1000 if SANITIZER else 20000
        dump = Patient("dump", count).ends()
        self.assert_stack(dump, f"{count} tasks of receiver", "await_letter", "receiver")
        self.assertIn(f"and {count - 8} more, for ", dump)
        self.assertRegex(dump, r"started by start_cast\S* \(patient.c:\d+\)")
        self.assertLess(dump.count("\n"), 200)
        if not SANITIZER:
            self.assertRegex(dump, r"more, for .*\n    at weft_chan_recv ")

    def test_flag_lists_every_task(self) -> None:
        dump = Patient("dump", 100, EVERY_TASK="1").ends()
        self.assertEqual(len(set(re.findall(r"^  task (\d+)", dump, re.M))), 109)

    @unsanitized
    def test_without_a_fork_only_stacks_are_missing(self) -> None:
        dump = Patient("dump", 10, NO_FORK="1").ends()
        self.assertIn("cannot fork", dump)
        self.assertIn("10 tasks of receiver, waiting (chan receive)", dump)
        self.assertIn('"reader", on descriptor 77', dump)

    def test_sigquit_dumps_and_then_quits(self) -> None:
        dump = Patient("cast", 0).ready().quits()
        self.assertTrue(dump.startswith("weft: SIGQUIT: 9 tasks, 2 Ps"), dump)
        self.assert_cast(dump)

    def test_programs_own_sigquit_handler_is_left_alone(self) -> None:
        self.assertEqual(Patient("forever", OWN_HANDLER="1").ready().quits(43), "")

    @unsanitized
    def test_works_with_mallocs_lock_held(self) -> None:
        dump = Patient("malloc").ready().quits()
        self.assert_stack(dump, '"main"', "wedge_malloc")
        self.assert_stack(dump, '"bystander"', "await_letter", "receiver")

    def test_works_with_the_loaders_lock_held(self) -> None:
        self.assertRegex(Patient("loader").ready().quits(), r'"bystander".*\n    at .*0x')

    def test_works_with_a_task_that_blocks_every_signal(self) -> None:
        dump = Patient("deaf").ends()
        self.assertRegex(dump, r'"deaf".*\n.*its thread could not be stopped')
        self.assert_stack(dump, '"main"', "weft_dump")

    def test_works_with_a_damaged_stack(self) -> None:
        dump = Patient("damaged").ends()
        self.assertRegex(dump, r'"vandal".*\n(    at .*\n)+    \.\.\.\n')
        self.assert_stack(dump, '"bystander"', "await_letter", "receiver")

    def test_works_with_the_world_stopped(self) -> None:
        self.assert_stack(Patient("stopped-world").ready().quits(), '"hog"', "crunch", "hog")


@needs_names
class Notices(Case):
    def test_hog_and_blocker_are_named_once(self) -> None:
        patient = Patient("rude", WEFT_DEBUG=" 50 MS ").ready()
        patient.says(r'"spinner" of hog hogs a P: .*\n    at crunch')
        patient.says(r'"sleeper" of blocker blocks its thread.*\n(    at .*\n)+    at read_rudely')
        patient.says(r"tasks 4, runnable \d+, busy Ps \d/2, threads \d+; started \d+, .*hand-offs")
        patient.says("; delay p50 ")
        assert patient.process.stdin
        patient.process.stdin.close()
        log = patient.ends()
        self.assertEqual(log.count('"spinner"'), 1, log)
        self.assertNotIn("polite", log)

    def test_a_short_program_still_names_its_hog(self) -> None:
        self.assertIn(" of profiled hogs a P", Patient("profile", WEFT_DEBUG="1").ends())


class Settings(Case):
    def test_bad_values_name_the_variable(self) -> None:
        for value in "soon", "-1", "1e3", "5 parsecs", "1.2.3", ".", "0.1ms", "9" * 400, "on off":
            self.assertIn("WEFT_DEBUG is", Patient("profile", WEFT_DEBUG=value).ends(2))
        log = Patient("profile", WEFT_TRACE="/no/such/folder").ends(2)
        self.assertRegex(log, "WEFT_TRACE.*/no/such/folder.*No such file")

    def test_off_is_silent(self) -> None:
        for patient in [Patient("trace", WEFT_DEBUG=value) for value in ("", "0", " Off")]:
            self.assertEqual(patient.ends(), "")


class Traces(Case):
    def trace(self, rounds: int, **environment: str) -> Any:
        path = scratch("trace-%p.json")
        patient = Patient("trace", rounds, WEFT_TRACE=str(path), **environment)
        self.assertEqual(patient.ends(), "")
        return json.loads(path.with_name(f"trace-{patient.process.pid}.json").read_bytes())

    def test_has_runs_waits_and_wakers(self) -> None:
        events = self.trace(100)
        tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
        slices = collections.defaultdict(list)
        for event in events:
            if event["ph"] == "X" and event["dur"]:
                slices[tracks[event["tid"]]].append(event)
        for track, found in slices.items():
            found.sort(key=lambda event: float(event["ts"]))
            for first, second in zip(found, found[1:]):
                self.assertLessEqual(first["ts"] + first["dur"], second["ts"] + 0.02, track)
        runs = slices["P 0"] + slices["P 1"]
        self.assertIn('odd "name"\\\n\ufffd\xe9', {run["name"] for run in runs})
        ends = {(run["name"], run["args"]["then"]) for run in runs}
        expected = ("hog", "preempted"), ("rude", "blocked"), ("locked", "chan receive")
        self.assertLessEqual({*expected, ("main", "sleep"), ("main", "end")}, ends)
        waits = [event for event in slices["main #1"] if event["name"] == "sleep"]
        self.assertGreater(max(event["dur"] for event in waits), 100000)
        wakers = {e["bind_id"]: e["args"]["by"] for e in events if e.get("flow_out")}
        woken = {(e["name"], wakers[e["bind_id"]]) for e in events if e.get("flow_in")}
        self.assertLessEqual({("main", "timer"), ("main", "plain thread")}, woken)
        if os.environ.get("WEFT_HAS_NAMES"):
            self.assertIn(("pong", "task 1"), woken)

    def test_exit_ends_the_file(self) -> None:
        self.assertIn("hog", {event["name"] for event in self.trace(10, EXIT="1")})

    def test_a_writer_that_is_stuck_costs_events_and_not_time(self) -> None:
        fifo = scratch("fifo")
        os.mkfifo(fifo)
        patient = Patient("flood", 30000, WEFT_TRACE=str(fifo), WEFT_PROCS="1")
        with fifo.open("rb") as reader:
            patient.ready()
            self.assertIn(b'"events lost"', reader.read())
        self.assertRegex(patient.ends(), r"\d+ events came too fast")


def output_of(*command: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, errors="replace", timeout=PATIENCE
    )


@unsanitized
class Tools(Case):
    def gdb(self, *arguments: object) -> None:
        commands = "weft tasks", "weft task all", "weft task 2 bt full", "weft task 999", "bt"
        done = output_of(
            *("gdb", "-nx", "-batch", "-iex", "set debug-file-directory", "-x", GDB_SCRIPT),
            *(word for command in commands for word in ("-ex", command)),
            *arguments,
        )
        if "ptrace:" in done.stderr:
            self.skipTest("ptrace is forbidden")
        self.assertIn("There is no task 999", done.stderr)
        self.assertNotIn("Python Exception", done.stderr)
        self.assertRegex(done.stdout, r"task 4 'reader' of pipe_reader, waiting \(io read\)")
        for task, first, second in [
            ("of receiver", "await_letter", "receiver"),
            ("of locked_receiver", "await_letter", "locked_receiver"),
            ("of blocker", "read_rudely", "blocker"),
            ("of hog", "crunch", "hog"),
        ]:
            self.assertRegex(done.stdout, rf"{task},.*\n(#.*\n)*#.* {first} .*\n#.* {second} ")
        self.assertIn("letter = 0", done.stdout)

    @needs_gdb
    def test_gdb_shows_the_tasks_of_a_live_process(self) -> None:
        self.gdb("-p", Patient("cast", 0).ready().process.pid)

    @needs_gdb
    def test_gdb_shows_the_tasks_in_a_core(self) -> None:
        pattern = Path("/proc/sys/kernel/core_pattern").read_text()
        most = resource.getrlimit(resource.RLIMIT_CORE)[1]
        if not re.fullmatch(r"core[^/]*", pattern) or most != resource.RLIM_INFINITY:
            self.skipTest("cores are limited, or go elsewhere")
        patient = Patient("cast", 0).ready()
        resource.prlimit(patient.process.pid, resource.RLIMIT_CORE, (most, most))
        patient.process.send_signal(signal.SIGABRT)
        patient.ends(-signal.SIGABRT)
        self.gdb(PATIENT, *patient.errors.parent.glob("core*"))

    @unittest.skipUnless(shutil.which("perf"), "needs perf")
    def test_perf_unwinds_to_the_start_of_a_task(self) -> None:
        data = scratch("perf.data")
        for method in "fp", "dwarf,1024":
            record = "perf", "record", "-NB", "--no-bpf-event", "-e", "cpu-clock:u", "-F", 200
            done = output_of(*record, "--call-graph", method, "-o", data, PATIENT, "profile")
            if done.returncode:
                self.skipTest(f"perf cannot record: {done.stderr}")
            calls = output_of("perf", "script", "--no-inline", "-F", "ip,sym", "-i", data).stdout
            self.assertRegex(calls, r" crunch\n.* profiled\n.* wf_task_main\n")


class Waits(Case):
    @needs_names
    @no_stray_thread
    def test_deadlock_names_both_parties(self) -> None:
        for scene in "deadlock", "deadlock-at-stop", "no fork", "watched":
            dump = lulls()[scene].ends(-signal.SIGABRT)
            self.assertIn("weft: deadlock: ", dump)
            self.assert_stack(dump, r'\(mutex\):\n.*"alice"', "lock_both", "left_then_right")
            self.assert_stack(dump, r'\(mutex\):\n.*"bob"', "lock_both", "right_then_left")

    @no_stray_thread
    def test_deadlock_is_found_once_the_starter_has_ended(self) -> None:
        self.assertIn("weft: deadlock: 1 task,", lulls()["orphaned"].ends(-signal.SIGABRT))

    @no_stray_thread
    def test_deadlock_is_found_when_the_last_plain_thread_ends_later(self) -> None:
        self.assertIn("weft: deadlock: 1 task,", lulls()["jilted"].ends(-signal.SIGABRT))

    def test_no_alarm_while_something_could_wake_a_task(self) -> None:
        for scene in "thread", "blocked", "timer", "descriptor", "background":
            self.assertEqual(lulls()[scene].ends(), "", scene)
        disk = lulls()["disk"].ready().after_lull()
        disk.errors.with_name("fifo").write_text("")
        self.assertEqual(disk.ends(), "")

    def test_flag_turns_the_check_off(self) -> None:
        self.assertEqual(lulls()["unchecked"].ready().after_lull().log(), "")

    @no_stray_thread
    def test_program_that_awaits_a_signal_wakes_no_thread_and_gets_it(self) -> None:
        patient = lulls()["signal"].ready().after_lull()

        def switches() -> list[list[str]]:
            files = Path(f"/proc/{patient.process.pid}/task").glob("*/status")
            return [re.findall(r"ctxt_switches.*", file.read_text()) for file in files]

        # The keeper's rounds are a second apart, and it needs a few before it dozes.
        before, deadline = None, time.monotonic() + PATIENCE
        while before != (before := switches()):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(1.1)
        self.assertEqual(patient.quits(0), "")


def run(test: unittest.TestCase) -> bool:
    result = unittest.TextTestRunner(io.StringIO()).run(test)
    print(test.id(), "passed" if result.wasSuccessful() else "FAILED", flush=True)
    for _, text in result.errors + result.failures + result.skipped:
        print(text, flush=True)
    return result.wasSuccessful()


def main(word: str = "") -> bool:
    """Runs the tests whose names have the word. They mostly wait, so a few run at a time."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    names = unittest.defaultTestLoader.getTestCaseNames
    tests = [case(name) for case in Case.__subclasses__() for name in names(case) if word in name]
    try:
        lulls()
        with ThreadPoolExecutor(3) as pool:
            return all(list(pool.map(run, tests)))
    finally:
        unittest.doModuleCleanups()


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
