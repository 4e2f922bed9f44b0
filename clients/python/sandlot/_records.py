"""What the client returns. The attributes are the API's members of the same names."""

import base64
import functools
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass, field, is_dataclass
from datetime import datetime
from typing import Any, Literal, TypeVar

from ._errors import CodeFailedError

T = TypeVar("T")


@dataclass(kw_only=True)
class File:
    """A stored file. Pass it as an input, or to `files.read`."""

    id: str
    name: str
    size: int
    url: str
    path: str | None = None
    created_at: datetime | None = None
    expires_at: datetime | None = None


@dataclass
class Output:
    """A piece of what a run or a command printed."""

    stream: Literal["stdout", "stderr"]
    text: str


@dataclass(kw_only=True)
class FieldProblem:
    name: str
    message: str


@dataclass(kw_only=True)
class Failure:
    """What went wrong with a run, a command or a cell."""

    kind: str
    message: str
    line: int | None = None
    traceback: str | None = None
    fields: list[FieldProblem] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}" + (f" (line {self.line})" if self.line else "")


@dataclass(kw_only=True)
class Usage:
    wall_ms: float
    cpu_ms: float
    peak_memory_bytes: int


@dataclass(kw_only=True)
class Run:
    """A run's reply, or its record in the history. A listing has no values and no console."""

    id: str
    status: Literal["queued", "running", "ok", "error"]
    outputs: dict[str, Any] = field(default_factory=dict)
    files: list[File] = field(default_factory=list)
    error: Failure | None = None
    stdout: str = ""
    stderr: str = ""
    truncated: bool = False
    usage: Usage | None = None
    network: dict[str, Any] | None = None
    attempts: int | None = None  # Only in a flow's reply. The rest are only in the history.
    language: str | None = None
    created_at: datetime | None = None
    finished_at: datetime | None = None
    error_kind: str | None = None
    execution_id: str | None = None
    node_id: str | None = None
    attempt: int | None = None
    cloud: str | None = None
    via: str | None = None
    code: str | None = None
    inputs: dict[str, Any] | None = None
    request: dict[str, Any] | None = None
    omitted: list[str] = field(default_factory=list)

    def check(self) -> "Run":
        """Itself, if it succeeded. Otherwise it raises `CodeFailedError`."""
        if self.status != "ok":
            cause = self.error or self.error_kind or f"the run is still {self.status}"
            raise CodeFailedError(str(cause), self)
        return self


@dataclass(kw_only=True)
class FlowResult:
    """`nodes` has the last run of each that ran; `skipped`, each other's failed dependency."""

    execution_id: str
    status: Literal["ok", "error"]
    nodes: dict[str, Run]
    skipped: dict[str, str]

    def check(self) -> "FlowResult":
        """Itself, if every node succeeded. Otherwise it raises `CodeFailedError`."""
        if self.status != "ok":
            causes = (f"node {id}: {run.error}" for id, run in self.nodes.items() if run.error)
            raise CodeFailedError("; ".join(causes), self)
        return self


@dataclass(kw_only=True)
class NodeProgress:
    id: str
    language: str
    depends_on: list[str]
    status: Literal["waiting", "queued", "running", "ok", "error", "skipped"]
    attempts: int
    run_id: str | None = None


@dataclass(kw_only=True)
class FlowProgress:
    execution_id: str
    status: Literal["running", "ok", "error"]
    nodes: list[NodeProgress]


@dataclass(kw_only=True)
class Printed:
    """The end of each stream, and where a longer one is logged."""

    stdout: str = ""
    stderr: str = ""
    stdout_bytes: int = 0
    stderr_bytes: int = 0
    stdout_file: str | None = None
    stderr_file: str | None = None
    truncated: bool = False
    wall_ms: float | None = None
    error: Failure | None = None


@dataclass(kw_only=True)
class Command(Printed):
    id: str
    command: str
    started_at: datetime
    status: Literal["running", "exited"]
    exit_code: int | None
    signalled: bool = False

    def check(self) -> "Command":
        """Itself, if it exited with 0. Otherwise it raises `CodeFailedError`."""
        if self.status == "running":
            raise CodeFailedError("the command is still running", self)
        if self.exit_code != 0:
            cause = self.error or self.stderr[-1000:].strip()
            raise CodeFailedError(f"exit code {self.exit_code}: {cause}".removesuffix(": "), self)
        return self


@dataclass(kw_only=True)
class CellResult:
    """Text has `text` and perhaps `json`, an image has `data`, and a table has the rest."""

    type: Literal["text", "table", "image"]
    text: str = ""
    json: Any = None
    mime_type: str | None = None
    data: bytes = b""
    columns: list[Any] = field(default_factory=list)
    index: list[Any] = field(default_factory=list)
    rows: list[list[Any]] = field(default_factory=list)
    total_rows: int = 0
    total_columns: int = 0


@dataclass(kw_only=True)
class ContextState:
    cells: int
    lost: bool
    restarted: str | None = None


@dataclass(kw_only=True)
class Cell(Printed):
    status: Literal["ok", "error"]
    results: list[CellResult]
    context: ContextState

    def check(self) -> "Cell":
        """Itself, if it succeeded. Otherwise it raises `CodeFailedError`."""
        if self.error:
            raise CodeFailedError(str(self.error), self)
        return self


@dataclass(kw_only=True)
class WorkspaceInfo:
    """A workspace's record. A listing has no `directory`, `settings` or `startup`."""

    id: str
    state: str
    scope: Literal["user", "chat", "skill"]
    app: str | None = None
    user: str | None = None
    chat: str | None = None
    skill: str | None = None
    backend: str | None
    image: str
    created_at: datetime
    used_at: datetime
    step: str | None = None
    step_bytes: int | None = None
    archive: dict[str, Any] | None = None
    upgrade_error: str | None = None
    merged_into: str | None = None
    last_stop: dict[str, str] | None
    directory: str | None = None
    settings: dict[str, Any] | None = None
    startup: dict[str, Any] | None = None


@dataclass(kw_only=True)
class Entry:
    """A file, a directory or a link. Its `path` is relative to /workspace."""

    path: str
    name: str
    type: Literal["file", "directory", "link", "other"]
    size: int
    mode: str
    modified_at: datetime
    target: str | None = None


@dataclass(kw_only=True)
class Match:
    path: str
    line: int
    text: str
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class Preview:
    url: str
    expires_at: datetime
    covers: str | None = None


def read(record: type[T], members: Any) -> T:
    """Members that a later server adds are left out."""
    return record(**{name: _convert(hint, members[name])
                     for name, hint in _hints(record).items() if name in members})


_hints: Callable[[Any], dict[str, Any]] = functools.cache(typing.get_type_hints)


def _convert(hint: Any, value: Any) -> Any:
    origin = typing.get_origin(hint)
    if value is None:
        return None
    if origin in (types.UnionType, typing.Union):
        return _convert(typing.get_args(hint)[0], value)
    if origin is list:
        return [_convert(typing.get_args(hint)[0], item) for item in value]
    if hint is datetime:
        return datetime.fromisoformat(value)
    if hint is bytes:
        return base64.b64decode(value)
    return read(hint, value) if isinstance(hint, type) and is_dataclass(hint) else value
