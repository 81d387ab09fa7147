#!/usr/bin/env python3
"""Checks that the README and the tutorial show the code that is built, and that it does as told.

In those pages a comment comes before each block of C or of output:

    <!-- code: PATH -->      the next part of that file; together the parts are the whole
    <!-- output: NAME -->    all that the program prints
"""

import os
import re
import signal
import socket
import subprocess
import unittest
from pathlib import Path
from typing import TextIO

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
PROGRAMS = Path(os.environ["WEFT_TUTORIAL"])
PATIENCE = 20 * int(os.environ.get("WEFT_TEST_SLOWDOWN", "1"))
PAGES = "".join((ROOT / page).read_text("utf-8") for page in ("README.md", "docs/tutorial.md"))


def blocks(kind: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, text in re.findall(rf"<!-- {kind}: (\S+) -->\n```\w+\n(.*?)```", PAGES, re.DOTALL):
        found.setdefault(name, []).append(text)
    return found


class Pages(unittest.TestCase):
    maxDiff = None

    def test_show_every_program_as_it_is(self) -> None:
        shown = blocks("code")
        self.assertEqual(sum(map(len, shown.values())), PAGES.count("```c\n"), "an unmarked block")
        self.assertEqual(
            {ROOT / path for path in shown}, {ROOT / "examples/echo/echo.c", *HERE.glob("*.c")}
        )
        for path, parts in shown.items():
            with self.subTest(path):
                self.assertEqual("\n".join(parts), (ROOT / path).read_text("utf-8"))

    def test_show_what_the_programs_print(self) -> None:
        shown = blocks("output")
        self.assertEqual({*shown, "reminders"}, {source.stem for source in HERE.glob("*.c")})
        for name, [text] in shown.items():
            with self.subTest(name):
                printed = subprocess.check_output([PROGRAMS / name], text=True, timeout=PATIENCE)
                self.assertEqual(printed, text)


class Reminders(unittest.TestCase):
    def setUp(self) -> None:
        self.server = subprocess.Popen(
            [str(PROGRAMS / "reminders"), "127.0.0.1:0"], stdout=subprocess.PIPE, text=True
        )
        self.addCleanup(self.server.communicate)
        self.addCleanup(self.server.kill)
        self.port = int(self.printed().split(":")[1])

    def printed(self) -> str:
        assert self.server.stdout
        return str(self.server.stdout.readline())

    def ask(self, lines: str) -> TextIO:
        with socket.create_connection(("127.0.0.1", self.port), PATIENCE) as client:
            client.sendall(lines.encode())
            replies = client.makefile("r")
        self.addCleanup(replies.close)
        return replies

    def test_a_later_reminder_does_not_hold_up_an_earlier(self) -> None:
        self.assertEqual(self.ask("30000 late\n10 green tea\r\n").readline(), "green tea\n")

    def test_bad_lines_are_refused(self) -> None:
        replies = self.ask("tea\n-1 tea\n30001 tea\n" + "x" * 200).readlines()
        self.assertEqual([line.split(":")[0] for line in replies], 3 * ["error"] + ["bye"])
        self.assertEqual(replies[-1], "bye: line too long\n")

    def test_pending_reminders_are_limited_and_reported(self) -> None:
        self.assertEqual(self.ask("30000 x\n" * 1001).readline(), "error: too many reminders\n")
        self.server.send_signal(signal.SIGUSR1)
        self.assertEqual(self.printed(), "1000 pending\n")

    def test_sigterm_says_goodbye_to_every_client(self) -> None:
        clients = [self.ask("30000 never\n0 here\n") for _ in range(5)]
        self.assertEqual([client.readline() for client in clients], 5 * ["here\n"])
        self.server.terminate()
        self.assertEqual([client.read() for client in clients], 5 * ["bye: shutting down\n"])
        self.assertEqual(self.server.wait(PATIENCE), 0)

    def test_sigterm_says_goodbye_to_a_client_that_never_pauses(self) -> None:
        with socket.create_connection(("127.0.0.1", self.port), PATIENCE) as client:
            with client.makefile("r") as replies:
                # Each send ends in the middle of a line, so the handler is never idle.
                client.sendall(b"x\nx")
                self.assertRegex(replies.readline(), "^error")
                self.server.terminate()
                reply = "error"
                while reply.startswith("error"):
                    client.sendall(b"\nx")
                    reply = replies.readline()
                self.assertEqual(reply, "bye: shutting down\n")
        self.assertEqual(self.server.wait(PATIENCE), 0)


if __name__ == "__main__":
    unittest.main()
