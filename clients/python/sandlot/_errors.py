"""What the client raises."""

from typing import Any


class SandlotError(Exception):
    """The base of all the others."""


class ConnectionFailedError(SandlotError):
    """No whole answer came. Unless `may_have_run`, the request never left."""

    def __init__(self, message: str, may_have_run: bool = True) -> None:
        super().__init__(message)
        self.may_have_run = may_have_run


class CodeFailedError(SandlotError):
    """Raised by `check()`. `result` is the run, flow, command or cell that failed."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


class ApiError(SandlotError):
    """A refusal. Its `kind` is `unexpected_reply` if something other than Sandlot answered."""

    def __init__(self, status: int, kind: str, message: str,
                 retry_after: float | None = None) -> None:
        super().__init__(status, kind, message)
        self.status = status
        self.kind = kind
        self.message = message
        self.retry_after = retry_after

    def __str__(self) -> str:
        return f"{self.message} ({self.status} {self.kind})"


class InvalidRequestError(ApiError):
    """400."""


class UnauthorizedError(ApiError):
    """401."""


class ForbiddenError(ApiError):
    """403."""


class NotFoundError(ApiError):
    """404."""


class ConflictError(ApiError):
    """409."""


class TooLargeError(ApiError):
    """413."""


class BusyError(ApiError):
    """429."""


class UnavailableError(ApiError):
    """503."""


_BY_STATUS: dict[int, type[ApiError]] = {
    400: InvalidRequestError, 401: UnauthorizedError, 403: ForbiddenError, 404: NotFoundError,
    409: ConflictError, 413: TooLargeError, 429: BusyError, 503: UnavailableError}

# For an error that ends a stream of events, whose own status was 200.
STATUS_OF_KIND = {
    "invalid_request": 400, "unsupported": 400, "forbidden": 403, "workspaces_disabled": 403,
    "not_found": 404, "conflict": 409, "too_large": 413, "busy": 429, "workspace_failed": 502,
    "unavailable": 503, "workspaces_unavailable": 503, "storage_full": 507, "workspace_full": 507}


def refusal(status: int, kind: str, message: str, retry_after: float | None = None) -> ApiError:
    return _BY_STATUS.get(status, ApiError)(status, kind, message, retry_after)
