#!/usr/bin/env python3
"""Runs bugs.c and correct.c under each tool, against a libweft that was built without any."""
# mypy: allow-untyped-defs, allow-untyped-calls

import os
import re
import subprocess
import unittest
from pathlib import Path

PROGRAMS = Path(os.environ["WEFT_PLANTED"])
TOOLS = os.environ["WEFT_PLANTED_TOOLS"].split()
VALGRIND = ["valgrind", "--error-exitcode=9", "--leak-check=full"]
SETTINGS = [("1", "auto"), ("4", "auto"), ("2", "epoll")]


def run(tool, program, *arguments, procs="2", poller="auto", **variables):
    """Returns the exit status and the report."""
    command = [str(PROGRAMS / f"{program}-{tool}"), *arguments]
    if tool == "valgrind":
        command = [*VALGRIND, "--errors-for-leak-kinds=definite", *command]
    environment = {"PATH": os.environ["PATH"], "WEFT_PROCS": procs, "WEFT_NETPOLL": poller}
    done = subprocess.run(
        command, env=environment | variables, capture_output=True, text=True, timeout=100
    )
    return done.returncode, done.stderr


def needs(tool):
    return unittest.skipUnless(tool in TOOLS, f"{tool} is not installed")


class Case(unittest.TestCase):
    def assert_blames(self, result, *blamed):
        """Each of blamed is a heading of the report, and the program's first function under it."""
        status, report = result
        self.assertNotEqual(status, 0, report)
        for heading, function in blamed:
            frame = re.search(heading + r"(?s:.*?)(\w+) \(?\S*bugs\.c:\d+", report)
            self.assertEqual(frame and frame[1], function, report)


@needs("thread")
class ThreadSanitizer(Case):
    def assert_finds_race(self, bug):
        # With one P the two tasks never run at once.
        for procs in ["1", "4"]:
            status, report = run("thread", "bugs", bug, procs=procs)
            self.assertEqual(status, 66, report)
            accesses = re.findall(r"of size 4 at \w+ by thread T\d+:\n +#0 (\w+)", report)
            self.assertEqual(set(accesses), {"deposit", "withdraw"}, report)
            self.assertIn("'task 2 teller'", report)

    def test_names_both_functions_in_a_race(self):
        self.assert_finds_race("race")

    def test_two_locks_order_nothing(self):
        self.assert_finds_race("race-under-two-locks")

    def test_read_locks_order_nothing(self):
        self.assert_finds_race("race-of-readers")

    def test_send_does_not_order_what_follows_it(self):
        self.assert_finds_race("race-after-send")

    def test_names_the_use_after_free(self):
        self.assert_blames(
            run("thread", "bugs", "use-after-free"),
            ("heap-use-after-free", "read_session"),
            ("Previous write", "close_session"),
        )

    def test_passes_a_correct_program(self):
        for procs, poller in SETTINGS:
            self.assertEqual(run("thread", "correct", procs=procs, poller=poller), (0, ""))


@needs("address")
class AddressSanitizer(Case):
    def test_names_the_use_after_free(self):
        self.assert_blames(
            run("address", "bugs", "use-after-free"),
            ("heap-use-after-free", "read_session"),
            ("freed by", "close_session"),
            ("previously allocated by", "open_session"),
        )

    def test_names_an_overrun_on_a_stack_that_was_parked(self):
        result = run("address", "bugs", "overrun")
        self.assert_blames(result, ("stack-buffer-overflow", "overrun_buffer"))
        self.assertIn("'buffer'", result[1])

    def test_names_a_leak(self):
        self.assert_blames(run("address", "bugs", "leak"), ("Direct leak", "open_session"))

    def test_passes_a_correct_program(self):
        for procs, poller in SETTINGS:
            for fake_stacks in "01":
                options = "detect_stack_use_after_return=" + fake_stacks
                result = run("address", "correct", procs=procs, poller=poller, ASAN_OPTIONS=options)
                self.assertEqual(result, (0, ""))


@needs("valgrind")
class Valgrind(Case):
    def test_names_the_use_after_free(self):
        self.assert_blames(
            run("valgrind", "bugs", "use-after-free"),
            ("Invalid read", "read_session"),
            ("free'd", "close_session"),
            ("was alloc'd", "open_session"),
        )

    def test_passes_a_correct_program(self):
        status, report = run("valgrind", "correct")
        self.assertEqual(status, 0, report)
        self.assertNotIn("switching stacks", report)


if __name__ == "__main__":
    unittest.main()
