#!/usr/bin/env python3
"""Lays out the guest's root folder: pack.py BUILD ROOT (--all | NAME[:PATTERN]...).

Programs and their libraries keep the paths that they have here, so meson's commands work as is.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

Test = dict[str, Any]
Run = tuple[Test, str]

# What a suite uses of this machine, beyond its program's libraries.
EXTRA_FILES = {"load": ["/usr/bin/openssl", "/usr/lib/ssl/openssl.cnf"]}
# Runs last, when the cpu controller has moved to a version 1 hierarchy.
CGROUP_V1 = "cgroup-v1"


def introspect(build: Path, what: str) -> Any:
    return json.loads((build / "meson-info" / f"intro-{what}.json").read_text())


def suite_of(test: Test) -> str:
    return str(test["suite"][0]).partition(":")[2]


def select(tests: list[Test], requests: list[str]) -> list[Run]:
    if requests == ["--all"]:
        return [(test, "") for test in tests] + select(tests, [CGROUP_V1])
    runs: list[Run] = []
    for request in requests:
        name, _, pattern = request.partition(":")
        if name == CGROUP_V1:
            runs += [({**test, "name": name}, "quota/*") for test, _ in select(tests, ["numa"])]
            continue
        chosen = [test for test in tests if name in (test["name"], suite_of(test))]
        if not chosen:
            known = " ".join(sorted({suite_of(test) for test in tests}))
            sys.exit(f"test-numa: the guest has no suite '{name}'; it has: {known}")
        runs += [(test, pattern) for test in chosen]
    return sorted(runs, key=lambda run: bool(run[0]["name"] == CGROUP_V1))


def plan_line(build: Path, test: Test, pattern: str) -> str:
    settings = {name: value for name, value in os.environ.items()
                if name.startswith(("WEFT_TEST_", "CRITERION_"))}
    words = ["env", *(f"{name}={value}" for name, value in (settings | test["env"]).items()),
             "timeout", "-s", "KILL", str(3 * test["timeout"]), *test["cmd"]]
    if pattern:
        words += ["--filter", pattern]
    command = f"cd {shlex.quote(str(build))} && {shlex.join(words)}"
    line = shlex.join(["run", f"{test['name']} {pattern}".strip(), command])
    return f"use_cgroup_v1\n{line}\n" if test["name"] == CGROUP_V1 else f"{line}\n"


def files_needed(build: Path, runs: list[Run]) -> set[str]:
    outputs = {target["id"]: target["filename"] for target in introspect(build, "targets")}
    files = {path for test, _ in runs for target in test["depends"] for path in outputs[target]
             if not path.endswith(".a")}
    files |= {test["cmd"][0] for test, _ in runs}
    files |= {path for test, _ in runs for path in EXTRA_FILES.get(suite_of(test), [])}
    files |= {path for test, _ in runs for path in test["env"].get("LD_PRELOAD", "").split()}
    for path in files:
        if not os.path.exists(path):
            sys.exit(f"test-numa: {path} is missing")
    listing = subprocess.run(["ldd", *files], capture_output=True, text=True).stdout
    return files | set(re.findall(r"^\t(?:\S+ => )?(/.*) \(0x", listing, re.MULTILINE))


def copy(source: str | Path, to: Path) -> None:
    to.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, to)
    to.chmod(0o755)


def main() -> None:
    build, root = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    # The others are scripts, which need an interpreter and programs such as curl or gdb.
    tests = [test for test in introspect(build, "tests")
             if Path(test["cmd"][0]).resolve().is_relative_to(build)]
    runs = select(tests, sys.argv[3:])
    os.umask(0o022)
    shutil.rmtree(root, ignore_errors=True)
    for path in files_needed(build, runs):
        copy(path, root / path.lstrip("/"))
    copy(shutil.which("busybox") or sys.exit("test-numa: busybox is missing"), root / "bin/busybox")
    for script in ("init", "cpus.sh"):
        copy(Path(__file__).with_name(script), root / script)
    (root / "plan").write_text("".join(plan_line(build, *run) for run in runs))


if __name__ == "__main__":
    main()
