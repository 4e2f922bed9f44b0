"""Compiles the user's code, and makes the module that it runs in."""

from __future__ import annotations

import os
import sys
from types import CodeType, ModuleType

from . import failures, places, surroundings

TYPE_CHECKING = False  # Importing `typing` would make every sandbox slower to fork.
if TYPE_CHECKING:
    from typing import Any


def compile_code(text: str) -> CodeType:
    file = os.open(places.source(), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
    os.write(file, text.encode(errors="replace"))
    os.close(file)
    try:
        code: CodeType = compile(text, places.source(), "exec", dont_inherit=True)
        return code
    except (SyntaxError, ValueError, RecursionError) as error:
        raise failures.NotCompiled from error


def new_module(name: str, job: dict[str, Any]) -> ModuleType:
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = places.source()
    if checks := surroundings.import_checks(job):
        vars(module)["__builtins__"] = surroundings.builtins_checking(checks)
    return module
