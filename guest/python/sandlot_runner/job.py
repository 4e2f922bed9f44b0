"""Turns a job into its result: loads the code, calls it, and reports what came of that."""

import json
import os
import sys
from types import ModuleType

from . import failures, outputs, surroundings, typed_run

# A real file of a real module, which tracebacks, `inspect` and `pickle` all look for.
SOURCE_PATH = failures.SOURCE_PATH
MODULE_NAME = "main"

CONVENTIONS = {"typed_run": typed_run.call}


def perform(payload: str) -> bytes:
    try:
        job = json.loads(payload)
        del payload
        surroundings.prepare(job)
        value = CONVENTIONS[job["convention"]](job, lambda: _load(job["code"], job.get("modules")))
        return outputs.encode_result(value, job["output_types"], job["max_depth"])
    except BaseException as error:
        return outputs.to_bytes(json.dumps({"error": failures.describe(error)}))


def _load(source: str, allowed_modules: list[str] | None) -> ModuleType:
    file = os.open(SOURCE_PATH, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
    os.write(file, source.encode(errors="replace"))
    os.close(file)
    try:
        code = compile(source, SOURCE_PATH, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError) as error:
        raise failures.NotCompiled from error
    module = sys.modules[MODULE_NAME] = ModuleType(MODULE_NAME)
    module.__file__ = SOURCE_PATH
    if allowed_modules:
        vars(module)["__builtins__"] = surroundings.builtins_allowing(allowed_modules)
    exec(code, vars(module))
    return module
