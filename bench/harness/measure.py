"""The ways to take one sample of one side. Each checks the result, or raises Failure."""

import contextlib
import http.client
import json
import math
import os
import socket
import statistics
import struct
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .build import Program
from .system import (BENCH, CPUS, SCRATCH, Failure, cpu_seconds, finish, output, size_field,
                     started)

HOST = "127.0.0.1"
# Below the ephemeral range, which the clients fill.
PORTS = range(21000, 22000)
PATIENCE_S = 60
WARMUP_S = 0.2
HELLO = "Hello, World!"
BLOCK = 4096
FILE_SIZE = 256 << 20

# Figures by metric. "value" is the one that the workload's unit describes.
Sample = dict[str, float]


@dataclass(frozen=True)
class Side:
    """One contestant in one workload: a program, its first arguments and its environment."""

    program: str
    words: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Trial:
    side: Side
    programs: Mapping[str, Program]
    seconds: float

    def command(self, *more: str | Path) -> list[str | Path]:
        return [self.programs[self.side.program].path, *self.side.words, *more]

    @property
    def timeout(self) -> float:
        return self.seconds + PATIENCE_S


def program(trial: Trial, *more: str | Path, cpus: Sequence[int] = CPUS) -> Sample:
    """Runs a side that times and checks itself."""
    text = output(trial.command(*more), cpus, trial.side.env, timeout=trial.timeout)
    try:
        *lesser, (name, value, _unit) = (line.split() for line in text.splitlines())
        sample = {"value": float(value), **{key: float(figure) for key, figure in lesser}}
    except ValueError as error:
        raise Failure(f"{trial.side.program} printed {text!r}") from error
    if name != trial.side.words[0] or not all(map(math.isfinite, sample.values())):
        raise Failure(f"{trial.side.program} printed {text!r}")
    return sample


def scaling(trial: Trial) -> Sample:
    one, two = (program(trial, cpus=CPUS[:count])["value"] for count in (1, 2))
    return {"value": two, "speedup": one / two}


def startup(trial: Trial) -> Sample:
    def once() -> float:
        start = time.perf_counter()
        with started(trial.command()) as process:
            # Waiting with a timeout polls, which is too coarse here.
            assert process.stdout
            process.stdout.read()
            elapsed = time.perf_counter() - start
            finish(process, PATIENCE_S)
        return elapsed * 1e6

    return {"value": statistics.median(once() for _ in range(30))}


def tls(trial: Trial) -> Sample:
    certificate, key = SCRATCH / "certificate.pem", SCRATCH / "key.pem"
    output([trial.programs["openssl"].path, "req", "-x509", "-newkey", "ec", "-pkeyopt",
            "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=bench", "-addext",
            f"subjectAltName=IP:{HOST}", "-out", certificate, "-keyout", key])
    return program(trial, certificate, key)


def numbered_blocks() -> Path:
    """Returns a file on the disk in which each block begins with its own number."""
    path = SCRATCH / "blocks"
    if not path.exists() or path.stat().st_size != FILE_SIZE:
        filler = os.urandom(BLOCK - 8)
        with path.open("wb") as file:
            for number in range(FILE_SIZE // BLOCK):
                file.write(struct.pack("=q", number) + filler)
            file.flush()
            os.fsync(file.fileno())
    return path


def direct_reads(trial: Trial) -> Sample:
    path = numbered_blocks()
    if trial.side.program != "fio":
        return program(trial, path, str(trial.seconds))
    text = output(trial.command(
        "--name=file", "--filename=" + path.name, "--readonly", "--rw=randread", f"--bs={BLOCK}",
        "--direct=1", "--norandommap", "--invalidate=0", "--thread", "--group_reporting",
        "--time_based", f"--runtime={trial.seconds * 1e3:.0f}ms", "--output-format=json"),
        cwd=path.parent, timeout=trial.timeout)
    job = json.loads(text[text.index("{"):])["jobs"][0]
    reads = job["read"]
    if job["error"] or reads["short_ios"] or not reads["total_ios"]:
        raise Failure(f"fio: error {job['error']}, {reads['short_ios']} short reads")
    cpu_ms = (job["usr_cpu"] + job["sys_cpu"]) / 100 * job["job_runtime"]
    return {"value": reads["iops"], "p99_us": reads["clat_ns"]["percentile"]["99.000000"] / 1e3,
            "cpu_us": cpu_ms * 1e3 / reads["total_ios"]}


def cached_reads(trial: Trial) -> Sample:
    path = numbered_blocks()
    with path.open("rb") as file:
        while file.read(1 << 20):
            pass
    return program(trial, path, str(trial.seconds / 4))


@dataclass(frozen=True)
class Server:
    process: "subprocess.Popen[str]"
    port: int
    client_cpus: Sequence[int]

    @property
    def address(self) -> str:
        return f"{HOST}:{self.port}"

    @property
    def hello_url(self) -> str:
        return f"http://{self.address}/hello"

    def connect(self) -> socket.socket:
        """The socket closes with a reset, which leaves no port in TIME_WAIT."""
        client = socket.create_connection((HOST, self.port), PATIENCE_S)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        return client

    def await_listening(self) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(ConnectionRefusedError), self.connect():
                return
            time.sleep(0.005)
        raise Failure("the server did not start listening")


def free_port() -> int:
    first = time.monotonic_ns() // 1000
    for offset in range(len(PORTS)):
        port = PORTS[(first + offset) % len(PORTS)]
        with contextlib.suppress(OSError), socket.socket() as probe:
            probe.bind((HOST, port))
            return port
    raise Failure(f"no port from {PORTS[0]} to {PORTS[-1]} is free")


@contextlib.contextmanager
def serving(trial: Trial, apart: bool = True) -> Iterator[Server]:
    """Runs a fresh server, either apart from its client, on the first CPU, or on them all."""
    port = free_port()
    command = trial.command(f"{HOST}:{port}")
    with tempfile.TemporaryFile("w+") as log, tempfile.TemporaryDirectory() as empty:
        if trial.side.program == "httpd":
            command.append(empty)
        cpus, client_cpus = (CPUS[:1], CPUS[-1:]) if apart else (CPUS, CPUS)
        with started(command, cpus, trial.side.env, stderr=log.fileno()) as process:
            server = Server(process, port, client_cpus)
            try:
                server.await_listening()
                yield server
                if process.poll() is not None:
                    raise Failure(f"the server ended with status {process.returncode}")
            except (Failure, OSError, http.client.HTTPException) as error:
                log.seek(0)
                raise Failure(f"{error}\n{log.read(2000)}".strip()) from error


@contextlib.contextmanager
def loading(trial: Trial, server: Server, *words: str) -> Iterator["subprocess.Popen[str]"]:
    with started([trial.programs["weft-load"].path, *words, "--json",
                  "--duration", f"{trial.seconds * 1e3:.0f}ms", "--timeout", "10s",
                  "--warmup", f"{WARMUP_S * 1e3:.0f}ms", "--server-pid", str(server.process.pid)],
                 server.client_cpus) as client:
        yield client


def load_result(trial: Trial, client: "subprocess.Popen[str]") -> Sample:
    """weft-load compares every byte, and exits with an error if any request failed."""
    result = json.loads(finish(client, trial.timeout))
    # At a fixed rate a server can spend a whole short sample on the warm-up's backlog.
    if not result["requests"] and not result["unfinished"]:
        raise Failure("no request was answered")
    return {"value": result["requests_per_s"], "p99_us": result["latency_us"]["p99"],
            "cpu_us": result["server_cpu"]["us_per_request"] or 0}


def echo(trial: Trial, flags: Sequence[str], apart: bool = True) -> Sample:
    with serving(trial, apart) as server:
        with loading(trial, server, "echo", server.address, *flags) as client:
            return load_result(trial, client)


def checked_hello(trial: Trial, depth: int) -> Sample:
    with serving(trial) as server:
        with loading(trial, server, "http", server.hello_url, "--connections", "256",
                     "--pipeline", str(depth), "--expect", HELLO) as client:
            return load_result(trial, client)


def lap_rate(server: Server, seconds: float) -> float:
    """Returns how fast the server's endless loops turn."""
    def laps_and_time() -> list[int]:
        assert server.process.stdin and server.process.stdout
        print(file=server.process.stdin, flush=True)
        words = server.process.stdout.readline().split()
        if len(words) != 2:
            raise Failure("the server did not report its loops")
        return [int(word) for word in words]

    before = laps_and_time()
    time.sleep(seconds)
    after = laps_and_time()
    return (after[0] - before[0]) / (after[1] - before[1])


def mixed(trial: Trial) -> Sample:
    with serving(trial) as server:
        alone = lap_rate(server, 0.3)
        with loading(trial, server, "echo", server.address, "--connections", "64",
                     "--rate", "10k") as client:
            time.sleep(WARMUP_S)
            loaded = lap_rate(server, trial.seconds * 0.9)
            sample = load_result(trial, client)
    return {"value": sample["p99_us"], "rate": sample["value"],
            "loops_percent": 100 * loaded / alone}


def idle_memory(trial: Trial, connections: int) -> Sample:
    message = bytes(range(64))
    with serving(trial) as server, contextlib.ExitStack() as held:
        def memory() -> int:
            status = f"/proc/{server.process.pid}/status"
            return size_field(status, "VmRSS") + size_field(status, "VmPTE")

        before = memory()
        for _ in range(connections):
            client = held.enter_context(server.connect())
            client.sendall(message)
            if client.recv(len(message)) != message:
                raise Failure("the echo differs from the message")
        used = memory() - before
    return {"value": used / connections}


def hello(trial: Trial, depth: int) -> Sample:
    with serving(trial) as server:
        with contextlib.closing(http.client.HTTPConnection(HOST, server.port, PATIENCE_S)) as probe:
            probe.request("GET", "/hello")
            reply = probe.getresponse()
            if (reply.status, reply.read()) != (200, HELLO.encode()):
                raise Failure(f"GET /hello gave status {reply.status} or the wrong body")
        before = cpu_seconds(server.process.pid)
        text = output([trial.programs["wrk"].path, "-t1", "-c256", "--timeout", "10s",
                       f"-d{math.ceil(trial.seconds)}s", "-s", BENCH / "harness/wrk.lua",
                       server.hello_url, "--", str(depth)],
                      server.client_cpus, timeout=trial.timeout)
        spent = cpu_seconds(server.process.pid) - before
    result = json.loads(text.splitlines()[-1])
    if result["errors"] or not result["requests"]:
        raise Failure(f"wrk saw errors:\n{text}")
    sample = {"value": result["requests"] / result["us"] * 1e6,
              "cpu_us": spent * 1e6 / result["requests"]}
    # With a pipeline wrk's percentiles are wrong, and can be 0.
    return {**sample, "p99_us": result["p99_us"]} if depth == 1 else sample
