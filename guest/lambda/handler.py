"""The function on AWS Lambda. Lambda reuses this process, so each run gets one of its own and an
empty /tmp. src/backend/lambda/lambda_event.cc makes the event and reads the reply."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import select
import signal
import sys
import time
from typing import Any, NamedTuple

HERE = os.path.dirname(os.path.abspath(__file__))
DESCRIPTORS = {"stdout": 1, "stderr": 2, "result": 4}
LOOK_SECONDS = 0.02


class Process(NamedTuple):
    is_dead: bool
    cpu_ms: float  # With that of the children that it has waited for.
    memory_bytes: int


def processes() -> dict[int, Process]:
    found = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:
            os.kill(int(name), 0)  # What is another user's is not a run's.
            fields = stat.read().rpartition(b")")[2].split()
            # One whose first thread has ended looks dead too.
            is_dead = fields[0] == b"Z" and fields[17] == b"1"
            cpu_ms = 10 * sum(map(int, fields[11:15]))
            found[int(name)] = Process(is_dead, cpu_ms, 4096 * int(fields[21]))
    return found


LAMBDAS_OWN = set(processes())


def processes_of_runs() -> dict[int, Process]:
    return {pid: process for pid, process in processes().items() if pid not in LAMBDAS_OWN}


def kill_all() -> None:
    while alive := [pid for pid, process in processes_of_runs().items() if not process.is_dead]:
        for pid in alive:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.001)


def empty(directory: str) -> None:
    for entry in list(os.scandir(directory)):
        if entry.is_dir(follow_symlinks=False):
            os.chmod(entry, 0o700)
            empty(entry.path)
            os.rmdir(entry)
        else:
            os.unlink(entry)


def clean_up() -> None:
    os.chdir("/")
    kill_all()
    empty("/tmp")


def start(event: dict[str, Any]) -> tuple[int, dict[int, str]]:
    """Gives the runner's pid, and the name of each pipe from it."""
    for name in "work", "home", "tmp", "code":
        os.makedirs(f"/tmp/run/{name}")
    os.symlink(f"{HERE}/task", "/tmp/run/task")
    os.chdir("/tmp/run/work")
    # Not ours, which has the role's credentials.
    environment = {"USER": "sandbox", "LANG": "C.UTF-8", "TZ": "UTC", "GLIBC_TUNABLES": ""} | {
        name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
    pipes = {name: os.pipe() for name in DESCRIPTORS}
    with open("/tmp/event", "w+") as file:
        os.unlink(file.name)
        file.write(json.dumps(event))
        file.seek(0)
        actions: list[tuple[int, ...]] = [(os.POSIX_SPAWN_DUP2, file.fileno(), 0)]
        actions += [(os.POSIX_SPAWN_DUP2, pipes[name][1], fd) for name, fd in DESCRIPTORS.items()]
        others = set(map(int, os.listdir("/proc/self/fd"))) - {0, *DESCRIPTORS.values()}
        actions += [(os.POSIX_SPAWN_CLOSE, fd) for fd in others]
        command = [sys.executable, "-uB", f"{HERE}/python/start.py", "python-cold"]
        pid = os.posix_spawn(command[0], command, environment, file_actions=actions, setsid=True)
    for _, write_end in pipes.values():
        os.close(write_end)
    return pid, {read_end: name for name, (read_end, _) in pipes.items()}


class Run:
    def __init__(self, event: dict[str, Any]) -> None:
        self.event = event
        self.output = {name: bytearray() for name in DESCRIPTORS}
        self.room: int = event["reply_bytes"]
        self.stopped = ""
        self.cpu_ms = 0.0
        self.peak_bytes = 0
        self.began = self.looked = time.monotonic()
        self.pid, self.pipes = start(event)

    def finish(self) -> dict[str, object]:
        while not self.stopped and not os.waitid(
                os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            self.read(LOOK_SECONDS if self.pipes else 0.001)
            if time.monotonic() - self.looked >= LOOK_SECONDS:
                self.look()
        wall_ms = 1000 * (time.monotonic() - self.began)
        kill_all()
        while self.pipes and self.read(0):
            pass
        for pipe in self.pipes:
            os.close(pipe)
        _, status, usage = os.wait4(self.pid, 0)
        return {name: base64.b64encode(data).decode() for name, data in self.output.items()} | {
            "status": os.waitstatus_to_exitcode(status),
            "stopped": self.stopped,
            "wall_ms": wall_ms,
            "cpu_ms": max(self.cpu_ms, 1000 * (usage.ru_utime + usage.ru_stime)),
            "peak_bytes": self.peak_bytes,
        }

    def read(self, patience: float) -> bool:
        ready = select.select(list(self.pipes), [], [], patience)[0]
        for pipe in ready:
            name = self.pipes[pipe]
            if not (data := os.read(pipe, 1 << 16)):
                del self.pipes[pipe]
                os.close(pipe)
            if name != "result":
                data = data[:self.event["console_bytes"] - len(self.output[name])]
            if len(data) > self.room:
                data, self.stopped = data[:self.room], self.stopped or "size"
            self.output[name] += data
            self.room -= len(data)
        return bool(ready)

    def look(self) -> None:
        self.looked = time.monotonic()
        alive = [process for process in processes_of_runs().values() if not process.is_dead]
        self.cpu_ms = max(self.cpu_ms, sum(process.cpu_ms for process in alive))
        self.peak_bytes = max([self.peak_bytes, *(process.memory_bytes for process in alive)])
        if self.peak_bytes > self.event["memory_bytes"]:
            self.stopped = "memory"
        elif self.cpu_ms >= self.event["cpu_ms"]:
            self.stopped = "cpu"
        elif 1000 * (self.looked - self.began) >= self.event["timeout_ms"]:
            self.stopped = "time"


def handle(event: dict[str, Any], _context: object) -> dict[str, object]:
    try:
        clean_up()  # Lambda keeps /tmp even when it has had to start this process anew.
        return Run(event).finish()
    finally:
        with contextlib.suppress(OSError):
            clean_up()
