"""The client for asyncio."""

from typing import Any

import httpx

from ._call import Call
from ._connection import Connection
from ._files import AsyncFiles
from ._flows import AsyncFlows
from ._runs import AsyncRuns
from ._wire import AsyncWire
from ._workspaces import AsyncWorkspaces


class Subjects:
    """What both clients have, over either wire."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.url = connection.url
        self.runs = AsyncRuns(connection)
        self.files = AsyncFiles(connection)
        self.flows = AsyncFlows(connection)
        self.workspaces = AsyncWorkspaces(connection)

    async def request(self, method: str, path: str, body: Any = None) -> Any:
        """Calls any other route that takes and gives JSON. `path` must be encoded already."""
        if not path.startswith("/"):
            raise ValueError("the path must start with /")
        return await self._connection.json(Call(method.upper(), path, body))

    async def close(self) -> None:
        await self._connection.wire.close()


class AsyncSandlot(Subjects):
    """As `Sandlot`, but calls are awaited, and listings and streams take `async for`."""

    def __init__(self, url: str | None = None, api_key: str | None = None, *, retries: int = 4,
                 http_client: httpx.AsyncClient | None = None) -> None:
        super().__init__(Connection(AsyncWire(http_client), url, api_key, retries))

    async def __aenter__(self) -> "AsyncSandlot":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
