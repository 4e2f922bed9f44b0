"""Minds one context: gives its kernel one cell at a time, and keeps the time and the output.

It is a process of its own, so that it works whatever a cell does. The daemon appends a call of
`start`, and reaches it through client.sh. A kernel takes and answers lines of JSON on a socket.
"""

from __future__ import annotations

import collections
import contextlib
import fcntl
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

COMMANDS = {"python": ["python3", "-u", "kernel.py"], "javascript": ["node", "kernel.js"]}
INTERRUPTS = 3  # A second apart. Then the kernel is killed.
KEPT_LOGS = 8
EVICT = signal.SIGUSR1
ENDINGS: dict[int, str] = {
    signal.SIGTERM: "it was reset or deleted",
    EVICT: "it was the longest unused when the workspace had too many contexts",
}


class Output:
    """The end of what a pipe has carried since the last cell, and a log if there was more."""

    def __init__(self, name: str, job: dict[str, Any], directory: str) -> None:
        self.source, self.sink = os.pipe()
        os.set_blocking(self.source, False)
        self._name = name
        self._tail_bytes: int = job["output_bytes"]
        self._log_bytes: int = job["log_bytes"]
        self._directory = directory
        self._logs: collections.deque[str] = collections.deque()
        self._held = bytearray()
        self._total = self._logged = 0

    def read(self) -> None:
        try:
            data = os.read(self.source, 1 << 20)
        except BlockingIOError:
            return
        self._held += data
        self._total += len(data)
        if self._total <= self._tail_bytes:
            return
        if len(self._held) == self._total:
            self._begin_log()
            data = bytes(self._held)
        # After a write that failed, going on would leave a gap.
        if self._logged == self._total - len(data) and self._logged < self._log_bytes:
            with contextlib.suppress(OSError), open(self._logs[-1], "ab", buffering=0) as log:
                self._logged += log.write(data[:self._log_bytes - self._logged])
        del self._held[:-self._tail_bytes]

    def _begin_log(self) -> None:
        self._logs.append(f"{self._directory}/{os.urandom(4).hex()}.{self._name}")
        if len(self._logs) > KEPT_LOGS:
            with contextlib.suppress(OSError):
                os.unlink(self._logs.popleft())

    def take(self) -> dict[str, object]:
        self.read()
        taken = {"text": self._held.decode(errors="replace"), "bytes": self._total,
                 "left_out": self._total - len(self._held), "logged": self._logged,
                 "file": self._logs[-1] if self._logged else None}
        self._held.clear()
        self._total = self._logged = 0
        return taken


class Kernel:
    def __init__(self, language: str, directory: str, stdout: int, stderr: int) -> None:
        self.socket, theirs = socket.socketpair()
        alarm, self._alarm = os.pipe()
        lifeline, self._lifeline = os.pipe()
        *interpreter, file = COMMANDS[language]
        self._process = subprocess.Popen(
            [*interpreter, f"{directory}/{file}", str(theirs.fileno()), str(alarm)],
            stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, start_new_session=True,
            pass_fds=[theirs.fileno(), alarm, lifeline])
        # If we are killed, that pipe closes and SIGIO ends the kernel's group.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -self._process.pid)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
        self._theirs = theirs  # So the socket never ends, and only `has_ended` tells of a death.
        self.socket.setblocking(False)
        os.set_blocking(self._alarm, False)
        self._why_killed = ""

    def interrupt(self, cell: int) -> None:
        self._signal(signal.SIGINT)
        with contextlib.suppress(OSError):  # For Node, which takes no signal while it computes.
            os.write(self._alarm, b"%d\n" % cell)

    def kill(self, why: str) -> None:
        self._why_killed = self._why_killed or why
        self._signal(signal.SIGKILL)
        self._process.wait()

    def _signal(self, number: int) -> None:
        with contextlib.suppress(OSError):
            os.killpg(self._process.pid, number)

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def failure(self) -> dict[str, str]:
        if self._why_killed:
            return {"kind": "killed", "message": self._why_killed}
        code = self._process.returncode
        how = f"exited with code {code}" if code >= 0 else f"was ended by signal {-code}"
        hint = ", as when memory runs out" if code == -signal.SIGKILL else ""
        return {"kind": "crash", "message": f"its interpreter {how}{hint}"}


class Driver:
    def __init__(self, job: dict[str, Any], live: str, kept: str) -> None:
        self._live, self._kept = live, kept
        self._about = job["about"] | {"cells": 0, "busy": False}
        self._signals, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake)
        for number in (signal.SIGCHLD, signal.SIGINT, *ENDINGS):
            signal.signal(number, lambda *_: None)
        self._outputs = {name: Output(name, job, kept) for name in ("stdout", "stderr")}
        self._kernel = Kernel(job["about"]["language"], live,
                              self._outputs["stdout"].sink, self._outputs["stderr"].sink)
        os.chdir(live)
        self._unsent = memoryview(b"")
        self._received = bytearray()
        while self._take_answer() is None:  # A kernel's first line says that it is ready.
            if self._kernel.has_ended():
                sys.exit(f"{self._kernel.failure()['message']}\n"
                         f"{self._outputs['stderr'].take()['text']}")
            self._wait([])
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self._token = os.urandom(16).hex()  # Every user in the workspace can reach the port.
        self._last_loss = self._read_loss()
        self._note_loss("the workspace was stopped, or the context's processes were killed")
        self._save_state()

    def serve(self) -> None:
        while not self._kernel.has_ended():
            if self._wait([self._listener]) and not self._kernel.has_ended():
                with self._listener.accept()[0] as client, contextlib.suppress(OSError):
                    self._serve_client(client)
        self._leave()

    def _serve_client(self, client: socket.socket) -> None:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.settimeout(5)
        with client.makefile("rb") as lines:
            if lines.readline(100) != f"{self._token}\n".encode():
                return
            # Only now is the cell sent, so one whose caller gave up waiting never runs.
            client.sendall(b"\n")
            client.settimeout(60)
            line = lines.readline()
        if not line.endswith(b"\n"):
            return
        self._about |= {"cells": self._about["cells"] + 1, "busy": True}
        with contextlib.suppress(OSError):
            self._save_state()
        report = self._run(json.loads(line) | {"number": self._about["cells"]}, client)
        report |= {name: output.take() for name, output in self._outputs.items()}
        report |= {"cells": self._about["cells"], "restarted": self._last_loss}
        self._about["busy"], self._last_loss = False, None
        report["lost"] = self._kernel.has_ended()
        with contextlib.suppress(OSError):
            self._leave() if report["lost"] else self._save_state()
        client.sendall(f"{'lost' if report['lost'] else 'kept'}\n{json.dumps(report)}".encode())

    def _run(self, cell: dict[str, Any], client: socket.socket) -> dict[str, Any]:
        self._unsent = memoryview(f"{json.dumps(cell)}\n".encode())
        deadline = time.monotonic() + cell["timeout_seconds"]
        watched = [client]
        interrupts = 0
        while (answer := self._take_answer()) is None and not self._kernel.has_ended():
            if time.monotonic() < deadline:
                if self._wait(watched, deadline - time.monotonic()):
                    watched, deadline = [], 0  # It has hung up.
            elif interrupts < INTERRUPTS:
                self._kernel.interrupt(cell["number"])
                interrupts += 1
                deadline = time.monotonic() + 1
            else:
                self._kernel.kill("a cell could not be interrupted")
        report = {"error": self._kernel.failure()} if answer is None else answer
        return report | {"timed_out": interrupts > 0}

    def _wait(self, watched: list[socket.socket], seconds: float | None = None) -> bool:
        """Attends to the kernel, and says whether anything that is `watched` can be read."""
        channel = self._kernel.socket
        sources = {output.source: output for output in self._outputs.values()}
        readers: list[Any] = [self._signals, channel, *sources, *watched]
        readable, writable, _ = select.select(
            readers, [channel] if self._unsent else [], [], seconds and max(seconds, 0))
        if writable:
            self._unsent = self._unsent[channel.send(self._unsent):]
        if channel in readable:
            self._received += channel.recv(1 << 20)
        for source in sources.keys() & readable:
            sources[source].read()
        if self._signals in readable:
            for number in ENDINGS.keys() & os.read(self._signals, 100):
                self._kernel.kill(ENDINGS[number])
        return any(one in readable for one in watched)

    def _take_answer(self) -> dict[str, Any] | None:
        if not self._received.endswith(b"\n"):
            return None
        answer: dict[str, Any] = json.loads(self._received)
        self._received.clear()
        return answer

    def _save_state(self) -> None:
        with open("state.new", "w") as file:
            file.write(f"{os.getpid()} {self._listener.getsockname()[1]} {self._token}\n"
                       f"{json.dumps(self._about)}\n")
        os.replace("state.new", "state")

    def _read_loss(self) -> str | None:
        try:
            with open(f"{self._kept}/loss") as file:
                return file.read()
        except OSError:
            return None
        finally:
            shutil.rmtree(self._kept, ignore_errors=True)

    def _note_loss(self, why: str) -> None:
        """For the next driver to tell. A full disk must not keep cells from running."""
        with contextlib.suppress(OSError):
            make_private_directory(os.path.dirname(self._kept))
            os.makedirs(self._kept, exist_ok=True)
            with open(f"{self._kept}/loss", "w") as file:
                file.write(why)

    def _leave(self) -> None:
        if self._listener.fileno() < 0:
            return
        self._note_loss(self._kernel.failure()["message"])
        # Those who wait in line try again once it closes, and must then find no driver.
        with locked(os.path.dirname(self._live)):
            shutil.rmtree(self._live, ignore_errors=True)
        self._listener.close()


def make_private_directory(path: str) -> None:
    os.makedirs(path, 0o700, exist_ok=True)
    if os.lstat(path).st_uid != os.getuid():
        raise PermissionError(f"{path} is another user's")


def locked(directory: str) -> contextlib.ExitStack:
    stack = contextlib.ExitStack()
    lock = os.open(directory, os.O_RDONLY)
    stack.callback(os.close, lock)
    fcntl.flock(lock, fcntl.LOCK_EX)
    return stack


def find_drivers(top: str) -> dict[str, tuple[bool, float, int]]:
    """Each one's directory, and whether it is busy, when it was last used, and its pid."""
    found = {}
    for entry in os.scandir(top):
        with contextlib.suppress(OSError), open(f"{entry.path}/state") as state:
            pid = int(state.readline().split()[0])
            if os.path.samefile(f"/proc/{pid}/cwd", entry):
                found[entry.path] = json.load(state)["busy"], entry.stat().st_mtime, pid
    return found


def make_room(drivers: list[tuple[bool, float, int]], most: int) -> None:
    for is_busy, _, pid in sorted(drivers)[:max(len(drivers) + 1 - most, 0)]:
        if is_busy:
            sys.exit(f"{most} contexts are running cells, the most that may")
        os.kill(pid, EVICT)


def start(job: dict[str, Any]) -> None:
    """Returns once the context has a driver, which lives on."""
    live, kept = sys.argv[1:]
    top = os.path.dirname(live)
    make_private_directory(top)
    with locked(top):
        drivers = find_drivers(top)
        if live in drivers:
            return
        make_room(list(drivers.values()), job["most_contexts"])
        shutil.rmtree(live, ignore_errors=True)
        os.mkdir(live)
        for name, content in job["files"].items():
            with open(f"{live}/{name}", "w") as file:
                file.write(content)
        waiting, ready = os.pipe()
        if os.fork():
            os.close(ready)
            os._exit(0 if os.read(waiting, 1) else 1)
        try:
            driver = Driver(job, live, kept)
        except OSError as error:
            sys.exit(str(error))
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    os.write(ready, b"!")
    driver.serve()
