"""Python's values as JSON, and back."""

import base64
import json
from collections.abc import Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from ._records import File, Run, read

BINARY = (bytes, bytearray, memoryview)


def to_json(value: Any) -> bytes:
    return json.dumps(value, default=_plain, allow_nan=False, separators=(",", ":")).encode()


def _plain(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, BINARY):
        return base64.b64encode(value).decode()
    if isinstance(value, File):
        return {"id": value.id, "name": value.name, "size": value.size, "url": value.url}
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} has no JSON form; a file must be uploaded first")


def given(**members: Any) -> dict[str, Any]:
    return {name: value for name, value in members.items() if value is not None}


def implied_fields(inputs: Mapping[str, Any]) -> list[dict[str, Any]] | None:
    """Dates, bytes and files arrive as such only if they are declared, and then all must be."""
    if not any(isinstance(value, (date, File, *BINARY)) for value in inputs.values()):
        return None
    return [{"name": name, "type": _type_of(value)} | ({"default": None} if value is None else {})
            for name, value in inputs.items()]


def _type_of(value: Any) -> str:
    types: dict[Any, str] = {
        str: "string", bool: "boolean", (int, float, Decimal): "number", (list, tuple): "array",
        date: "date", BINARY: "binary", File: "file"}
    return next((name for kind, name in types.items() if isinstance(value, kind)), "object")


def read_run(reply: Any, output_fields: Mapping[str, str] | None = None) -> Run:
    """A record in the history says itself which types its outputs have."""
    run = read(Run, reply)
    recorded = {f["name"]: f["type"] for f in (run.request or {}).get("output_fields", [])}
    types = output_fields or recorded
    run.outputs = {name: _revive(types.get(name), value) for name, value in run.outputs.items()}
    return run


def _revive(field_type: str | None, value: Any) -> Any:
    try:
        if field_type == "date":
            return datetime.fromisoformat(value) if "T" in value else date.fromisoformat(value)
        if field_type == "binary":
            return base64.b64decode(value, validate=True)
    except ValueError:  # The history has masked a secret in it.
        return value
    return read(File, value) if field_type == "file" else value
