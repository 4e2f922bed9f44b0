"""The calling convention of a whole program, whose result is what it prints and its exit code."""

from __future__ import annotations

import atexit
import importlib
import os
import sys

from . import failures, source

TYPE_CHECKING = False  # Importing `typing` would make every sandbox slower to fork.
if TYPE_CHECKING:
    from typing import Any

# Dify's launcher leaves these in the program's globals.
AT_HAND = ("os", "sys", "ctypes", "traceback")
AFTER_EXCEPTION = 255


def perform(job: dict[str, Any]) -> bytes:
    worker = os.getpid()
    failure = None
    try:
        _run(job)
        code = 0
    except SystemExit as request:
        code = _code_of(request)
    except BaseException as error:
        failure, code = failures.describe(error), AFTER_EXCEPTION
        os.write(2, str(failure["traceback"]).encode(errors="backslashreplace"))
    _wind_up()
    if os.getpid() != worker:
        os._exit(code)
    if code == 0:
        return b'{"reply":{}}'
    failure = failure or {"kind": "exception", "message": f"the program exited with code {code}"}
    return failures.result(failure, exit_code=code)


def _run(job: dict[str, Any]) -> None:
    text, preload = job["code"], job["options"]["preload"]
    scope = vars(source.new_module("__main__", job))
    for name in AT_HAND:
        if name in text or name in preload:
            scope[name] = sys.modules.get(name) or importlib.import_module(name)
    if preload:
        exec(compile(preload, "<preload>", "exec", dont_inherit=True), scope)
    exec(source.compile_code(text), scope)


def _code_of(request: SystemExit) -> int:
    if request.code is None or isinstance(request.code, int):
        return (request.code or 0) % 256
    print(request.code, file=sys.stderr)
    return 1


def _wind_up() -> None:
    """As the interpreter's exit would."""
    if threading := sys.modules.get("threading"):
        threading._shutdown()
    atexit._run_exitfuncs()
