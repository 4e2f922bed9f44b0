"""The arguments of a run, of a flow's node and of a command, which several methods share."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar

from ._values import given, implied_fields

P = ParamSpec("P")
A = TypeVar("A")
R = TypeVar("R")

Language = Literal["python", "javascript"]
FieldType = Literal[
    "string", "number", "integer", "boolean", "array", "object", "date", "binary", "file"]


@dataclass
class Field:
    """An input with a `source` such as `code-1.total`, or a `default`, which may be None."""

    type: FieldType
    source: str | None = None
    default: Any = ...

    def members(self) -> dict[str, Any]:
        default = {} if self.default is ... else {"default": self.default}
        return given(type=self.type, source=self.source) | default


@dataclass
class Job:
    code: str
    inputs: Mapping[str, Any] | None = None
    _: KW_ONLY
    language: Language = "python"
    input_fields: Mapping[str, FieldType | Field] | None = None
    output_fields: Mapping[str, FieldType] | None = None
    timeout_seconds: float | None = None
    fail_on_stderr: bool | None = None
    network: Literal["none", "public"] | None = None
    cloud: Literal["shared", "aws"] | None = None
    secrets: Sequence[str] | None = None

    def members(self) -> dict[str, Any]:
        members = vars(self) | {
            "input_fields": _listed(self.input_fields) or implied_fields(self.inputs or {}),
            "output_fields": _listed(self.output_fields)}
        members.pop("idempotency_key", None)
        return given(**members)


def _listed(fields: Mapping[str, FieldType | Field] | None) -> list[dict[str, Any]] | None:
    return [{"name": name} | (kind if isinstance(kind, Field) else Field(kind)).members()
            for name, kind in (fields or {}).items()] or None


@dataclass
class RunJob(Job):
    execution_id: str | None = field(default=None, kw_only=True)
    node_id: str | None = field(default=None, kw_only=True)
    idempotency_key: str | None = field(default=None, kw_only=True)


@dataclass
class Node(Job):
    """One run of a flow. It takes the arguments of `runs.run`, and may be tried again."""

    retries: int | None = field(default=None, kw_only=True)
    retry_delay_seconds: float | None = field(default=None, kw_only=True)


@dataclass
class CommandJob:
    command: str
    _: KW_ONLY
    language: Literal["shell", "python", "javascript"] | None = None
    directory: str | None = None
    environment: Mapping[str, str] | None = None
    stdin: str | None = None
    timeout_seconds: float | None = None
    shell: str | None = None


def takes(
    job: Callable[P, A]
) -> Callable[[Callable[[Any, A], R]], Callable[Concatenate[Any, P], R]]:
    """Gives a method the parameters of `job`, and calls it with the job that they make."""
    def decorate(method: Callable[[Any, A], R]) -> Callable[Concatenate[Any, P], R]:
        @functools.wraps(method)
        def spread(self: Any, /, *arguments: P.args, **options: P.kwargs) -> R:
            return method(self, job(*arguments, **options))

        own = inspect.signature(method)
        parameters = [own.parameters["self"], *inspect.signature(job).parameters.values()]
        setattr(spread, "__signature__", own.replace(parameters=parameters))
        return spread

    return decorate
