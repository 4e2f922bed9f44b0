"""Runs, and their history."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime
from typing import Any, Literal

from ._call import Call, segment
from ._connection import Connection
from ._errors import ConnectionFailedError
from ._jobs import Language, RunJob, takes
from ._records import Output, Run
from ._values import read_run


class AsyncRuns:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    @takes(RunJob)
    async def run(self, job: RunJob) -> Run:
        """Runs code and waits for it. A failure of the code is returned; see `Run.check`."""
        return read_run(await self._post(job, {}), job.output_fields)

    @takes(RunJob)
    async def submit(self, job: RunJob) -> Run:
        """Starts a run, and returns as soon as it is accepted."""
        return read_run(await self._post(job, {"async": True}), job.output_fields)

    async def get(self, run: Run | str) -> Run:
        """Its record as it is now."""
        return read_run(await self._connection.json(Call("GET", _path_of(run))))

    async def cancel(self, run: Run | str) -> Run:
        """Kills it, unless it has ended."""
        call = Call("POST", f"{_path_of(run)}/cancel", is_idempotent=True)
        return read_run(await self._connection.json(call))

    async def wait(self, run: Run | str) -> Run:
        """Its record once it has ended."""
        (record,) = [event async for event in self.follow(run) if isinstance(event, Run)]
        return record

    async def follow(self, run: Run | str) -> AsyncGenerator[Output | Run, None]:
        """All that it prints, each piece once even if the connection breaks; last, its record."""
        call = Call("GET", f"{_path_of(run)}/events")
        retries = self._connection.retries(call)
        streams: tuple[Literal["stdout", "stderr"], ...] = ("stdout", "stderr")
        passed_on = dict.fromkeys(streams, 0)
        while True:
            printed = dict.fromkeys(streams, "")  # Each connection starts from the beginning.
            try:
                async with aclosing(self._connection.events(call, retries)) as events:
                    async for name, data in events:
                        for stream in streams:
                            if name == stream:
                                printed[stream] += data["text"]
                            elif name == "result":
                                printed[stream] = data.get(stream, "")
                            if news := printed[stream][passed_on[stream]:]:
                                passed_on[stream] += len(news)
                                retries.count = 0
                                yield Output(stream, news)
                        if name == "result":
                            record = read_run(data)
                break
            except ConnectionFailedError as error:
                await retries.pause_after(error)
        yield record

    async def list(
        self, *, status: Literal["queued", "running", "ok", "error"] | None = None,
        error_kind: str | None = None, language: Language | None = None,
        execution_id: str | None = None, node_id: str | None = None,
        since: datetime | None = None, until: datetime | None = None, page_size: int | None = None,
    ) -> AsyncGenerator[Run, None]:
        """The history, newest first."""
        async for summary in self._connection.pages(
                "/v1/runs", "runs", status=status, error_kind=error_kind, language=language,
                execution_id=execution_id, node_id=node_id, since=since, until=until,
                limit=page_size):
            yield read_run(summary)

    async def _post(self, job: RunJob, more: dict[str, Any]) -> Any:
        key = self._connection.idempotency_key(job.idempotency_key)
        return await self._connection.json(
            Call("POST", "/v1/runs", job.members() | more, idempotency_key=key))


def _path_of(run: Run | str) -> str:
    return f"/v1/runs/{segment(run if isinstance(run, str) else run.id)}"
