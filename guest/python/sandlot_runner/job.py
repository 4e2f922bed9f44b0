"""Turns a job into its result, by way of the module that it names as its calling convention."""

import importlib
import json
import sys

from . import failures, surroundings, typed_run

# The cold path loads these only when they are asked for.
OTHER_CONVENTIONS = ["fastgpt", "script", "lambda_handler"]


def perform(payload: str) -> bytes:
    try:
        job = json.loads(payload)
        del payload
        surroundings.prepare(job)
        if job["convention"] == "typed_run":
            return typed_run.perform(job)
        name = f"{__package__}.{job['convention']}"
        result: bytes = (sys.modules.get(name) or importlib.import_module(name)).perform(job)
        return result
    except BaseException as error:
        return failures.result(failures.describe(error))


def load_conventions() -> None:
    for name in OTHER_CONVENTIONS:
        importlib.import_module(f"{__package__}.{name}")
