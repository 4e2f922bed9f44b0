import type { RunSummary } from "../api/types";
import { href } from "../router";
import { bytes, duration, languageName } from "../ui/format";
import { Table, Time } from "../ui/layout";
import { RunBadge } from "./outcome";

/** Ids start with the time, so it is their ends that tell them apart. */
const shortId = (id: string) => `run_…${id.slice(18, 26)}`;

function Origin({ run }: { run: RunSummary }) {
  if (!run.execution_id) return <span class="muted">{run.via ?? "API"}</span>;
  return (
    <>
      <a href={href("flows", run.execution_id)} title={`Execution ${run.execution_id}`}>
        {run.node_id ?? run.execution_id}
      </a>
      {run.attempt && <span class="muted"> attempt {run.attempt}</span>}
    </>
  );
}

export function RunTable(props: { label: string; runs: RunSummary[]; current?: string }) {
  const columns = ["Run", "Status", "Language", "From", "Started", ">Time", ">CPU", ">Memory"];
  return (
    <Table label={props.label} columns={columns}>
      {props.runs.map((run) => (
        <tr key={run.id} aria-current={run.id === props.current}>
          <td>
            <a class="mono" href={href("runs", run.id)} title={run.id}>
              {shortId(run.id)}
            </a>
          </td>
          <td>
            <RunBadge run={run} />
          </td>
          <td>{languageName(run.language)}</td>
          <td class="wraps">
            <Origin run={run} />
          </td>
          <td>
            <Time iso={run.created_at} />
          </td>
          <td class="right">{run.usage && duration(run.usage.wall_ms)}</td>
          <td class="right">{run.usage && duration(run.usage.cpu_ms)}</td>
          <td class="right">{run.usage && bytes(run.usage.peak_memory_bytes)}</td>
        </tr>
      ))}
    </Table>
  );
}
