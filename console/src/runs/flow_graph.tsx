import { useMemo } from "preact/hooks";
import { api, nullIfMissing, route } from "../api/client";
import type { Flow } from "../api/types";
import { href } from "../router";
import { languageName } from "../ui/format";
import { useLoad } from "../ui/hooks";
import { Badge, toneOf } from "../ui/status";
import { layOut, NODE } from "./flow_layout";

/** Its value is null if the execution had no flow. */
export const useFlow = (execution: string) =>
  useLoad(
    execution,
    (signal) => api<Flow>(route`flows/${execution}`, { signal }).catch(nullIfMissing),
    (flow) => (flow?.status === "running" ? 500 : undefined),
  );

const boxOf = ({ x = 0, y = 0, width = 0, height = 0 }) => ({
  left: `${x}px`,
  top: `${y}px`,
  width: `${width}px`,
  height: `${height}px`,
});

export function FlowGraph({ flow, current }: { flow: Flow; current?: string }) {
  const shape = JSON.stringify(flow.nodes.map((node) => [node.id, node.depends_on]));
  const { corners, arrows, lanes, ...size } = useMemo(() => layOut(flow.nodes), [shape]);
  return (
    <div class="scrolls flow">
      <div style={boxOf(size)}>
        <svg style={boxOf(size)} aria-hidden="true">
          <marker id="arrow" markerWidth="6" markerHeight="6" refX="6" refY="3" orient="auto">
            <polygon points="0,0 6,3 0,6" />
          </marker>
          <path d={lanes} />
          {arrows.map((arrow) => (
            <path key={arrow} d={arrow} marker-end="url(#arrow)" />
          ))}
        </svg>
        <ul aria-label="Nodes">
          {flow.nodes.map((node) => (
            <li
              key={node.id}
              class={toneOf(node.status)}
              style={boxOf({ ...corners.get(node.id), ...NODE })}
              title={[node.id, node.depends_on.join(", ")].filter(Boolean).join(", after ")}
              aria-current={node.id === current}
            >
              <strong>
                {node.run_id ? <a href={href("runs", node.run_id)}>{node.id}</a> : node.id}
              </strong>
              <span class="row">
                <Badge state={node.status} />
                <small>
                  {node.attempts > 1 ? `${node.attempts} attempts` : languageName(node.language)}
                </small>
              </span>
            </li>
          ))}
        </ul>
      </div>
    </div>
  );
}
