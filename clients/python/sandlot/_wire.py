"""All that differs between the two clients.

Everything above this is written once, as coroutines. Over `BlockingWire` they never suspend, so
`finish` and `iterate` can run them in the caller's thread, with no event loop.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import Any, Protocol, TypeVar

import httpx

T = TypeVar("T")
Chunks = AsyncGenerator[bytes, None]


def finish(awaitable: Awaitable[T]) -> T:
    try:
        next(awaitable.__await__())
    except StopIteration as end:
        result: T = end.value
        return result
    raise RuntimeError("the blocking client was given something to await; use AsyncSandlot")


def iterate(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    try:
        while True:
            yield finish(items.__anext__())
    except StopAsyncIteration:
        pass
    finally:
        finish(items.aclose())


class Wire(Protocol):
    async def send(self, method: str, url: str, headers: dict[str, str],
                   content: bytes | Chunks | None) -> httpx.Response: ...

    def receive(self, response: httpx.Response) -> Chunks: ...

    async def release(self, response: httpx.Response) -> None: ...

    async def sleep(self, seconds: float) -> None: ...

    async def block(self, work: Callable[..., T], *arguments: Any) -> T: ...

    async def close(self) -> None: ...


def _settings() -> dict[str, Any]:
    # The server bounds the time of every call, and some take hours.
    return {"timeout": httpx.Timeout(None, connect=10),
            "limits": httpx.Limits(max_connections=None, max_keepalive_connections=20)}


class BlockingWire:
    def __init__(self, http: httpx.Client | None) -> None:
        self._http = http or httpx.Client(**_settings())
        self._is_borrowed = http is not None

    async def send(self, method: str, url: str, headers: dict[str, str],
                   content: bytes | Chunks | None) -> httpx.Response:
        body = iterate(content) if isinstance(content, AsyncGenerator) else content
        request = self._http.build_request(method, url, headers=headers, content=body)
        return self._http.send(request, stream=True, follow_redirects=False)

    async def receive(self, response: httpx.Response) -> Chunks:
        for chunk in response.iter_bytes():
            yield chunk

    async def release(self, response: httpx.Response) -> None:
        response.close()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def block(self, work: Callable[..., T], *arguments: Any) -> T:
        return work(*arguments)

    async def close(self) -> None:
        if not self._is_borrowed:
            self._http.close()


class AsyncWire:
    def __init__(self, http: httpx.AsyncClient | None) -> None:
        self._http = http or httpx.AsyncClient(**_settings())
        self._is_borrowed = http is not None

    async def send(self, method: str, url: str, headers: dict[str, str],
                   content: bytes | Chunks | None) -> httpx.Response:
        request = self._http.build_request(method, url, headers=headers, content=content)
        return await self._http.send(request, stream=True, follow_redirects=False)

    async def receive(self, response: httpx.Response) -> Chunks:
        async for chunk in response.aiter_bytes():
            yield chunk

    async def release(self, response: httpx.Response) -> None:
        await response.aclose()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def block(self, work: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.to_thread(work, *arguments)

    async def close(self) -> None:
        if not self._is_borrowed:
            await self._http.aclose()
