#!/usr/bin/env python3
"""The example servers, as their users meet them: through stock clients, and through bad ones."""

import os
import random
import re
import resource
import select
import socket
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import EXAMPLES, PATIENCE, SLOWDOWN, Server, eventually, read_to_end, reset, run

RANDOM = random.Random(int(os.environ.get("WEFT_TEST_SEED", "1")))
LARGE = RANDOM.randbytes(100_003) * 80
HELLO = b"Hello, World!"


def get(target: str, fields: str = "") -> bytes:
    return f"GET {target} HTTP/1.1\r\nHost: test\r\n{fields}\r\n".encode()


def statuses(responses: bytes) -> list[int]:
    return [int(status) for status in re.findall(rb"HTTP/1\.1 (\d+) ", responses)]


def curl(*args: object) -> bytes:
    return run("curl", "--disable", "--noproxy", "*", "--silent", "--show-error", *args)


def redis(program: str, server: Server, *args: object, stdin: bytes = b"") -> bytes:
    return run(program, "-h", "127.0.0.1", "-p", server.port, *args, stdin=stdin)


class Case(unittest.TestCase):
    def both_ways(self, server: Server) -> list[Server]:
        return [server, Server(self, "proxy", server.address)]

    def assert_survives_abuse(self, server: Server, request: bytes, reply: bytes) -> None:
        """Garbage, cut-off requests and resets leave descriptors and memory where they were."""

        def abuse(rounds: int) -> None:
            for _ in range(rounds):
                server.ask(RANDOM.randbytes(200))
                server.ask(request[: RANDOM.randrange(len(request))])
                reset(server.connect(request[: RANDOM.randrange(len(request))]))
                reset(server.connect(request * 3))
            self.assertIn(reply, server.ask(request))
            self.assertTrue(eventually(lambda: server.descriptors() == descriptors))

        descriptors = server.descriptors()
        abuse(20)
        memory = server.kibibytes()
        abuse(150 // SLOWDOWN)
        if not server.is_sanitized():
            self.assertLess(server.kibibytes() - memory, 1536)


@unittest.skipUnless((EXAMPLES / "httpd").exists(), "llhttp is missing")
class Httpd(Case):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.outside = Path(folder.name)
        self.root = self.outside / "root"
        (self.root / "sub dir").mkdir(parents=True)
        (self.root / "large").write_bytes(LARGE)
        (self.root / "empty").touch()
        (self.root / "sub dir/index.html").write_text("index")

    def httpd(self, *args: object) -> Server:
        return Server(self, "httpd", self.root, *args)

    def test_curl_gets_exact_bytes_on_one_connection(self) -> None:
        for server in self.both_ways(self.httpd()):
            paths = ["hello", "large", "empty", "sub%20dir?a=b"]
            urls = [f"http://{server.address}/{path}" for path in paths]
            got = curl("--fail", "--location", "--write-out", "%{num_connects}", *urls)
            self.assertTrue(got == HELLO + b"1" + LARGE + b"0" + b"0" + b"index0")
            self.assertIn(b"Content-Length: %d\r\n" % len(LARGE), curl("--head", urls[1]))

    def test_metrics_count_the_connections_task(self) -> None:
        answer = self.httpd().ask(get("/metrics"))
        self.assertIn(b"Content-Type: text/plain; version=0.0.4", answer)
        self.assertRegex(answer, rb"\nweft_tasks [2-9]")

    @unittest.skipUnless(os.environ.get("WEFT_HAS_TLS"), "OpenSSL is missing")
    def test_curl_gets_exact_bytes_over_tls(self) -> None:
        cert, key = self.outside / "cert.pem", self.outside / "key.pem"
        recipe = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        names = "subjectAltName=IP:127.0.0.1"
        run("openssl", *recipe.split(), "-addext", names, "-out", cert, "-keyout", key)
        httpd = self.httpd("--cert", cert, "--key", key)
        for server, version in zip(self.both_ways(httpd), ["1.3", "1.2"]):
            self.assertNotIn(HELLO, server.ask(get("/hello")))
            urls = [f"https://{server.address}/{path}" for path in ["hello", "large"]]
            got = curl("--fail", "--cacert", cert, "--tls-max", version, *urls)
            self.assertTrue(got == HELLO + LARGE)

    def test_wrk_gets_only_whole_responses(self) -> None:
        httpd = self.httpd()
        script = self.outside / "count.lua"
        script.write_text(
            "done = function(s) local e = s.errors; print('counts', s.requests, s.bytes,"
            " e.connect + e.read + e.write + e.status) end"
        )
        size = len(httpd.ask(get("/hello")))

        def load(server: Server) -> bytes:
            return run("wrk", "-t1", "-c32", "-d1", "-s", script, f"http://{server.address}/hello")

        with ThreadPoolExecutor() as pool:
            for report in pool.map(load, self.both_ways(httpd)):
                requests, total, errors = map(int, report.split(b"counts")[1].split())
                self.assertGreater(requests, 32)
                self.assertEqual((total, errors), (requests * size, 0))

    def test_files_stay_confined(self) -> None:
        (self.outside / "secret").write_text("secret")
        (self.root / ".env").write_text("secret")
        (self.root / "absolute").symlink_to(self.outside / "secret")
        (self.root / "relative").symlink_to("../secret")
        (self.root / "up").symlink_to("..")
        (self.root / "loop").symlink_to("loop")
        (self.root / "inside").symlink_to("sub dir/index.html")
        os.mkfifo(self.root / "fifo")
        server = self.httpd()
        absent = "../secret %2e%2e/secret ..%2fsecret absolute relative up/secret loop fifo .env"
        for path in [*absent.split(), f"{self.outside}/secret", "a" * 5000, "", "empty/"]:
            self.assertEqual(statuses(server.ask(get("/" + path))), [404], path)
        for path in ["/empty%00", "/%", "/%4", "/%zz", "*"]:
            self.assertEqual(statuses(server.ask(get(path))), [400], path)
        self.assertTrue(server.ask(get("/inside")).endswith(b"\r\n\r\nindex"))
        self.assertIn(b"\r\nLocation: ./sub%20dir/\r\n", server.ask(get("//sub%20dir")))

    def test_pipelined_requests_are_answered_in_order_however_they_arrive(self) -> None:
        requests = (
            get("/hello", "Content-Length: 3\r\n")
            + b"abc\r\n"
            + get("/absent", "Transfer-Encoding: chunked\r\n")
            + b"1\r\na\r\n0\r\n\r\n"
            + get("http://test/hello?x", "Connection: upgrade\r\nUpgrade: h2c\r\n")
            + b"HEAD /hello HTTP/1.1\r\nhOsT: test\r\n\r\n"
            + b"GET /hello HTTP/1.0\r\nConnection: keep-alive\r\n\r\n"
            + b"GET /hello HTTP/1.0\r\n\r\n"
        )
        server = self.httpd()
        for got in server.ask(requests + get("/hello")), server.ask(requests, bytewise=True):
            self.assertEqual(statuses(got), [200, 404, 200, 200, 200, 200])
            self.assertEqual(got.count(HELLO), 4)

    def test_bad_requests_get_the_status_that_names_the_fault(self) -> None:
        server = self.httpd()
        chunked = "Transfer-Encoding: chunked\r\n"
        for request, status in [
            (b"\x00\xff nonsense\r\n\r\n", 400),
            (b"GET /hello HTTP/1.1\r\n\r\n", 400),
            (get("/hello", "Host: other\r\n"), 400),
            (get("/hello", "Content-Length: 5\r\n" + chunked) + b"0\r\n\r\n", 400),
            (b"POST /hello HTTP/1.1\r\nHost: test\r\nContent-Length: 1\r\n\r\na", 405),
            (get("/hello", "Content-Length: 2000000\r\n"), 413),
            (get("/hello", chunked) + b"200000\r\n" + b"a" * 1_200_000, 413),
            (get("/" + "a" * 9000), 414),
            (get("/hello", "A: b\r\n" * 6000), 431),
            (b"GET /hello HTTP/2.0\r\nHost: test\r\n\r\n", 505),
        ]:
            got = read_to_end(server.connect(request + get("/hello")))
            self.assertEqual(statuses(got), [status], request[:70])

    def test_client_that_expects_100_continue_is_not_kept_waiting(self) -> None:
        server = self.httpd()
        interim = b"HTTP/1.1 100 Continue\r\n\r\n"
        sized, expect = "Content-Length: 3\r\n", "Expect: 100-continue\r\n"
        for fields, body in [
            (expect + sized, b"abc"),
            (sized + "eXPECT:\t100-Continue , 100-continue \r\n", b"abc"),
            (expect + "Transfer-Encoding: chunked\r\n", b"1\r\na\r\n0\r\nExpect: x\r\n\r\n"),
        ]:
            with server.connect(get("/hello", fields)) as client:
                self.assertEqual(client.recv(1000), interim)
                client.sendall(body + get("/hello", "Connection: close\r\n"))
                self.assertEqual(statuses(read_to_end(client)), [200, 200])
            got = server.ask(get("/hello", fields) + body, bytewise=True)
            self.assertIn(statuses(got), [[100, 200], [200]])
        for request, status in [
            (get("/hello", expect + "Connection: close\r\n"), 200),
            (get("/hello", expect + sized).replace(b"GET", b"PUT"), 405),
            (get("/hello", expect + "Content-Length: 2000000\r\n"), 413),
            (get("/hello", "Expect: 100-continued\r\n" + sized), 417),
            (get("/hello", "Expect: 100-continue, tea\r\n" + sized), 417),
        ]:
            self.assertEqual(statuses(read_to_end(server.connect(request))), [status], request)
        old = get("/hello", expect + sized).replace(b"1.1", b"1.0") + b"abc"
        self.assertEqual(statuses(server.ask(old, bytewise=True)), [200])
        patient = ["--expect100-timeout", 2 * PATIENCE, "--header", expect.strip()]
        url = f"http://{server.address}/hello"
        self.assertEqual(curl(*patient, "--request", "GET", "--data", "abc", url), HELLO)

    @unittest.skipIf(os.environ.get("WEFT_NETPOLL") == "epoll", "takes seconds; once will do")
    def test_memory_comes_back_after_a_burst(self) -> None:
        count = 1500
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        servers = self.both_ways(self.httpd())
        if most < 3 * count or servers[0].is_sanitized():
            self.skipTest("needs many descriptors, and glibc's malloc")
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        before = [server.kibibytes() for server in servers]
        clients = [servers[1].connect(get("/hello")) for _ in range(count)]
        for client in clients:
            self.assertIn(HELLO, client.recv(1000))
        limits = [low + (server.kibibytes() - low) // 4 for server, low in zip(servers, before)]
        # The newest connection stays, so that the heap cannot just shrink from its top.
        self.addCleanup(clients.pop().close)
        for client in clients:
            reset(client)
        for server, limit in zip(servers, limits):
            self.assertTrue(eventually(lambda: server.kibibytes() < limit), server.process.args)

    def test_slow_clients_are_dropped(self) -> None:
        server = self.httpd("--timeout", f"{50 * SLOWDOWN}ms")
        descriptors = server.descriptors()
        silent, deaf = server.connect(), server.connect(get("/large") * 4)
        dripping = server.connect(b"GET /hello HTTP/1.1\r\nA: ")
        while not select.select([dripping], [], [], 0.002)[0]:
            dripping.sendall(b"a")
        self.assertEqual(statuses(dripping.recv(1000)), [408])
        dripping.close()
        self.assertEqual(read_to_end(silent), b"")
        self.assertTrue(eventually(lambda: server.descriptors() == descriptors))
        self.assertRaises(ConnectionResetError, read_to_end, deaf)

    def test_abuse_leaves_nothing_behind(self) -> None:
        server = self.httpd()
        descriptors = server.descriptors()
        download = server.connect(get("/large"))
        download.recv(1)
        reset(download)
        self.assertTrue(eventually(lambda: server.descriptors() == descriptors))
        self.assert_survives_abuse(server, get("/sub%20dir/"), b"index")

    def test_sigterm_under_load_finishes_every_request_in_flight(self) -> None:
        server = self.httpd()
        descriptors = len(server.descriptors())
        wrk = subprocess.Popen(
            ["wrk", "-t1", "-c32", f"-d{PATIENCE}", f"http://{server.address}/hello"],
            stdout=subprocess.DEVNULL,
        )
        self.addCleanup(wrk.wait)
        self.addCleanup(wrk.kill)
        self.assertTrue(eventually(lambda: len(server.descriptors()) >= descriptors + 32))
        idle, download = server.connect(), server.connect(get("/large"))
        halves = [server.connect(get("/hello")[:cut]) for cut in range(1, 30)]
        pipelines = [server.connect(get("/hello") * 50) for _ in range(10)]
        server.process.terminate()

        self.assertEqual(read_to_end(idle), b"")
        wrk.kill()
        for cut, client in enumerate(halves, 1):
            client.sendall(get("/hello")[cut:])
            self.assertTrue(read_to_end(client).endswith(b"Connection: close\r\n\r\n" + HELLO))
        for got in map(read_to_end, pipelines):
            # A client repeats what follows a response that says "close".
            self.assertTrue(got.count(HELLO) == 50 or got.endswith(b"close\r\n\r\n" + HELLO))
        self.assertTrue(read_to_end(download).endswith(b"\r\n\r\n" + LARGE))
        server.await_exit(0)


class Kv(Case):
    def test_redis_cli_gets_exact_bytes(self) -> None:
        script = b'ping\nSET k "a b"\nget k\nINCR n\nINCR n\nINCR k\nDEL k n absent\nGET k\n'
        replies = b"PONG\nOK\na b\n1\n2\nERR value is not an integer or out of range\n\n2\n\n"
        for server in self.both_ways(Server(self, "kv")):
            self.assertEqual(redis("redis-cli", server, stdin=script), replies)
            redis("redis-cli", server, "-x", "SET", "large", stdin=LARGE)
            self.assertTrue(redis("redis-cli", server, "GET", "large") == LARGE + b"\n")

    def test_redis_benchmark_loses_no_increment(self) -> None:
        count = 16 * (200 // SLOWDOWN)
        for server, depth in zip(self.both_ways(Server(self, "kv")), [1, 16]):
            options = f"-q -c 20 -n {count} -P {depth} -t ping,set,get,incr"
            report = redis("redis-benchmark", server, *options.split())
            self.assertEqual(report.count(b"requests per second"), 5)
            got = server.ask(b"GET counter:__rand_int__\r\nDEL counter:__rand_int__\r\n")
            self.assertEqual(int(got.split()[1]), count)

    def test_commands_and_mistakes_get_their_replies(self) -> None:
        server = Server(self, "kv")
        request = b"*3\r\n$3\r\nsEt\r\n$0\r\n\r\n$3\r\n\r\n\0\r\n\r\n  get  '' \n"
        self.assertEqual(server.ask(request, bytewise=True), b"+OK\r\n$3\r\n\r\n\0\r\n")
        for request, reply in [
            (b"SET n 9223372036854775807\nINCR n\n", b"+OK\r\n-ERR increment or decrement would"),
            (b"SET n -9223372036854775808\nINCR n\n", b"+OK\r\n:-9223372036854775807\r\n"),
            (b"SET n 9223372036854775808\nINCR n\n", b"+OK\r\n-ERR value is not an integer"),
            (b"GET\n", b"-ERR wrong number of arguments for 'get'"),
            (b"*1\r\n$6\r\na\r\n+OK\r\n", b"-ERR unknown command 'a??+OK'\r\n"),
            (b"*1\r\n$999999999999\r\n", b"-ERR Protocol error: invalid bulk length"),
            (b"*1\r\n$1\r\nab\r\n", b"-ERR Protocol error: a string is longer"),
            (b"*x\r\n", b"-ERR Protocol error: invalid multibulk length"),
            (b"SET a 'b\n", b"-ERR Protocol error: unbalanced quotes"),
            (b"a" * 70_000, b"-ERR Protocol error: the line is too long"),
        ]:
            self.assertEqual(server.ask(request)[: len(reply)], reply)
        self.assertEqual(server.ask(b"SET cut off"), b"")
        self.assertEqual(server.ask(b"GET cut\nQUIT\nPING\n"), b"$-1\r\n+OK\r\n")

    def test_abuse_leaves_nothing_behind(self) -> None:
        request = b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$5000\r\n" + b"v" * 5000 + b"\r\n"
        for server in self.both_ways(Server(self, "kv")):
            self.assert_survives_abuse(server, request, b"+OK")

    def test_sigterm_finishes_the_command_in_flight(self) -> None:
        server = Server(self, "kv")
        server.ask(b"PING\n")
        idle, busy = server.connect(), server.connect(b"INCR n\nIN")
        server.process.terminate()
        self.assertEqual(read_to_end(idle), b"")
        busy.sendall(b"CR n\n")
        self.assertEqual(read_to_end(busy), b":1\r\n:2\r\n")
        server.await_exit(0)


class Proxy(Case):
    def start(self, *args: object) -> tuple[Server, socket.socket, socket.socket]:
        """Returns a proxy, and the two ends of a connection through it."""
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.settimeout(PATIENCE)
            proxy = Server(self, "proxy", f"127.0.0.1:{listener.getsockname()[1]}", *args)
            ends = proxy.connect(), listener.accept()[0]
        for end in ends:
            end.settimeout(PATIENCE)
            self.addCleanup(end.close)
        return proxy, ends[0], ends[1]

    def test_either_side_may_finish_first_even_in_a_drain(self) -> None:
        for order in 1, -1:
            proxy, *ends = self.start()
            first, second = ends[::order]
            proxy.process.terminate()
            first.shutdown(socket.SHUT_WR)
            self.assertEqual(second.recv(1), b"")
            with ThreadPoolExecutor() as pool:
                got = pool.submit(read_to_end, first)
                second.sendall(LARGE)
                second.close()
                self.assertTrue(got.result() == LARGE)
            proxy.await_exit(0)

    def test_reset_is_passed_on_as_a_reset(self) -> None:
        for order in 1, -1:
            _, *ends = self.start()
            first, second = ends[::order]
            reset(first)
            self.assertRaises(ConnectionResetError, second.recv, 1)

    def test_drain_ends_at_its_deadline(self) -> None:
        proxy, client, _ = self.start("--drain", "0.02")
        proxy.process.terminate()
        proxy.await_exit(1)
        self.assertRaises(ConnectionResetError, client.recv, 1)

    def test_refusing_upstream_is_named(self) -> None:
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            proxy = Server(self, "proxy", f"127.0.0.1:{closed.getsockname()[1]}")
            self.assertRaises(ConnectionResetError, lambda: read_to_end(proxy.connect()))
        proxy.stop()
        self.assertIn(b"refused", proxy.log)


class CommandLine(Case):
    def test_numbers_take_units(self) -> None:
        server = Server(self, "kv", "--drain", " 1.5 MIN ", "--max-connections=4.35k")
        self.assertEqual(server.ask(b"PING\n"), b"+PONG\r\n")

    def test_mistakes_are_named(self) -> None:
        for command, cause in [
            ("kv", "usage: kv ADDRESS"),
            ("kv 127.0.0.1", "port"),
            ("kv 127.0.0.1:0 --drain soon", "--drain takes a time"),
            ("kv 127.0.0.1:0 --max-connections -1", "--max-connections takes a whole number"),
            ("kv 127.0.0.1:0 --max-connections 1.5", "--max-connections takes a whole number"),
            ("kv 127.0.0.1:0 --drain nan", "--drain takes a time"),
            ("proxy 127.0.0.1:0 127.0.0.1:99999", "bad upstream"),
            ("httpd 127.0.0.1:0 /dev/null", "Not a directory"),
        ]:
            name, *args = command.split()
            if (EXAMPLES / name).exists():
                done = subprocess.run(
                    [str(EXAMPLES / name), *args], capture_output=True, text=True, timeout=PATIENCE
                )
                self.assertIn(done.returncode, [1, 2])
                self.assertIn(cause, done.stderr)


if __name__ == "__main__":
    unittest.main()
