"""Starts the example servers on loopback, and talks to them."""

import os
import signal
import socket
import struct
import subprocess
import time
import unittest
from pathlib import Path
from typing import Callable

EXAMPLES = Path(os.environ["WEFT_EXAMPLES"])
SLOWDOWN = int(os.environ.get("WEFT_TEST_SLOWDOWN", "1"))
PATIENCE = 20 * SLOWDOWN


def run(*command: object, stdin: bytes = b"") -> bytes:
    """Returns the output of a program, which must succeed."""
    done = subprocess.run(
        [str(word) for word in command], input=stdin, capture_output=True, timeout=PATIENCE
    )
    assert done.returncode == 0, f"{command}: {done.returncode}: {done.stderr!r}"
    return done.stdout


def eventually(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.005)
    return True


def read_to_end(client: socket.socket) -> bytes:
    with client, client.makefile("rb") as stream:
        return stream.read()


def reset(client: socket.socket) -> None:
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    client.close()


class Server:
    """A running example, which must have ended cleanly when its test does."""

    def __init__(self, test: unittest.TestCase, name: str, *args: object) -> None:
        self.process = subprocess.Popen(
            [str(word) for word in (EXAMPLES / name, "127.0.0.1:0", *args)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self.log = b""
        test.addCleanup(self.stop)
        assert self.process.stdout
        self.address = self.process.stdout.readline().decode().split()[-1]
        self.port = int(self.address.split(":")[1])
        # It prints the address just before it begins to serve.
        assert eventually(self.catches_sigterm)

    def catches_sigterm(self) -> bool:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        caught = int(status.split("SigCgt:")[1].split()[0], 16)
        return bool(caught >> (signal.SIGTERM - 1) & 1)

    def stop(self) -> None:
        if self.process.returncode is None:
            self.process.terminate()
            self.await_exit(0)

    def await_exit(self, code: int) -> None:
        try:
            self.log = self.process.communicate(timeout=PATIENCE)[1]
        finally:
            self.process.kill()
        assert self.process.returncode == code, f"{self.process.returncode}: {self.log!r}"

    def connect(self, request: bytes = b"") -> socket.socket:
        client = socket.create_connection(("127.0.0.1", self.port), timeout=PATIENCE)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.sendall(request)
        return client

    def ask(self, request: bytes, bytewise: bool = False) -> bytes:
        """Sends a request, ends its own side, and returns all that comes back."""
        client = self.connect(b"" if bytewise else request)
        for byte in request if bytewise else b"":
            client.sendall(bytes([byte]))
            time.sleep(0.0002)
        client.shutdown(socket.SHUT_WR)
        return read_to_end(client)

    def descriptors(self) -> list[str]:
        """What is open, but for the runtime's spare pipes and its glances at /proc and /sys."""
        found = []
        for link in Path(f"/proc/{self.process.pid}/fd").iterdir():
            try:
                found.append(os.readlink(link))
            except FileNotFoundError:
                pass
        lasting = (name for name in found if not name.startswith(("/proc/", "/sys/")))
        return sorted(name for name in lasting if name.startswith(("socket:", "/")))

    def kibibytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("RssAnon:")[1].split()[0])

    def is_sanitized(self) -> bool:
        return b"san_init" in Path(f"/proc/{self.process.pid}/exe").read_bytes()
