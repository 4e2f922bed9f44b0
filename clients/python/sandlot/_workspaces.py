"""Workspaces: their lifecycle, commands, contexts and previews."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from typing import Any, Final, Literal, TypedDict

from ._call import Call, segment
from ._connection import Connection
from ._jobs import CommandJob, Language, takes
from ._records import Cell, Command, Output, Preview, WorkspaceInfo, read
from ._values import given
from ._workspace_files import AsyncWorkspaceFiles


class Limits(TypedDict, total=False):
    memory_mib: int
    cpu_cores: float
    processes: int
    disk_mib: int


class Settings(TypedDict, total=False):
    """A workspace keeps each until it is given another value, or None to remove it."""

    image: str | None
    backend: str | None
    limits: Limits | None
    run_as: str | None
    network: Literal["none", "public"] | None
    environment: Mapping[str, str] | None
    startup_script: str | None
    startup_once: bool | None
    startup_timeout_seconds: float | None
    idle_seconds: float | None
    skills: Sequence[str] | None


class AsyncWorkspace:
    """Commands, files and cells wake it, and start from the directory of its `chat`, if any."""

    def __init__(self, connection: Connection, info: WorkspaceInfo, chat: str | None) -> None:
        self._connection = connection
        self._path = f"/v1/workspaces/{segment(info.id)}"
        self.id = info.id
        self.chat: Final = chat
        self.info = info  # As of the last call that gave the record.
        self.files = AsyncWorkspaceFiles(connection, self._path, chat)

    @takes(CommandJob)
    async def exec(self, job: CommandJob) -> Command:
        """Runs a command and waits for it. A failure is returned; see `Command.check`."""
        return read(Command, await self._connection.json(self._exec(job)))

    @takes(CommandJob)
    def stream(self, job: CommandJob) -> AsyncGenerator[Output | Command, None]:
        """Runs a command: all that it prints, and last its record. Leaving early kills it."""
        return self._follow(self._exec(job, stream=True))

    @takes(CommandJob)
    async def start(self, job: CommandJob) -> Command:
        """Starts a command in the background."""
        return read(Command, await self._connection.json(self._exec(job, background=True)))

    async def get_command(self, command: Command | str) -> Command:
        """Its record, with the output so far."""
        return read(Command, await self._connection.json(Call("GET", self._path_of(command))))

    def follow(self, command: Command | str) -> AsyncGenerator[Output | Command, None]:
        """Its output so far and to come, and last its record. Leaving early lets it go on."""
        return self._follow(Call("GET", f"{self._path_of(command)}/events"))

    async def kill(self, command: Command | str, signal: str | None = None) -> Command:
        """Kills all its processes, or sends them a signal such as `TERM`."""
        call = Call("POST", f"{self._path_of(command)}/kill", given(signal=signal))
        return read(Command, await self._connection.json(call))

    async def run_cell(self, code: str, *, language: Language = "python", name: str | None = None,
                       timeout_seconds: float | None = None, reset: bool = False) -> Cell:
        """Runs code in an interpreter that keeps its variables, as a notebook does."""
        body = given(code=code, chat=self.chat, name=name, timeout_seconds=timeout_seconds,
                     reset=reset)
        call = Call("POST", f"{self._path}/contexts/{segment(language)}", body)
        return read(Cell, await self._connection.json(call))

    async def preview(self, path: str | None = None, *, port: int | None = None,
                      whole_workspace: bool = False, ttl_seconds: float | None = None) -> Preview:
        """A link to a file, a directory or a port, for a browser that has no key."""
        body = given(path=path, port=port, whole_workspace=whole_workspace, chat=self.chat,
                     ttl_seconds=ttl_seconds)
        call = Call("POST", f"{self._path}/previews", body, is_idempotent=True)
        return read(Preview, await self._connection.json(call))

    async def refresh(self) -> WorkspaceInfo:
        """Its record as it is now. This wakes nothing."""
        return await self._update(Call("GET", self._path))

    async def pause(self) -> WorkspaceInfo:
        """Freezes its processes."""
        return await self._change("pause")

    async def resume(self) -> WorkspaceInfo:
        return await self._change("resume")

    async def stop(self) -> WorkspaceInfo:
        """Kills its processes, and keeps its disk."""
        return await self._change("stop")

    async def archive(self) -> WorkspaceInfo:
        """Stops it, and keeps only /workspace."""
        return await self._change("archive")

    async def delete(self) -> WorkspaceInfo:
        return await self._update(Call("DELETE", self._path))

    async def _change(self, route: str) -> WorkspaceInfo:
        return await self._update(Call("POST", f"{self._path}/{route}", is_idempotent=True))

    async def _update(self, call: Call) -> WorkspaceInfo:
        self.info = read(WorkspaceInfo, await self._connection.json(call))
        return self.info

    def _exec(self, job: CommandJob, **more: Any) -> Call:
        return Call("POST", f"{self._path}/exec", given(**vars(job), **more, chat=self.chat))

    def _path_of(self, command: Command | str) -> str:
        id = command if isinstance(command, str) else command.id
        return f"{self._path}/commands/{segment(id)}"

    async def _follow(self, call: Call) -> AsyncGenerator[Output | Command, None]:
        async with aclosing(self._connection.events(call)) as events:
            async for name, data in events:
                if name in ("stdout", "stderr"):
                    yield Output("stdout" if name == "stdout" else "stderr", data["text"])
                elif name == "result":
                    yield read(Command, data)


class AsyncWorkspaces:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def ensure(self, app: str, user: str, chat: str | None = None, *,
                     scope: Literal["user", "chat"] | None = None,
                     settings: Settings | None = None) -> AsyncWorkspace:
        """Finds or creates the workspace of that user, or with `scope` that chat, and starts it."""
        body = {**(settings or {}), **given(app=app, user=user, chat=chat, scope=scope)}
        return await self._open(Call("POST", "/v1/workspaces", body, is_idempotent=True), chat)

    async def get(self, id: str, chat: str | None = None) -> AsyncWorkspace:
        """One that exists. This wakes nothing."""
        return await self._open(Call("GET", f"/v1/workspaces/{segment(id)}"), chat)

    async def list(
        self, *, app: str | None = None, user: str | None = None, chat: str | None = None,
        state: Literal["running", "paused", "stopped", "archived", "merged"] | None = None,
        page_size: int | None = None,
    ) -> AsyncGenerator[WorkspaceInfo, None]:
        """The project's workspaces, newest first."""
        async for info in self._connection.pages("/v1/workspaces", "workspaces", app=app, user=user,
                                                 chat=chat, state=state, limit=page_size):
            yield read(WorkspaceInfo, info)

    async def _open(self, call: Call, chat: str | None) -> AsyncWorkspace:
        info = read(WorkspaceInfo, await self._connection.json(call))
        return AsyncWorkspace(self._connection, info, chat)
