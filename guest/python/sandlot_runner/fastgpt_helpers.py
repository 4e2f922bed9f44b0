"""The functions that FastGPT's code finds without importing them."""

from __future__ import annotations

import binascii
import json
import math
import time
from types import SimpleNamespace

TYPE_CHECKING = False  # Importing `typing` would make every sandbox slower to fork.
if TYPE_CHECKING:
    from typing import Any

MOST_DELAY_MS = 10_000


def injected(http: dict[str, Any]) -> dict[str, Any]:
    request = Requests(http).make
    helper = SimpleNamespace(http_request=request, httpRequest=request)
    return {
        "SystemHelper": helper,
        "system_helper": helper,
        "http_request": request,
        "count_token": count_token,
        "str_to_base64": str_to_base64,
        "create_hmac": create_hmac,
        "delay": delay,
    }


def count_token(text: object) -> int:
    return math.ceil(len(str(text)) / 4)


def str_to_base64(text: str, prefix: str = "") -> str:
    return prefix + binascii.b2a_base64(text.encode(), newline=False).decode()


def create_hmac(algorithm: str, secret: str) -> dict[str, str]:
    import hmac

    timestamp = str(time.time_ns() // 1_000_000)
    digest = hmac.digest(secret.encode(), f"{timestamp}\n{secret}".encode(), algorithm)
    sign = binascii.b2a_base64(digest, newline=False).decode()
    return {"timestamp": timestamp, "sign": sign.replace("+", "%2B").replace("=", "%3D")}


def delay(ms: float) -> None:
    if ms > MOST_DELAY_MS:
        raise ValueError(f"Delay must be <= {MOST_DELAY_MS}ms")
    time.sleep(max(ms, 0) / 1000)


class Requests:
    """The daemon makes them; see src/api/fastgpt/http_helper.h."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._count = 0

    def make(
        self,
        url: str,
        method: str = "GET",
        headers: dict[str, object] | None = None,
        body: object = None,
        timeout: float | None = None,
        timeout_ms: float | None = None,
    ) -> dict[str, object]:
        self._count += 1
        if self._count > self._options["count"]:
            raise RuntimeError("Request limit exceeded")
        if refusal := self._options.get("refusal"):
            raise RuntimeError(refusal)
        if body is not None and not isinstance(body, str):
            body = json.dumps(body, ensure_ascii=False, separators=(",", ":"), default=str)
        content = (body or "").encode()
        head: dict[str, object] = {"url": url, "method": method, "headers": headers}
        head.update(size=len(content), timeout_ms=timeout_ms or (timeout or 0) * 1000)
        data, _, trailer = self._exchange(json.dumps(head, default=str).encode() + b"\n" + content)
        reply: dict[str, object] = json.loads(trailer)
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply | {"data": data.decode(errors="replace")}

    def _exchange(self, request: bytes) -> tuple[bytes, bytes, bytes]:
        import socket

        with socket.socket() as daemon:
            daemon.connect(("127.0.0.1", self._options["port"]))
            daemon.sendall(request)
            return daemon.makefile("rb").read().rpartition(b"\n")
