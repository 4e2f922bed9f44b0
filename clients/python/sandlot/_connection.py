"""Sends calls to the server, and reads its replies, pages and events."""

import json
import os
import re
import uuid
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from datetime import datetime
from typing import Any
from urllib.parse import quote, urlencode

import httpx

from ._call import Call, Retries, seconds_to_wait
from ._errors import STATUS_OF_KIND, ApiError, ConnectionFailedError, SandlotError, refusal
from ._transfers import Upload
from ._values import given, to_json
from ._wire import Chunks, Wire

DEFAULT_URL = "http://127.0.0.1:7263"
BEFORE_SENDING = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


class Connection:
    def __init__(self, wire: Wire, url: str | None, api_key: str | None, retries: int) -> None:
        url = (url or os.environ.get("SANDLOT_URL") or DEFAULT_URL).strip().rstrip("/")
        api_key = (api_key or os.environ.get("SANDLOT_API_KEY") or "").strip("\ufeff \t\r\n")
        if not api_key:
            raise ValueError("there is no API key; pass api_key, or set SANDLOT_API_KEY")
        self.url = url if "://" in url else f"http://{url}"
        if not re.fullmatch(r"(?i)https?://[^/?#\s]+[^?#\s]*", self.url):
            raise ValueError(f"{url!r} is not an address such as {DEFAULT_URL}")
        self.wire = wire
        self._authorization = f"Bearer {_for_header(api_key, 'the API key')}"
        self._retries = retries

    def idempotency_key(self, chosen: str | None) -> str | None:
        if chosen is not None:
            return _for_header(chosen, "the idempotency key")
        return str(uuid.uuid4()) if self._retries > 0 else None

    def retries(self, call: Call) -> Retries:
        return Retries(self.wire, call, self._retries)

    async def read(self, call: Call) -> bytes:
        retries = self.retries(call)
        while True:
            try:
                return b"".join([chunk async for chunk in self._attempt(call)])
            except SandlotError as error:
                await retries.pause_after(error)

    async def json(self, call: Call) -> Any:
        reply = await self.read(call)
        try:
            return json.loads(reply)
        except ValueError:
            raise _unexpected(200, reply) from None

    async def stream(self, call: Call, retries: Retries | None = None) -> Chunks:
        """Tries again only while none of the reply has been passed on."""
        retries = retries or self.retries(call)
        has_begun = False
        while True:
            try:
                async with aclosing(self._attempt(call)) as chunks:
                    async for chunk in chunks:
                        has_begun = True
                        yield chunk
                return
            except SandlotError as error:
                if has_begun:
                    raise
                await retries.pause_after(error)

    async def events(self, call: Call,
                     retries: Retries | None = None) -> AsyncGenerator[tuple[str, Any], None]:
        """The name and data of each, up to the one named `result`."""
        name, pending, has_ended = "", bytearray(), False
        async with aclosing(self.stream(call, retries)) as chunks:
            async for chunk in chunks:
                pending += chunk
                if b"\n" not in chunk:
                    continue
                *lines, pending = pending.split(b"\n")
                for line in lines:
                    if line.startswith(b"event:"):
                        name = line[6:].strip().decode()
                    elif line.startswith(b"data:") and name == "error":
                        kind, message = map(json.loads(line[5:])["error"].get, ("kind", "message"))
                        raise refusal(STATUS_OF_KIND.get(kind, 500), kind, message)
                    elif line.startswith(b"data:"):
                        has_ended = name == "result"
                        yield name, json.loads(line[5:])
        if not has_ended:
            raise ConnectionFailedError(f"the events from {self.url} ended early")

    async def pages(self, path: str, items: str, **query: Any) -> AsyncGenerator[Any, None]:
        """Asks for each page only when its first item is wanted."""
        cursor = ""
        while cursor is not None:
            page = await self.json(Call("GET", path, query=query | {"cursor": cursor or None}))
            for item in page[items]:
                yield item
            cursor = page["next_cursor"]

    async def _attempt(self, call: Call) -> Chunks:
        headers = {"Authorization": self._authorization}
        if call.idempotency_key is not None:
            headers["Idempotency-Key"] = call.idempotency_key
        content: bytes | Chunks | None = None
        if isinstance(call.body, Upload):
            content, headers["Content-Type"] = call.body.chunks(), "application/octet-stream"
        elif call.body is not None:
            content, headers["Content-Type"] = to_json(call.body), "application/json"
        url = self.url + call.path + _query(call.query)
        try:
            response = await self.wire.send(call.method, url, headers, content)
            try:
                async with aclosing(self.wire.receive(response)) as chunks:
                    if not response.is_success:
                        raise _refusal_in(response, b"".join([chunk async for chunk in chunks]))
                    async for chunk in chunks:
                        yield chunk
            finally:
                await self.wire.release(response)
        except httpx.RequestError as error:
            raise ConnectionFailedError(
                f"{call.method} {self.url}{call.path} failed: {str(error) or type(error).__name__}",
                may_have_run=not isinstance(error, BEFORE_SENDING)) from error


def _for_header(text: str, what: str) -> str:
    if not re.fullmatch(r"[!-~]([ -~]*[!-~])?", text):
        raise ValueError(f"{what} must be printable ASCII, with no space at either end")
    return text


def _query(parameters: Mapping[str, Any]) -> str:
    def as_text(value: Any) -> Any:
        if isinstance(value, datetime):
            return value.astimezone().isoformat()
        return str(value).lower() if isinstance(value, bool) else value

    texts = {name: as_text(value) for name, value in given(**parameters).items()}
    return f"?{urlencode(texts, quote_via=quote)}" if texts else ""


def _refusal_in(response: httpx.Response, body: bytes) -> ApiError:
    retry_after = seconds_to_wait(response.headers.get("Retry-After", ""))
    try:
        error = json.loads(body)["error"]
        return refusal(response.status_code, error["kind"], error["message"], retry_after)
    except (ValueError, KeyError, TypeError):
        return _unexpected(response.status_code, body, retry_after)


def _unexpected(status: int, body: bytes, retry_after: float | None = None) -> ApiError:
    message = f"the reply is not Sandlot's: {body[:200].decode(errors='replace')!r}"
    return refusal(status, "unexpected_reply", message, retry_after)
