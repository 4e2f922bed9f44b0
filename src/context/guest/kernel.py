"""Runs cells of Python as a notebook does. See driver.py."""

from __future__ import annotations

import ast
import builtins
import contextlib
import importlib
import json
import linecache
import os
import signal
import site
import socket
import sys
import traceback
from types import CodeType, ModuleType

from sandlot_results import Results

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

OUR_DIRECTORY = os.path.dirname(__file__)
CO_COROUTINE = 0x80
LONGEST_TEXT = 64 << 10  # Of a message or a traceback.


def compile_cell(code: str, name: str) -> list[CodeType]:
    """The last one gives the cell's value."""
    lines = [f"{line}\n" for line in code.replace("\r\n", "\n").split("\n")]
    linecache.cache[name] = (len(code), None, lines, name)
    tree = ast.parse(code, name)
    parts: list[tuple[Any, str]] = [(tree, "exec")]
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        if not code.rstrip().endswith(";"):
            tree.body.pop()
            parts.append((ast.Expression(last.value), "eval"))
    return [compile(part, name, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
            for part, mode in parts]


def shorten(text: str) -> str:
    half = LONGEST_TEXT // 2
    return text if len(text) <= LONGEST_TEXT else f"{text[:half]}\n[...]\n{text[-half:]}"


def describe(error: BaseException, name: str, is_syntax: bool = False) -> dict[str, object]:
    report = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in report.stack if not frame.filename.startswith(OUR_DIRECTORY)]
    # Whatever leads up to the cell's first frame, such as asyncio's loop, is ours too.
    own = [i for i, frame in enumerate(frames) if frame.filename == name]
    report.stack[:] = frames[own[0]:] if own else [] if is_syntax else frames
    line = frames[own[-1]].lineno if own else None
    text = error.msg if isinstance(error, SyntaxError) else str(report)
    kind = "memory" if isinstance(error, MemoryError) else "exception"
    return {
        "kind": "syntax" if is_syntax else kind,
        "message": shorten(f"{type(error).__name__}: {text}" if text else type(error).__name__),
        "line": getattr(error, "lineno", None) if is_syntax else line,
        "traceback": shorten("".join(report.format())),
    }


def notice_new_packages() -> None:
    importlib.invalidate_caches()
    # It is left out of the path if it does not exist at the start.
    own = site.getusersitepackages()
    if site.ENABLE_USER_SITE and own not in sys.path and os.path.isdir(own):
        site.addsitedir(own)


class Notebook:
    def __init__(self) -> None:
        # As `__main__`, so that pickle and multiprocessing find what cells define.
        self._module = sys.modules["__main__"] = ModuleType("__main__")
        self._results = Results()
        self._loop: Any = None
        self._is_running = False
        vars(builtins)["display"] = self._results.display
        vars(self._module)["__builtins__"] = builtins
        signal.signal(signal.SIGINT, self._interrupt)

    def _interrupt(self, *_: object) -> None:
        if self._is_running:
            raise KeyboardInterrupt

    def run(self, code: str, number: int) -> dict[str, object]:
        name = f"<cell {number}>"
        try:
            parts = compile_cell(code, name)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            return {"error": describe(error, name, is_syntax=True)}
        notice_new_packages()
        failure = self._attempt(name, self._evaluate, parts)
        drawing = self._attempt(name, self._results.show_figures)
        for stream in sys.stdout, sys.stderr:
            with contextlib.suppress(Exception):
                stream.flush()
        return {"results": self._results.take(), "error": failure or drawing}

    def _attempt(self, name: str, work: Any, *arguments: object) -> dict[str, object] | None:
        try:
            try:
                self._is_running = True
                work(*arguments)
            finally:
                self._is_running = False
        except BaseException as error:
            if not isinstance(error, SystemExit) or error.code not in (None, 0):
                return describe(error, name)
        return None

    def _evaluate(self, parts: list[CodeType]) -> None:
        for part in parts:
            value = eval(part, vars(self._module))
            if part.co_flags & CO_COROUTINE:
                value = self._await(value)
        if value is not None:
            vars(builtins)["_"] = value
            self._results.display(value)

    def _await(self, coroutine: Any) -> object:
        import asyncio

        # The same for every cell, since clients and tasks are bound to theirs.
        self._loop = self._loop or asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        task = self._loop.create_task(coroutine)
        try:
            return self._loop.run_until_complete(task)
        finally:
            task.cancel()


def main() -> None:
    channel = socket.socket(fileno=int(sys.argv[1]))
    channel.set_inheritable(False)
    sys.argv[:] = [""]
    sys.path[:] = [path for path in sys.path if path != OUR_DIRECTORY]
    # After the standard library, so that a file called random.py breaks nothing.
    packages = (i for i, path in enumerate(sys.path) if path.endswith("-packages"))
    sys.path.insert(next(packages, len(sys.path)), "")
    notebook = Notebook()
    pid = os.getpid()
    channel.sendall(b"{}\n")
    for line in channel.makefile("rb"):
        cell = json.loads(line)
        report = notebook.run(cell["code"], cell["number"])
        if os.getpid() != pid:  # The cell forked.
            os._exit(0)
        channel.sendall(f"{json.dumps(report)}\n".encode())


main()
