"""Flows, and the variables of their executions."""

from collections.abc import Mapping
from typing import Any

from ._call import Call, segment
from ._connection import Connection
from ._jobs import Node
from ._records import FlowProgress, FlowResult, read
from ._values import given, read_run


class AsyncFlows:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def run(self, nodes: Mapping[str, Node], inputs: Mapping[str, Any] | None = None, *,
                  execution_id: str | None = None,
                  idempotency_key: str | None = None) -> FlowResult:
        """Runs each node once its sources have succeeded, and waits for them all."""
        body = given(nodes=[{"id": id} | node.members() for id, node in nodes.items()],
                     inputs=inputs, execution_id=execution_id)
        key = self._connection.idempotency_key(idempotency_key)
        reply = await self._connection.json(Call("POST", "/v1/flows", body, idempotency_key=key))
        skipped = {id: node["failed_dependency"]
                   for id, node in reply["nodes"].items() if node["status"] == "skipped"}
        runs = {id: read_run(node, nodes[id].output_fields)
                for id, node in reply["nodes"].items() if id not in skipped}
        return FlowResult(execution_id=reply["execution_id"], status=reply["status"], nodes=runs,
                          skipped=skipped)

    async def get(self, execution_id: str) -> FlowProgress:
        """The state of each node, also while the flow runs."""
        call = Call("GET", f"/v1/flows/{segment(execution_id)}")
        return read(FlowProgress, await self._connection.json(call))

    async def get_variable(self, execution_id: str, reference: str) -> Any:
        """The JSON value at a reference such as `code-1` or `code-1.total`."""
        return await self._connection.json(Call("GET", _path_of(execution_id, reference)))

    async def set_variables(self, execution_id: str, node: str, fields: Mapping[str, Any]) -> None:
        """Stores the fields of one of your own nodes, for sources to name."""
        await self._connection.json(
            Call("PUT", _path_of(execution_id, node), fields, is_idempotent=True))


def _path_of(execution_id: str, reference: str) -> str:
    return f"/v1/executions/{segment(execution_id)}/variables/{segment(reference)}"
