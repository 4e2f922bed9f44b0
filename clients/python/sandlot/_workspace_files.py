"""The files of a workspace."""

import os
from collections.abc import AsyncGenerator, Sequence
from typing import Any

from ._call import Call, segments
from ._connection import Connection
from ._records import Entry, Match, read
from ._transfers import Content, save, uploading
from ._values import given


class AsyncWorkspaceFiles:
    """A path is relative to the chat's directory or /workspace, or starts with /workspace/."""

    def __init__(self, connection: Connection, workspace_path: str, chat: str | None) -> None:
        self._connection = connection
        self._path = workspace_path
        self._chat = chat

    async def write(self, path: str, content: Content, *, mode: int | None = None) -> Entry:
        """Writes what `files.upload` takes, all or nothing, and makes missing parents."""
        call = self._on_file("PUT", path, mode=None if mode is None else f"{mode:03o}")
        call.is_idempotent = True
        async with uploading(self._connection.wire, content) as call.body:
            return read(Entry, await self._connection.json(call))

    async def read(self, path: str) -> bytes:
        """All of it, in memory."""
        return await self._connection.read(self._on_file("GET", path))

    def stream(self, path: str) -> AsyncGenerator[bytes, None]:
        """Its bytes as they arrive."""
        return self._connection.stream(self._on_file("GET", path))

    async def download(self, path: str, destination: str | os.PathLike[str]) -> None:
        """Saves it as that local file, all or nothing."""
        await save(self._connection.wire, self.stream(path), destination)

    async def delete(self, path: str, *, recursive: bool = False) -> None:
        await self._connection.json(self._on_file("DELETE", path, recursive=recursive))

    async def stat(self, path: str) -> Entry:
        return read(Entry, await self._ask("GET", "stat", {"path": path}))

    async def mkdir(self, path: str) -> Entry:
        """Makes it with its parents, unless it is there."""
        return read(Entry, await self._ask("POST", "mkdir", {"path": path}, is_idempotent=True))

    async def move(self, source: str, target: str, *, overwrite: bool = False) -> Entry:
        members = {"from": source, "to": target, "overwrite": overwrite}
        return read(Entry, await self._ask("POST", "move", members))

    async def replace(self, path: str, old: str, new: str, *, all: bool = False) -> int:
        """Replaces exact text, which must be there once unless `all`, and says how often."""
        members = {"path": path, "old": old, "new": new, "all": all}
        return int((await self._ask("POST", "replace", members))["replaced"])

    async def list(self, path: str = "", *, depth: int = 1,
                   exclude: Sequence[str] = ()) -> AsyncGenerator[Entry, None]:
        """What is in a directory, in order of name."""
        members = {"path": path, "depth": depth, "exclude": ",".join(_names(exclude)) or None}
        async for entry in self._search("GET", "list", "entries", members):
            yield read(Entry, entry)

    async def glob(self, pattern: str, path: str = "", *,
                   exclude: Sequence[str] = ()) -> AsyncGenerator[Entry, None]:
        """What matches a pattern such as `*.csv` or `src/**/*.py`."""
        members = {"pattern": pattern, "path": path, "exclude": _names(exclude)}
        async for entry in self._search("POST", "glob", "entries", members):
            yield read(Entry, entry)

    async def grep(self, pattern: str, path: str = "", *, glob: str | None = None,
                   literal: bool = False, ignore_case: bool = False, context: int = 0,
                   exclude: Sequence[str] = ()) -> AsyncGenerator[Match, None]:
        """The lines that match a regular expression."""
        members = {"pattern": pattern, "path": path, "glob": glob, "literal": literal,
                   "ignore_case": ignore_case, "context": context, "exclude": _names(exclude)}
        async for match in self._search("POST", "grep", "matches", members):
            yield read(Match, match)

    def _on_file(self, method: str, path: str, **query: Any) -> Call:
        return Call(method, f"{self._path}/files/{segments(path)}",
                    query=query | {"chat": self._chat})

    async def _ask(self, method: str, route: str, members: dict[str, Any],
                   is_idempotent: bool = False) -> Any:
        call = Call(method, f"{self._path}/{route}", is_idempotent=is_idempotent)
        if method == "GET":
            call.query = members | {"chat": self._chat}
        else:
            call.body = given(**members, chat=self._chat)
        return await self._connection.json(call)

    async def _search(self, method: str, route: str, items: str,
                      members: dict[str, Any]) -> AsyncGenerator[Any, None]:
        offset = 0
        while offset is not None:
            page = await self._ask(method, route, members | {"offset": offset}, is_idempotent=True)
            for item in page[items]:
                yield item
            offset = page["next_offset"]


def _names(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
