"""One request, and when it may be sent again."""

import email.utils
import random
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from ._errors import ApiError, ConnectionFailedError, SandlotError
from ._transfers import Upload
from ._wire import Wire

FIRST_PAUSE = 0.25
LONGEST_PAUSE = 60


@dataclass
class Call:
    method: str
    path: str
    body: Any = None  # An Upload, or else a value to send as JSON.
    query: Mapping[str, Any] = field(default_factory=dict)
    is_idempotent: bool = False
    idempotency_key: str | None = None

    @property
    def is_repeatable(self) -> bool:
        return self.method == "GET" or self.is_idempotent or self.idempotency_key is not None


def segment(name: str) -> str:
    # However they are encoded, something on the way would take these for steps of the path.
    if name in ("", ".", ".."):
        raise ValueError(f"{name!r} is not a name")
    return quote(name, safe="")


def segments(path: str) -> str:
    """A path that would be tidied on the way is sent as one segment, for the server to judge."""
    is_tidy = not {"", ".", ".."} & set(path.split("/"))
    return quote(path) if is_tidy else segment(path)


def seconds_to_wait(retry_after: str) -> float | None:
    if retry_after.isascii() and retry_after.isdigit():
        return float(retry_after)
    moment = email.utils.parsedate_tz(retry_after)
    return max(0.0, email.utils.mktime_tz(moment) - time.time()) if moment else None


class Retries:
    def __init__(self, wire: Wire, call: Call, most: int) -> None:
        self._wire = wire
        self._call = call
        self._most = most
        self._may_have_run = False
        self.count = 0

    async def pause_after(self, error: SandlotError) -> None:
        """Waits until the call is to be sent again, or raises `error` if it is not."""
        if isinstance(error, ConnectionFailedError):
            did_nothing, may_pass, asked = not error.may_have_run, True, None
            error.may_have_run |= self._may_have_run
        elif isinstance(error, ApiError):
            did_nothing, asked = error.status == 429, error.retry_after
            may_pass = error.status in (502, 503, 504) and error.kind != "workspaces_unavailable"
        else:
            raise error
        self._may_have_run |= not did_nothing
        body = self._call.body
        if (not (did_nothing or (may_pass and self._call.is_repeatable))
                or self.count >= self._most or (asked or 0) > LONGEST_PAUSE
                or (isinstance(body, Upload) and not body.rewind())):
            raise error
        backoff = min(FIRST_PAUSE * 2 ** min(self.count, 8), LONGEST_PAUSE)
        self.count += 1
        # By chance, so that callers who were refused together do not come back together.
        await self._wire.sleep((asked or 0) + backoff * random.uniform(0.5, 1))
