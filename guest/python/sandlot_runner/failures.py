"""Describes an exception in the user's terms: their line, and none of our frames."""

from __future__ import annotations

import errno
import json
import os

from . import places

TYPE_CHECKING = False
if TYPE_CHECKING:
    from traceback import TracebackException

RUNNER_DIRECTORY = os.path.dirname(os.path.dirname(__file__))


class NotCompiled(Exception):
    """Its cause is what was wrong with the code."""


class UsageError(Exception):
    """The code does not follow the calling convention."""


def result(description: dict[str, object], **detail: object) -> bytes:
    """`detail` is for the door whose convention it is."""
    return json.dumps({"error": description | {"detail": detail}}).encode()


def describe(error: BaseException) -> dict[str, object]:
    if isinstance(error, UsageError):
        return {"kind": "exception", "message": str(error)}
    if isinstance(error, MemoryError):
        _free_frames(error)
    import linecache
    import traceback

    linecache.clearcache()

    kind = _kind(error)
    if kind == "syntax" and error.__cause__:
        error = error.__cause__
    report = traceback.TracebackException.from_exception(error)
    _hide_our_frames(report)
    lines = [frame.lineno for frame in report.stack if frame.filename == places.source()]
    if kind == "syntax":
        lines = [getattr(error, "lineno", None)]
    return {
        "kind": kind,
        "message": _message(error, report),
        "line": lines[-1] if lines else None,
        "traceback": "".join(report.format()),
    }


def _free_frames(error: BaseException) -> None:
    entry = error.__traceback__
    while entry := entry and entry.tb_next:
        entry.tb_frame.clear()


def _kind(error: BaseException) -> str:
    if isinstance(error, NotCompiled):
        return "syntax"
    if isinstance(error, MemoryError):
        return "memory"
    # Libraries, and programs that the code started, report a full disk in their own words.
    disk = os.statvfs(places.root)
    is_full = places.root == places.USUAL and 0 in (disk.f_bavail, disk.f_favail)
    is_refused = getattr(error, "errno", None) in (errno.ENOSPC, errno.EFBIG)
    return "disk" if is_full or is_refused else "exception"


def _message(error: BaseException, report: TracebackException) -> str:
    if isinstance(error, SystemExit):
        return f"SystemExit: the code called exit({error.code!r}) before it returned a result"
    text = error.msg if isinstance(error, SyntaxError) else str(report)
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def _hide_our_frames(first: TracebackException) -> None:
    pending: list[TracebackException | None] = [first]
    while pending:
        if (report := pending.pop()) is None:
            continue
        frames = [f for f in report.stack if not f.filename.startswith(RUNNER_DIRECTORY)]
        # Whatever leads up to the user's first frame, such as asyncio's loop, is ours too.
        start = next((i for i, f in enumerate(frames) if f.filename == places.source()), 0)
        report.stack[:] = frames[start:]
        pending += [report.__cause__, report.__context__]
        pending += getattr(report, "exceptions", None) or []
