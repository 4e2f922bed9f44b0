import type { CallOptions, Connection, RunOptions } from "./connection.js";
import { membersOf, withTypedOutputs } from "./fields.js";
import { segment } from "./paths.js";
import type { FlowNode, FlowProgress, FlowRequest, FlowResult, Values } from "./run-types.js";

/** Flows, and the variables of their executions. */
export class Flows {
  constructor(private readonly connection: Connection) {}

  /** Runs each node once its sources have succeeded, and waits for them all. */
  async run<const Nodes extends Record<string, FlowNode>>(
    request: FlowRequest<Nodes>,
    options?: RunOptions,
  ): Promise<FlowResult<Nodes>> {
    const nodes = Object.entries(request.nodes).map(([id, node]) => ({ id, ...membersOf(node) }));
    const reply = await this.connection.json<FlowResult>({
      ...options,
      method: "POST",
      path: "/v1/flows",
      body: { ...request, nodes },
      idempotencyKey: this.connection.idempotencyKey(options?.idempotencyKey),
    });
    const results = Object.entries(reply.nodes).map(([id, node]) => [
      id,
      withTypedOutputs(node, request.nodes[id]?.output_fields),
    ]);
    return { ...reply, nodes: Object.fromEntries(results) };
  }

  /** The state of each node, also while the flow runs. */
  async get(executionId: string, options?: CallOptions): Promise<FlowProgress> {
    const path = `/v1/flows/${segment(executionId)}`;
    return this.connection.json({ ...options, method: "GET", path });
  }

  /** The JSON value at a reference such as `code-1` or `code-1.total`. */
  async getVariable(executionId: string, reference: string, options?: CallOptions) {
    const path = pathOf(executionId, reference);
    return this.connection.json<unknown>({ ...options, method: "GET", path });
  }

  /** Stores the fields of one of your own nodes, for sources to name. */
  async setVariables(executionId: string, node: string, fields: Values, options?: CallOptions) {
    const call = { ...options, method: "PUT", path: pathOf(executionId, node), body: fields };
    await this.connection.json({ ...call, isIdempotent: true });
  }
}

function pathOf(executionId: string, reference: string) {
  return `/v1/executions/${segment(executionId)}/variables/${segment(reference)}`;
}
