"""The calling convention `def run(inputs: Inputs) -> Outputs`."""

from __future__ import annotations

import binascii
import builtins
import datetime
from collections.abc import Awaitable, Callable, Iterable, Iterator

from . import outputs, places, source
from .failures import UsageError

TYPE_CHECKING = False  # Importing `typing` would make every sandbox slower to fork.
if TYPE_CHECKING:
    from typing import Any

PYTHON_TYPES = {
    "string": str,
    "number": float,
    "integer": int,
    "boolean": bool,
    "array": list,
    "object": dict,
    "date": datetime.datetime,
    "binary": bytes,
    "file": str,
}
DECODERS: dict[str, Callable[[str], object]] = {
    "date": datetime.datetime.fromisoformat,
    "binary": binascii.a2b_base64,
    "file": places.here,
}


class Record:
    """Fields are attributes, and hide any method of the same name."""

    def __init__(self, /, *values: object, **fields: object) -> None:
        vars(self).update(zip(type(self).__annotations__, values, strict=True) if values else ())
        vars(self).update(fields)

    def __getattr__(self, name: str) -> Any:
        known = ", ".join(vars(self)) or "none"
        raise AttributeError(f"{type(self).__name__} has no field {name!r} (it has: {known})")

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __setitem__(self, name: str, value: object) -> None:
        vars(self)[name] = value

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"

    def get(self, name: str, default: object = None) -> Any:
        return vars(self).get(name, default)

    def keys(self) -> Iterable[str]:
        return vars(self).keys()

    def values(self) -> Iterable[Any]:
        return vars(self).values()

    def items(self) -> Iterable[tuple[str, Any]]:
        return vars(self).items()


class Inputs(Record):
    pass


class Outputs(Record):
    pass


# As built-ins they are also there when a spawned worker imports the user's module again.
vars(builtins).update(Inputs=Inputs, Outputs=Outputs)


def perform(job: dict[str, Any]) -> bytes:
    return outputs.encode_result(_call(job), job["output_types"], job["max_depth"])


def settled(result: Any) -> object:
    """What an `async def` would have returned."""
    if not hasattr(type(result), "__await__"):
        return result
    import asyncio

    return asyncio.run(_await(result))


def _call(job: dict[str, Any]) -> object:
    # A process serves one job, so the two classes can take its fields in place.
    Inputs.__annotations__ = _annotations(job["input_types"])
    Outputs.__annotations__ = _annotations(job["output_types"])
    values = job["inputs"]
    for name, type_name in job["input_types"].items():
        if type_name in DECODERS and values[name] is not None:
            values[name] = DECODERS[type_name](values[name])

    code = source.compile_code(job["code"])
    module = source.new_module("main", job)
    exec(code, vars(module))
    run = getattr(module, "run", None)
    if not callable(run):
        raise UsageError("the code must define a function `def run(inputs):`")
    result = settled(run() if _takes_nothing(run) else run(Inputs(**values)))
    return vars(result) if isinstance(result, Record) else result


def _annotations(types: dict[str, str]) -> dict[str, Any]:
    return {name: PYTHON_TYPES[type_name] for name, type_name in types.items()}


def _takes_nothing(function: object) -> bool:
    code = getattr(function, "__code__", None)
    takes_varargs = 0x04
    return code is not None and code.co_argcount == 0 and not code.co_flags & takes_varargs


async def _await(awaitable: Awaitable[object]) -> object:
    return await awaitable
