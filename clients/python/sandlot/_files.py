"""The files that runs take and give."""

import os
from collections.abc import AsyncGenerator
from pathlib import Path

from ._call import Call, segment
from ._connection import Connection
from ._records import File, read
from ._transfers import Content, save, uploading


class AsyncFiles:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def upload(self, content: Content, name: str | None = None) -> File:
        """Stores bytes, text, a `Path`'s file, an open binary file, or an iterable of chunks."""
        if name is None and isinstance(content, os.PathLike):
            name = Path(content).name
        if name is None:
            raise ValueError("give the file a name; or, to upload one from the disk, pass a Path")
        async with uploading(self._connection.wire, content) as upload:
            call = Call("POST", "/v1/files", upload, {"name": name})
            return read(File, await self._connection.json(call))

    async def read(self, file: File | str) -> bytes:
        """All of it, in memory."""
        return await self._connection.read(Call("GET", _path_of(file)))

    def stream(self, file: File | str) -> AsyncGenerator[bytes, None]:
        """Its bytes as they arrive."""
        return self._connection.stream(Call("GET", _path_of(file)))

    async def download(self, file: File | str, destination: str | os.PathLike[str]) -> None:
        """Saves it as that local file, all or nothing."""
        await save(self._connection.wire, self.stream(file), destination)

    async def delete(self, file: File | str) -> None:
        await self._connection.json(Call("DELETE", _path_of(file)))

    async def list(self, *, page_size: int | None = None) -> AsyncGenerator[File, None]:
        """The project's files, newest first."""
        async for file in self._connection.pages("/v1/files", "files", limit=page_size):
            yield read(File, file)


def _path_of(file: File | str) -> str:
    return f"/v1/files/{segment(file if isinstance(file, str) else file.id)}"
