"""Writes what the code returned as JSON, with every digit, or says which part has no JSON form."""

from __future__ import annotations

import binascii
import collections
import datetime
import json
import math
import os
import sys
from collections.abc import Mapping, MappingView, Set
from json.encoder import encode_basestring as quote  # type: ignore[attr-defined]

from . import places

TYPE_CHECKING = False  # Importing `typing` would make every sandbox slower to fork.
if TYPE_CHECKING:
    from typing import Any

SEQUENCES = (list, tuple, range, collections.deque, MappingView)
BYTES = (bytes, bytearray, memoryview)
HINTS = {
    "DataFrame": 'use .to_dict("records")',
    "Series": "use .to_list() or .to_dict()",
    "bytes": "declare the output as binary, or decode it",
    "coroutine": "is an await missing?",
    "PosixPath": "declare the output as a file, or use str()",
    "generator": "use list()",
}


class Unconvertible(Exception):
    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path: list[object] = []  # Innermost first.

    def at(self, root: str) -> str:
        steps = (f"[{key!r}]" for key in reversed(self.path))
        return f"{root}{''.join(steps)} {self.problem}"


def encode_result(value: object, types: dict[str, str], max_depth: int) -> bytes:
    if "file" in types.values() and isinstance(value, Mapping):
        value = {k: _absolute(v) if types.get(k) == "file" else v for k, v in value.items()}
    try:
        # Plain values, which is nearly all, are left to the C encoder.
        return to_bytes(f'{{"outputs":{_encode_plain(value)}}}')
    except (TypeError, ValueError, RecursionError):
        pass
    try:
        if isinstance(value, Mapping):
            return to_bytes(_encode_fields(value, types, max_depth))
        return to_bytes(f'{{"outputs":{_Encoder(max_depth).encode(value)}}}')
    except Unconvertible as error:
        message = error.at("run must return a dict of outputs by name, but its result")
        return to_bytes(json.dumps({"error": {"kind": "invalid_output", "message": message}}))


def _absolute(path: object) -> object:
    if not isinstance(path, (str, os.PathLike)) or path == "":
        return path
    # As the daemon spells a name that is not UTF-8.
    return places.as_usual(os.fsencode(os.path.abspath(path)).decode(errors="replace"))


def to_bytes(text: str) -> bytes:
    # Half a surrogate pair becomes \udXXX, which is how JSON writes it too.
    return text.encode(errors="backslashreplace")


_encode_plain = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


def _encode_fields(fields: Mapping[object, object], types: dict[str, str], max_depth: int) -> str:
    members = []
    problems = {}
    for key, value in fields.items():
        name = _key_text(key)
        if types.get(name) == "binary" and isinstance(value, BYTES):
            value = binascii.b2a_base64(value, newline=False).decode()
        try:
            members.append(f"{quote(name)}:{_Encoder(max_depth).encode(value)}")
        except Unconvertible as error:
            problems[name] = error.at(name)
    return f'{{"outputs":{{{",".join(members)}}},"unconvertible":{json.dumps(problems)}}}'


class _Encoder:
    def __init__(self, max_depth: int) -> None:
        self._max_depth = max_depth
        self._ancestors: set[int] = set()

    def encode(self, original: object) -> str:
        value = _simplify(original)
        if isinstance(value, str):
            return str(quote(value))
        if (text := _scalar_text(value)) is not None:
            return text
        if not isinstance(value, (Mapping, *SEQUENCES)):
            name = type(value).__name__
            hint = f" ({HINTS[name]})" if name in HINTS else ""
            raise Unconvertible(f"is of type {name}, which has no JSON form{hint}")
        if id(original) in self._ancestors:
            raise Unconvertible("contains itself (a circular reference)")
        if len(self._ancestors) == self._max_depth:
            raise Unconvertible(
                f"is nested more than {self._max_depth} deep (limits.nesting_depth)"
            )
        self._ancestors.add(id(original))
        text = self._encode_container(value)
        self._ancestors.remove(id(original))
        return text

    def _encode_container(self, container: Any) -> str:
        named = isinstance(container, Mapping)
        parts = []
        for key, item in container.items() if named else enumerate(container):
            label = f"{quote(_key_text(key))}:" if named else ""
            try:
                parts.append(label + self.encode(item))
            except Unconvertible as error:
                error.path.append(key)
                raise
        return ("{%s}" if named else "[%s]") % ",".join(parts)


def _scalar_text(value: object) -> str | None:
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return int.__repr__(value)
    if isinstance(value, float):
        return float.__repr__(value) if math.isfinite(value) else "null"
    if (decimal := sys.modules.get("decimal")) and isinstance(value, decimal.Decimal):
        return str(value) if value.is_finite() else "null"
    return None


def _key_text(key: object) -> str:
    simple = _simplify(key)
    text = simple if isinstance(simple, str) else _scalar_text(simple)
    if text is None:
        raise Unconvertible(f"has a key of type {type(key).__name__}; keys must be strings")
    return text


def _simplify(value: Any) -> object:
    """Turns dates, sets and the values of numpy and pandas into Python's plain types."""
    if value is None or type(value) in (str, int, float, bool, list, dict):
        return value
    if pandas := sys.modules.get("pandas"):
        if value is pandas.NA or value is pandas.NaT:
            return None
        if isinstance(value, (pandas.Index, pandas.api.extensions.ExtensionArray)):
            return list(value)
    if (numpy := sys.modules.get("numpy")) and isinstance(value, (numpy.ndarray, numpy.generic)):
        return _simplify_numpy(numpy, value)
    if (array := sys.modules.get("array")) and isinstance(value, array.array):
        return value.tolist()
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, Set) and not isinstance(value, MappingView):
        try:
            return sorted(value)
        except TypeError:
            return list(value)
    return value


def _simplify_numpy(numpy: Any, value: Any) -> object:
    if value.dtype.kind not in "Mm" and value.dtype != numpy.longdouble:
        return _simplify(value.tolist())
    # `tolist` would turn these into bare counts of nanoseconds, or lose digits.
    if value.ndim > 0:
        return list(value)
    if value.dtype == numpy.longdouble:
        import decimal

        return decimal.Decimal(str(value))
    if numpy.isnat(value):
        return None
    if value.dtype.kind == "m":
        return value
    return _simplify(value.astype("M8[D]" if len(str(value)) <= 10 else "M8[us]").item())
