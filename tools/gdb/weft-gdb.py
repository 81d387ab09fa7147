"""gdb commands for weft's tasks, in a live process or a core file. See "help weft".

A parked task has no thread, and a core file's registers cannot be set. So for the length of one
command an unwinder tells gdb that the task's saved context is what called the current thread's
innermost frame, and a frame filter hides that frame. Nothing in the process is changed.
"""

import itertools
import re
from typing import Any, Iterator, NamedTuple, Optional

import gdb  # type: ignore[import]
import gdb.unwinder  # type: ignore[import]

STATES = ("free", "held", "runnable", "running", "waiting")


class FrameId(NamedTuple):
    sp: Any
    pc: Any


def runtime() -> Any:
    symbol = gdb.lookup_global_symbol("wf_rt") or gdb.lookup_static_symbol("wf_rt")
    if symbol is None:
        raise gdb.GdbError("libweft is not loaded, or has no debugging information.")
    if gdb.selected_thread() is None or not int(symbol.value()["live_procs"]):
        raise gdb.GdbError("No weft runtime is running.")
    return symbol.value()


def chain(node: Any) -> Iterator[Any]:
    while int(node):
        yield node.dereference()
        node = node["next"]


def elements(array: Any) -> Iterator[Any]:
    return (array[i] for i in range(array.type.range()[1] + 1))


def all_tasks() -> Iterator[Any]:
    rt = runtime()
    for index in range(int(rt["node_count"])):
        for slab in chain(rt["nodes"][index]["tasks"]["slabs"]):
            yield from (task for task in elements(slab["tasks"]) if int(task["state"]))


def threads_by_task() -> dict[int, Any]:
    """The gdb thread of each task that is on one, by the task's address."""
    threads = {thread.ptid[1]: thread for thread in gdb.selected_inferior().threads()}
    return {
        int(machine["task"]): threads.get(int(machine["thread"]["id"]))
        for machine in chain(runtime()["machines"])
        if int(machine["task"])
    }


def name_of(task: Any) -> str:
    return str(task["name"].string("utf-8", "replace")) if int(task["name"]) else ""


def function_of(task: Any) -> str:
    text = task["fn"].format_string(symbols=True)
    return str(text.partition("<")[2][:-1] or text)


def describe(task: Any, threads: dict[int, Any]) -> str:
    state = STATES[int(task["state"])]
    stack = task["stack"]
    if state == "waiting":
        if not int(stack["wait_reason"]):
            raise gdb.GdbError("The core file lacks the tasks' stacks; gcore can leave them out.")
        state += f" ({stack['wait_reason'].string()})"
        if int(stack["wait_object"]):
            state += f" on {int(stack['wait_object']):#x}"
    elif state == "runnable" and not int(stack):
        state = "not started"
    thread = threads.get(int(task.address))
    name = f" {name_of(task)!a}" if name_of(task) else ""
    place = f", thread {thread.num}" if thread else ""
    return f"task {int(task['id'])}{name} of {function_of(task)}, {state}{place}"


def saved_registers(address: int) -> dict[str, int]:
    """Reads a struct context."""
    is_arm = "aarch64" in gdb.selected_inferior().architecture().name()
    if is_arm:
        names = [f"x{number}" for number in range(19, 31)] + [""] * 10
    else:
        names = ["", "r15", "r14", "r13", "r12", "rbx", "rbp", "rip"]
    words = gdb.selected_inferior().read_memory(address, 8 * len(names)).tobytes()
    saved = {name: word for name, word in zip(names, memoryview(words).cast("Q")) if name}
    end = address + len(words)
    return {**saved, **({"sp": end, "pc": saved["x30"]} if is_arm else {"rsp": end})}


class Graft(gdb.unwinder.Unwinder):  # type: ignore[misc]
    """Both the unwinder and the frame filter. It is enabled only while it has registers."""

    def __init__(self) -> None:
        super().__init__("weft task")
        self.enabled = False
        self.priority = 1000
        self.registers: dict[str, int] = {}
        self.top_sp = 0
        self.hidden = 0

    def __call__(self, pending: Any) -> Optional[Any]:
        frame = FrameId(pending.read_register("sp"), pending.read_register("pc"))
        if int(frame.sp) != self.top_sp or pending.level() >= self.hidden:
            return None
        info = pending.create_unwind_info(frame)
        for name, word in self.registers.items():
            info.add_saved_register(name, gdb.Value(word).cast(frame.sp.type))
        return info

    def filter(self, frames: Iterator[Any]) -> Iterator[Any]:
        return itertools.dropwhile(lambda each: each.inferior_frame().level() < self.hidden, frames)

    def run(self, context: int, command: str) -> None:
        frame = gdb.newest_frame()
        self.top_sp = int(frame.read_register("sp"))
        while frame.type() == gdb.INLINE_FRAME:
            frame = frame.older()
        self.hidden = frame.level() + 1
        self.registers = saved_registers(context)
        self.enabled = True
        try:
            gdb.invalidate_cached_frames()
            select_frame(self.hidden)
            gdb.execute(command)
        finally:
            self.enabled = False
            gdb.invalidate_cached_frames()


def select_frame(level: int) -> None:
    gdb.execute(f"select-frame level {level}")


def run_in(task: Any, threads: dict[int, Any], command: str) -> None:
    print(describe(task, threads))
    context = int(task["stack"]["sp"]) if int(task["stack"]) else 0
    thread = threads.get(int(task.address))
    before, level = gdb.selected_thread(), gdb.selected_frame().level()
    try:
        if context:
            GRAFT.run(context, command)
        elif thread:
            thread.switch()
            gdb.execute(command)
        else:
            print("It has no stack to show.")
    finally:
        before.switch()
        select_frame(level)


class Weft(gdb.Command):  # type: ignore[misc]
    """Look at weft's tasks."""

    def __init__(self) -> None:
        super().__init__("weft", gdb.COMMAND_STACK, prefix=True)


class Tasks(gdb.Command):  # type: ignore[misc]
    """List the tasks.
    Usage: weft tasks [REGEXP]
    With REGEXP, list only those whose line matches it."""

    def __init__(self) -> None:
        super().__init__("weft tasks", gdb.COMMAND_STACK)

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        try:
            pattern = re.compile(argument.strip())
        except re.error as error:
            raise gdb.GdbError(f"Bad regular expression: {error}.") from None
        threads = threads_by_task()
        for task in sorted(all_tasks(), key=lambda each: int(each["id"])):
            if pattern.search(line := describe(task, threads)):
                print(line)


class Task(gdb.Command):  # type: ignore[misc]
    """Run a command on a task's stack.
    Usage: weft task ID|NAME|all [COMMAND]
    COMMAND is "backtrace" unless given. It must only look, and not resume the program.
    For example: weft task 7 frame apply level 5 info locals"""

    def __init__(self) -> None:
        super().__init__("weft task", gdb.COMMAND_STACK)

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        words = re.fullmatch(r'\s*(?:"([^"]+)"|(\S+))\s*(.*)', argument)
        if not words:
            raise gdb.GdbError("Usage: weft task ID|NAME|all [COMMAND]")
        which = words[1] or words[2]
        chosen = [t for t in all_tasks() if which in ("all", str(int(t["id"])), name_of(t))]
        if not chosen:
            raise gdb.GdbError(f'There is no task {which}; "weft tasks" lists them.')
        threads = threads_by_task()
        for task in chosen:
            run_in(task, threads, words[3] or "backtrace")


GRAFT = Graft()
gdb.unwinder.register_unwinder(None, GRAFT, replace=True)
gdb.frame_filters[GRAFT.name] = GRAFT
Weft()
Tasks()
Task()
