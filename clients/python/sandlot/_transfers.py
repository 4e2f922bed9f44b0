"""Moves files of any size between this machine and a request or a reply."""

import contextlib
import io
import os
import secrets
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Mapping
from pathlib import Path
from typing import IO, Any

from ._values import BINARY
from ._wire import Chunks, Wire

CHUNK_BYTES = 1 << 18

# A str is text to store, never a file's name.
Content = str | bytes | bytearray | memoryview | os.PathLike[str] | IO[bytes] | Iterable[
    bytes] | AsyncIterable[bytes]


class Upload:
    def __init__(self, wire: Wire, source: Any) -> None:
        self._wire = wire
        self._source = source
        self._start = source.tell() if getattr(source, "seekable", bool)() else None
        self._has_begun = False

    def rewind(self) -> bool:
        """Whether all of it can be sent once more."""
        if self._start is not None:
            self._source.seek(self._start)
        return self._start is not None or not self._has_begun

    async def chunks(self) -> Chunks:
        self._has_begun = True
        source = self._source
        if isinstance(source, AsyncIterable):
            async for chunk in source:
                yield chunk
        elif isinstance(source, io.BytesIO):
            while chunk := source.read(CHUNK_BYTES):
                yield chunk
        elif hasattr(source, "read"):
            while chunk := await self._wire.block(source.read, CHUNK_BYTES):
                yield chunk
        else:
            for chunk in source:
                yield chunk


@contextlib.asynccontextmanager
async def uploading(wire: Wire, content: Content) -> AsyncIterator[Upload]:
    if isinstance(content, io.TextIOBase):
        raise TypeError("open the file in binary mode")
    has_bytes = isinstance(content, (os.PathLike, Iterable, AsyncIterable))
    if isinstance(content, Mapping) or not (has_bytes or hasattr(content, "read")):
        raise TypeError(f"a {type(content).__name__} is not a file's content; pass bytes or text")
    if isinstance(content, os.PathLike):
        with await wire.block(Path(content).open, "rb") as file:
            yield Upload(wire, file)
    elif isinstance(content, str):
        yield Upload(wire, io.BytesIO(content.encode()))
    else:
        yield Upload(wire, io.BytesIO(content) if isinstance(content, BINARY) else content)


async def save(wire: Wire, chunks: Chunks, destination: str | os.PathLike[str]) -> None:
    """A file that is there stays as it is until all has arrived."""
    path = Path(destination)
    if path.exists() and not path.is_file():  # Such as a pipe, which must not be replaced.
        return await _write(wire, chunks, path)
    path = path.resolve()
    draft = path.with_name(f".sandlot-{secrets.token_hex(8)}")
    try:
        draft.touch(path.stat().st_mode & 0o777 if path.exists() else 0o666, exist_ok=False)
        await _write(wire, chunks, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


async def _write(wire: Wire, chunks: Chunks, path: Path) -> None:
    async with contextlib.aclosing(chunks):
        with await wire.block(path.open, "wb") as file:
            async for chunk in chunks:
                await wire.block(file.write, chunk)
