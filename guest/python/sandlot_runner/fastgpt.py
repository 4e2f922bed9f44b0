"""FastGPT's calling convention: variables as globals, and `main` called by its parameters."""

from __future__ import annotations

import _signal as signal  # type: ignore[import]  # Its wrapper would enlarge every fork server.
import json
import math
import os
import re
import sys
import time
from collections.abc import Callable
from types import FunctionType

from . import failures, fastgpt_helpers, outputs, places, shim, source, surroundings, typed_run

TYPE_CHECKING = False  # Importing `typing` would make every sandbox slower to fork.
if TYPE_CHECKING:
    from typing import Any

# The rest of the standard library need not be listed.
ONLY_IF_LISTED = frozenset(
    """asyncio code codeop compileall concurrent ctypes dbm ensurepip fcntl ftplib gc glob http
    idlelib imaplib importlib marshal mmap multiprocessing os pathlib pickle pip poplib pty resource
    runpy select selectors shelve shutil signal site smtplib socket socketserver sqlite3 ssl
    subprocess sys tempfile termios threading tkinter tty turtle urllib venv webbrowser xmlrpc
    """.split()
)
MOST_LOG_CHARACTERS = 1 << 20
TIMED_OUT = "Script execution timed out"
HAS_STARS = 0x04 | 0x08

_differs_in_javascript = re.compile(r"[0-9](?:\.0\b|e\+|[0-9]{15})|NaN|Infinity").search
_encode = json.JSONEncoder(ensure_ascii=False, default=str, separators=(",", ":")).encode


class Log:
    def __init__(self) -> None:
        self.entries: list[str] = []
        self._room = MOST_LOG_CHARACTERS

    def print(self, *values: object, **_: object) -> None:
        entry = " ".join(map(str, values))
        if len(entry) <= self._room:
            self._room -= len(entry)
            self.entries.append(entry)
            # For the history, since FastGPT is not told the log of a run that fails.
            os.write(1, outputs.to_bytes(f"{entry}\n"))


def perform(job: dict[str, Any]) -> bytes:
    log = Log()
    try:
        value = _call(job, log)
    except BaseException as error:
        description = failures.describe(error)
        if isinstance(error, TimeoutError) and error.args == (TIMED_OUT,):
            description["kind"] = "timeout"
        cause = error.__cause__ if isinstance(error, failures.NotCompiled) else error
        return failures.result(description, message=str(cause))
    finally:
        signal.alarm(0)
    try:
        text = _encode({"codeReturn": value, "log": "\n".join(log.entries)})
        if _differs_in_javascript(text):
            text = _encode(_parse_as_javascript(text))
    except (TypeError, ValueError, RecursionError) as error:
        message = f"Failed to serialize output: {error}"
        return failures.result({"kind": "invalid_output", "message": message}, message=message)
    return outputs.to_bytes(f'{{"reply":{text}}}')


def _call(job: dict[str, Any], log: Log) -> object:
    options, variables = job["options"], job["inputs"]
    if variables and _differs_in_javascript(text := _encode(variables)):
        variables = _parse_as_javascript(text)
    checks = [_allowing(options["modules"]), *surroundings.import_checks(job)]
    # With no __name__ of its own, a block under `if __name__ == "__main__"` is passed over.
    scope = variables | fastgpt_helpers.injected(options["http"])
    scope.update(variables=variables, task_tmpdir=_make_task_directory(), print=log.print)
    scope.update(json=json, math=math, time=time)
    scope["__builtins__"] = surroundings.builtins_checking(checks)
    signal.signal(signal.SIGALRM, _interrupt)
    signal.alarm(math.ceil(options["timeout_ms"] / 1000))

    exec(source.compile_code(job["code"]), scope)
    if "main" not in scope:
        raise failures.UsageError("No 'main' function defined")
    return typed_run.settled(_call_by_parameters(scope["main"], variables))


def _make_task_directory() -> str:
    path = os.environ["HOME"] = f"{places.root}/tmp/task-{os.urandom(6).hex()}"
    os.mkdir(path)
    places.use_for_temporary_files(path)
    return path


def _interrupt(*_: object) -> None:
    message = f"{TIMED_OUT} (forced)"
    forced = failures.result({"kind": "timeout", "message": message}, message=message)
    signal.signal(signal.SIGALRM, lambda *_: shim.finish(forced))
    signal.alarm(1)
    raise TimeoutError(TIMED_OUT)


def _allowing(listed: list[str]) -> surroundings.ImportCheck:
    def check(name: str, _: object) -> None:
        package = name.partition(".")[0]
        is_free = package in sys.stdlib_module_names and package not in ONLY_IF_LISTED
        if not (is_free or package in listed or "*" in listed):
            raise ImportError(f"Module '{name}' is not in the allowlist.")

    return check


def _call_by_parameters(main: Callable[..., object], variables: dict[str, object]) -> object:
    # Nearly every main is of this kind, and `inspect` takes longer to import than a run does.
    if isinstance(main, FunctionType) and not vars(main):
        code = main.__code__
        if not (code.co_flags & HAS_STARS or code.co_kwonlyargcount or code.co_posonlyargcount):
            names = code.co_varnames[: code.co_argcount]
            if len(names) == 1:
                return main(variables.get(names[0], variables))
            _require(names[: len(names) - len(main.__defaults__ or ())], variables)
            return main(**{name: variables[name] for name in names if name in variables})
    return _call_by_signature(main, variables)


def _call_by_signature(main: Callable[..., object], variables: dict[str, object]) -> object:
    from inspect import Parameter, signature

    parameters = list(signature(main).parameters.values())
    if len(parameters) == 1 and (only := parameters[0]).kind != Parameter.VAR_KEYWORD:
        value = variables.get(only.name, variables)
        return main(**{only.name: value}) if only.kind == Parameter.KEYWORD_ONLY else main(value)
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    _require(tuple(p.name for p in named if p.default is p.empty), variables)
    takes_all = any(p.kind == p.VAR_KEYWORD and p.name not in variables for p in parameters)
    names = {p.name for p in parameters}
    keywords = {name: value for name, value in variables.items() if takes_all or name in names}
    first = [keywords.pop(p.name, p.default) for p in named if p.kind == p.POSITIONAL_ONLY]
    return main(*first, **keywords)


def _require(names: tuple[str, ...], variables: dict[str, object]) -> None:
    for name in names:
        if name not in variables:
            raise failures.UsageError(f"Missing required argument: '{name}'")


def _parse_as_javascript(text: str) -> Any:
    """FastGPT's values pass through JavaScript both ways, which has one type of number."""
    return json.loads(text, parse_float=_number, parse_int=_number, parse_constant=_number)


def _number(text: str) -> float | None:
    number = float(text)
    if not math.isfinite(number):
        return None
    if not number.is_integer() or abs(number) >= 1e21:
        return number
    # JavaScript writes the shortest digits that give the same number, and then zeros.
    digits, _, exponent = repr(number).partition("e")
    whole, _, fraction = digits.partition(".")
    return int(whole + fraction.ljust(int(exponent), "0") if exponent else whole)
