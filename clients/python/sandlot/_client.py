"""The blocking client. Each method is the asynchronous one's, with its parameters and its help."""

import functools
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import Any, Concatenate, Final, Generic, ParamSpec, TypeVar

import httpx

from ._async_client import Subjects
from ._connection import Connection
from ._files import AsyncFiles
from ._flows import AsyncFlows
from ._records import WorkspaceInfo
from ._runs import AsyncRuns
from ._wire import BlockingWire, finish, iterate
from ._workspace_files import AsyncWorkspaceFiles
from ._workspaces import AsyncWorkspace, AsyncWorkspaces

P = ParamSpec("P")
T = TypeVar("T")


class Facade(Generic[T]):
    def __init__(self, inner: T) -> None:
        self._inner = inner


def _through(convert: Callable[[Any], Any], method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(self: Facade[Any], /, *arguments: Any, **options: Any) -> Any:
        return convert(method(self._inner, *arguments, **options))

    return call


def blocking(
    method: Callable[Concatenate[Any, P], Awaitable[T]]
) -> Callable[Concatenate[Any, P], T]:
    return _through(finish, method)


def iterating(
    method: Callable[Concatenate[Any, P], AsyncGenerator[T, None]]
) -> Callable[Concatenate[Any, P], Generator[T, None, None]]:
    return _through(iterate, method)


def opening(
    method: Callable[Concatenate[Any, P], Awaitable[AsyncWorkspace]]
) -> Callable[Concatenate[Any, P], "Workspace"]:
    return _through(lambda opened: Workspace(finish(opened)), method)


class Runs(Facade[AsyncRuns]):
    run = blocking(AsyncRuns.run)
    submit = blocking(AsyncRuns.submit)
    get = blocking(AsyncRuns.get)
    cancel = blocking(AsyncRuns.cancel)
    wait = blocking(AsyncRuns.wait)
    follow = iterating(AsyncRuns.follow)
    list = iterating(AsyncRuns.list)


class Files(Facade[AsyncFiles]):
    upload = blocking(AsyncFiles.upload)
    read = blocking(AsyncFiles.read)
    stream = iterating(AsyncFiles.stream)
    download = blocking(AsyncFiles.download)
    delete = blocking(AsyncFiles.delete)
    list = iterating(AsyncFiles.list)


class Flows(Facade[AsyncFlows]):
    run = blocking(AsyncFlows.run)
    get = blocking(AsyncFlows.get)
    get_variable = blocking(AsyncFlows.get_variable)
    set_variables = blocking(AsyncFlows.set_variables)


class WorkspaceFiles(Facade[AsyncWorkspaceFiles]):
    __doc__ = AsyncWorkspaceFiles.__doc__

    write = blocking(AsyncWorkspaceFiles.write)
    read = blocking(AsyncWorkspaceFiles.read)
    stream = iterating(AsyncWorkspaceFiles.stream)
    download = blocking(AsyncWorkspaceFiles.download)
    delete = blocking(AsyncWorkspaceFiles.delete)
    stat = blocking(AsyncWorkspaceFiles.stat)
    mkdir = blocking(AsyncWorkspaceFiles.mkdir)
    move = blocking(AsyncWorkspaceFiles.move)
    replace = blocking(AsyncWorkspaceFiles.replace)
    list = iterating(AsyncWorkspaceFiles.list)
    glob = iterating(AsyncWorkspaceFiles.glob)
    grep = iterating(AsyncWorkspaceFiles.grep)


class Workspace(Facade[AsyncWorkspace]):
    __doc__ = AsyncWorkspace.__doc__

    def __init__(self, inner: AsyncWorkspace) -> None:
        super().__init__(inner)
        self.id = inner.id
        self.chat: Final = inner.chat
        self.files = WorkspaceFiles(inner.files)

    @property
    def info(self) -> WorkspaceInfo:
        """As of the last call that gave the record."""
        return self._inner.info

    exec = blocking(AsyncWorkspace.exec)
    stream = iterating(AsyncWorkspace.stream)
    start = blocking(AsyncWorkspace.start)
    get_command = blocking(AsyncWorkspace.get_command)
    follow = iterating(AsyncWorkspace.follow)
    kill = blocking(AsyncWorkspace.kill)
    run_cell = blocking(AsyncWorkspace.run_cell)
    preview = blocking(AsyncWorkspace.preview)
    refresh = blocking(AsyncWorkspace.refresh)
    pause = blocking(AsyncWorkspace.pause)
    resume = blocking(AsyncWorkspace.resume)
    stop = blocking(AsyncWorkspace.stop)
    archive = blocking(AsyncWorkspace.archive)
    delete = blocking(AsyncWorkspace.delete)


class Workspaces(Facade[AsyncWorkspaces]):
    ensure = opening(AsyncWorkspaces.ensure)
    get = opening(AsyncWorkspaces.get)
    list = iterating(AsyncWorkspaces.list)


class Sandlot(Facade[Subjects]):
    """A client for one project, which threads may share.

    `url` and `api_key` default to SANDLOT_URL and SANDLOT_API_KEY. A call is sent up to `retries`
    more times, but only where nothing can run twice. Pass an `http_client` for your own timeouts,
    proxy or certificates; it is yours to close.
    """

    def __init__(self, url: str | None = None, api_key: str | None = None, *, retries: int = 4,
                 http_client: httpx.Client | None = None) -> None:
        super().__init__(Subjects(Connection(BlockingWire(http_client), url, api_key, retries)))
        self.url = self._inner.url
        self.runs = Runs(self._inner.runs)
        self.files = Files(self._inner.files)
        self.flows = Flows(self._inner.flows)
        self.workspaces = Workspaces(self._inner.workspaces)

    def __enter__(self) -> "Sandlot":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    request = blocking(Subjects.request)
    close = blocking(Subjects.close)
