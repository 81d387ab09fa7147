"""Finds and builds each side's programs."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .system import BENCH, BUILD, SCRATCH, Failure, output, say

CARGO_REGISTRY = Path("/usr/share/cargo/registry")
GO_PATH = Path("/usr/share/gocode")
OLDEST_GO = (1, 23)


class Missing(Exception):
    """Something is not installed. The text says how to get it."""


@dataclass(frozen=True)
class Program:
    path: Path
    version: str = ""


def version_in(text: str) -> str:
    match = re.search(r"\d+(\.\d+)+", text)
    return match[0] if match else "unknown"


def tool(name: str, package: str) -> Path:
    found = shutil.which(name)
    if not found:
        raise Missing(f"apt-get install {package}")
    return Path(found)


def meson_info(topic: str) -> Any:
    return json.loads((BUILD / "meson-info" / f"intro-{topic}.json").read_text())


def configure() -> None:
    """Sets up the build folder, and refuses one whose figures would mislead."""
    if not (BUILD / "build.ninja").exists():
        output(["meson", "setup", BUILD])
    output(["ninja", "-C", BUILD, "build.ninja"])
    options = {option["name"]: option["value"] for option in meson_info("buildoptions")}
    for name, good in [("optimization", options["optimization"] in ("2", "3")),
                       ("b_sanitize", options["b_sanitize"] in ("none", [])),
                       ("default_library", options["default_library"] != "static")]:
        if not good:
            raise Failure(f"{BUILD} has {name}={options[name]}; set WEFT_BUILD to a new folder "
                          "to get an optimised shared library")
    SCRATCH.mkdir(parents=True, exist_ok=True)


def meson_program(name: str, hint: str = "configure with tools, examples and bench on") -> Program:
    for target in meson_info("targets"):
        if target["name"] == name and target["type"] == "executable":
            path = Path(target["filename"][0])
            output(["ninja", "-C", BUILD, path.relative_to(BUILD)])
            return Program(path)
    raise Missing(hint)


def weft() -> Program:
    path = meson_program("bench-weft").path
    # The compiler signs its work; meson 1.0 does not say which one it found.
    signature = output(["readelf", "--string-dump=.comment", path])
    clang = signature.partition("clang version")[2]
    compiler = f"clang {version_in(clang)}" if clang else f"gcc {version_in(signature)}"
    return Program(path, f"weft {meson_info('projectinfo')['version']} ({compiler})")


def go_build(folder: str, env: dict[str, str]) -> Program:
    hint = "put Go {}.{} or later on PATH, or name it in $GO".format(*OLDEST_GO)
    go = shutil.which(os.environ.get("GO") or "go")
    if not go:
        raise Missing(hint)
    env = {"GOTOOLCHAIN": "local", "CGO_ENABLED": "0", **env}
    version = version_in(output([go, "version"], env=env))
    if tuple(int(part) for part in re.findall(r"\d+", version)) < OLDEST_GO:
        raise Missing(f"{hint} (found {version})")
    path = SCRATCH / f"bench-{folder.replace('/', '-')}"
    output([os.path.abspath(go), "build", "-buildvcs=false", "-o", path], env=env,
           cwd=BENCH / folder)
    return Program(path, f"Go {version}")


def fasthttp() -> Program:
    package = "golang-github-valyala-fasthttp-dev"
    if not (GO_PATH / "src/github.com/valyala/fasthttp").is_dir():
        raise Missing(f"apt-get install {package}")
    path = go_build("fasthttp", {"GO111MODULE": "off", "GOPATH": str(GO_PATH)}).path
    known = output(["dpkg-query", "-W", package]) if shutil.which("dpkg-query") else ""
    return Program(path, f"fasthttp {version_in(known)}")


def tokio() -> Program:
    packages = "cargo librust-tokio-dev"
    cargo = tool("cargo", packages)
    if not any(CARGO_REGISTRY.glob("tokio-1.*")):
        raise Missing(f"apt-get install {packages}")
    # Cargo writes its lock file beside the sources, so it gets a copy.
    folder = Path(shutil.copytree(BENCH / "tokio", SCRATCH / "tokio", dirs_exist_ok=True))
    lock = folder / "Cargo.lock"
    lock.unlink(missing_ok=True)
    output([cargo, "build", "--release", "--offline", "--target-dir", "target",
            "--config", 'source.crates-io.replace-with="system"',
            "--config", f'source.system.directory="{CARGO_REGISTRY}"'], cwd=folder)
    version = version_in(lock.read_text().partition('name = "tokio"\n')[2])
    return Program(folder / "target/release/bench-tokio",
                   f"Tokio {version} (Rust {version_in(output(['rustc', '--version']))})")


def boost() -> Program:
    packages = "g++ libboost-fiber-dev"
    compiler = tool(os.environ.get("CXX") or "g++", packages)
    if not Path(output([compiler, "-print-file-name=libboost_fiber.so"]).strip()).is_absolute():
        raise Missing(f"apt-get install {packages}")
    source, path = BENCH / "boost/main.cc", SCRATCH / "bench-boost"
    if not path.exists() or path.stat().st_mtime < source.stat().st_mtime:
        output([compiler, "-std=c++17", "-O2", "-DNDEBUG", "-pthread", source, "-o", path,
                "-lboost_fiber", "-lboost_context"])
    version = version_in(output(["ldd", path]).partition("libboost_fiber.so.")[2])
    return Program(path, f"Boost.Fiber {version}")


def fio() -> Program:
    path = tool("fio", "fio")
    return Program(path, f"fio {version_in(output([path, '--version']))}")


def wrk() -> Program:
    path = tool("wrk", "wrk")
    # It has no way to print its version and succeed.
    banner = output(["sh", "-c", '"$0" --version || true', path])
    return Program(path, f"wrk {version_in(banner)}")


BUILDERS: dict[str, Callable[[], Program]] = {
    "weft": weft,
    "weft-startup": lambda: meson_program("bench-startup"),
    "echo": lambda: meson_program("echo"),
    "httpd": lambda: meson_program("httpd", "apt-get install node-llhttp, then ./dev build"),
    "weft-load": lambda: meson_program("weft-load"),
    "uring": lambda: meson_program("bench-uring"),
    "go": lambda: go_build("go", {"GO111MODULE": "on"}),
    "go-startup": lambda: go_build("go/startup", {"GO111MODULE": "on"}),
    "fasthttp": fasthttp,
    "tokio": tokio,
    "boost": boost,
    "fio": fio,
    "wrk": wrk,
    "openssl": lambda: Program(tool("openssl", "openssl")),
}


def build(names: Iterable[str]) -> tuple[dict[str, Program], dict[str, str]]:
    """Returns the programs that are installed, and for each of the rest how to get it."""
    wanted, programs, missing = set(names), {}, {}
    configure()
    for name, builder in BUILDERS.items():
        if name in wanted:
            say(f"Preparing {name}")
            try:
                programs[name] = builder()
            except Missing as hint:
                missing[name] = str(hint)
                say(f"  {name} is missing and is skipped: {hint}")
    return programs, missing
