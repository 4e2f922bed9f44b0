import { CodeFailedError } from "./errors.js";
import type { Failure, FlowResult, NodeResult, Run, RunResult } from "./run-types.js";
import type { Cell, Command } from "./workspace-types.js";

type Outcome = RunResult<unknown> | NodeResult<unknown> | Run | Command | Cell | AnyFlow;
type AnyFlow = Omit<FlowResult, "nodes"> & { nodes: Record<string, NodeResult<unknown>> };

type Succeeded<T> = T extends { status: "error" | "skipped" }
  ? never
  : T extends { nodes: infer Nodes }
    ? Omit<T, "nodes"> & { nodes: { [Id in keyof Nodes]: Succeeded<Nodes[Id]> } }
    : T;

/** Returns a run, flow, command or cell that succeeded, and throws `CodeFailedError` otherwise. */
export function check<T extends Outcome>(result: T): Succeeded<T> {
  const cause = faultOf(result);
  if (cause !== undefined) throw new CodeFailedError(cause, result);
  return result as Succeeded<T>;
}

function faultOf(result: Outcome): string | undefined {
  if (result.status === "ok") return undefined;
  if (result.status === "skipped") return `skipped, since ${result.failed_dependency} failed`;
  if (result.status === "queued" || result.status === "running") {
    return `it is still ${result.status}`;
  }
  if ("nodes" in result) {
    const failed = Object.entries(result.nodes).filter(([, node]) => node.status === "error");
    return failed.map(([id, node]) => `node ${id}: ${faultOf(node)}`).join("; ");
  }
  const failure = "error" in result && result.error ? describe(result.error) : "";
  if (!("exit_code" in result)) return failure || "it failed";
  const cause = failure || result.stderr.slice(-1000).trim();
  return result.exit_code === 0
    ? undefined
    : `exit code ${result.exit_code}${cause && `: ${cause}`}`;
}

function describe({ kind, message, line }: Failure) {
  return `${kind}: ${message}${line ? ` (line ${line})` : ""}`;
}
