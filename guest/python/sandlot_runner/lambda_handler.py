"""AWS Lambda's calling convention: `handler(event, context)` in a folder of code."""

from __future__ import annotations

import importlib
import json
import os
import sys
import time
from collections.abc import Callable

from . import failures, outputs, places

TYPE_CHECKING = False  # Importing `typing` would make every sandbox slower to fork.
if TYPE_CHECKING:
    from typing import Any


class RuntimeFailure(Exception):
    """Its arguments are one of Lambda's own types of error, and a message."""


class Context:
    def __init__(self, options: dict[str, Any]) -> None:
        self.aws_request_id = options["request_id"]
        self.invoked_function_arn = options["arn"]
        self.function_name = os.environ["AWS_LAMBDA_FUNCTION_NAME"]
        self.function_version = os.environ["AWS_LAMBDA_FUNCTION_VERSION"]
        self.memory_limit_in_mb = os.environ["AWS_LAMBDA_FUNCTION_MEMORY_SIZE"]
        self.log_group_name = os.environ["AWS_LAMBDA_LOG_GROUP_NAME"]
        self.log_stream_name = os.environ["AWS_LAMBDA_LOG_STREAM_NAME"]
        self.identity = self.client_context = None
        self._deadline = time.monotonic() + options["timeout_ms"] / 1000

    def get_remaining_time_in_millis(self) -> int:
        return max(0, int((self._deadline - time.monotonic()) * 1000))


def perform(job: dict[str, Any]) -> bytes:
    os.environ.update(job["options"]["variables"])
    context = Context(job["options"])
    try:
        handler = _find(os.environ["_HANDLER"])
        _show_logging(context.aws_request_id)
        return _marshal(handler(job["inputs"]["event"], context))
    except SystemExit as request:
        code = request.code if isinstance(request.code, int) else int(request.code is not None)
        return failures.result(failures.describe(request), exit_code=code)
    except RuntimeFailure as error:
        name, message = error.args
        description = failures.describe(error.__cause__ or failures.UsageError(message))
        stack = []
    except BaseException as error:
        import traceback

        name, message, description = type(error).__name__, str(error), failures.describe(error)
        frames = traceback.extract_tb(error.__traceback__)
        stack = traceback.format_list([f for f in frames if not _is_ours(f.filename)])
    os.write(1, outputs.to_bytes(f"[ERROR] {name}: {message}\n{''.join(stack)}"))
    return failures.result(
        description,
        errorMessage=message,
        errorType=name,
        requestId=context.aws_request_id,
        stackTrace=stack,
    )


def _is_ours(path: str) -> bool:
    return path.startswith((failures.RUNNER_DIRECTORY, "<frozen importlib"))


def _find(name: str) -> Callable[[object, Context], object]:
    folder = os.environ["LAMBDA_TASK_ROOT"] = os.path.realpath(f"{places.root}/task")
    os.chdir(folder)
    sys.path.insert(0, folder)
    sys.modules.pop("main", None)  # That of the rehearsal.
    os.dup2(1, 2)  # A function has one log.
    time.tzset()

    path, _, member = name.rpartition(".")
    if not path:
        raise RuntimeFailure("Runtime.MalformedHandlerName", f"Bad handler '{name}'")
    try:
        module = importlib.import_module(path.replace("/", "."))
    except ImportError as error:
        message = f"Unable to import module '{path}': {error}"
        raise RuntimeFailure("Runtime.ImportModuleError", message) from error
    except SyntaxError as error:
        message = f"Syntax error in module '{path}': {error}"
        raise RuntimeFailure("Runtime.UserCodeSyntaxError", message) from error
    if not hasattr(module, member):
        message = f"Handler '{member}' missing on module '{path}'"
        raise RuntimeFailure("Runtime.HandlerNotFound", message)
    handler: Callable[[object, Context], object] = getattr(module, member)
    return handler


def _show_logging(request_id: str) -> None:
    """Lambda gives the root logger a handler, so code only sets its level."""
    if logging := sys.modules.get("logging"):
        form = f"[%(levelname)s]\t%(asctime)s.%(msecs)03dZ\t{request_id}\t%(message)s"
        logging.basicConfig(format=form, datefmt="%Y-%m-%dT%H:%M:%S")


def _marshal(value: object) -> bytes:
    try:
        name, value = ("text", value.decode()) if isinstance(value, bytes) else ("payload", value)
        reply = {name: value}
        text = json.dumps(reply, ensure_ascii=False, default=_decimal_as_float)
    except (TypeError, ValueError, RecursionError) as error:
        message = f"Unable to marshal response: {error}"
        raise RuntimeFailure("Runtime.MarshalError", message) from error
    if "NaN" in text or "Infinity" in text:
        text = json.dumps(json.loads(text, parse_constant=lambda _: None), ensure_ascii=False)
    return outputs.to_bytes(f'{{"reply":{text}}}')


def _decimal_as_float(value: object) -> float:
    if (decimal := sys.modules.get("decimal")) and isinstance(value, decimal.Decimal):
        return float(value)
    raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")
