import { Graph, layout } from "@dagrejs/dagre";
import { useMemo } from "preact/hooks";
import { api, nullIfMissing, route } from "../api/client";
import type { Flow, FlowNode } from "../api/types";
import { href } from "../router";
import { languageName } from "../ui/format";
import { useLoad } from "../ui/hooks";
import { Badge, toneOf } from "../ui/status";

const NODE = { width: 190, height: 62 };
const MARGIN = 20;

interface Point {
  x: number;
  y: number;
}

/** Its value is null if the execution had no flow. */
export const useFlow = (execution: string) =>
  useLoad(
    execution,
    (signal) => api<Flow>(route`flows/${execution}`, { signal }).catch(nullIfMissing),
    (flow) => (flow?.status === "running" ? 500 : undefined),
  );

/** Through the points, leaving and reaching each on the level. */
function curve(points: Point[]): string {
  const steps = points.map(({ x, y }, at) => {
    const from = points[at - 1];
    if (!from) return `M${x},${y}`;
    const middle = (from.x + x) / 2;
    return `C${middle},${from.y} ${middle},${y} ${x},${y}`;
  });
  return steps.join("");
}

function arrange(nodes: FlowNode[]) {
  const graph = new Graph();
  graph.setGraph({ rankdir: "LR", nodesep: 18, ranksep: 64, marginx: MARGIN });
  // By number, since the library keeps nodes in plain objects, where "__proto__" is no name.
  const numbers = new Map(nodes.map((node, at) => [node.id, String(at)]));
  for (const number of numbers.values()) graph.setNode(number, { ...NODE });
  nodes.forEach((node, at) => {
    for (const id of node.depends_on) {
      const from = numbers.get(id);
      if (from) graph.setEdge(from, String(at), {});
    }
  });
  layout(graph);
  // An edge has a point in each gap and in each column of nodes, which it must cross on the level.
  const routes = graph.edges().map((edge) => {
    const passed = graph.edge(edge).points.slice(2, -2);
    const crossings: Point[] = passed.filter((_: Point, at: number) => at % 2 === 0);
    return [graph.node(edge.v), ...crossings, graph.node(edge.w)] as Point[];
  });
  // The library's own bounds leave the edges out.
  const centres: Point[] = nodes.map((_, at) => graph.node(String(at)));
  const heights = [...centres, ...routes.flat()].map(({ y }) => y).sort((a, b) => a - b);
  const margin = NODE.height / 2 + MARGIN;
  const top = (heights[0] ?? 0) - margin;
  const sides = ({ x, y }: Point) =>
    [-1, 1].map((direction) => ({ x: x + (direction * NODE.width) / 2, y: y - top }));
  return {
    size: {
      width: `${graph.graph().width}px`,
      height: `${(heights.at(-1) ?? 0) + margin - top}px`,
    },
    edges: routes.map((points) => curve(points.flatMap(sides).slice(1, -1))),
    corners: centres.map(({ x, y }) => ({
      left: `${x - NODE.width / 2}px`,
      top: `${y - top - NODE.height / 2}px`,
    })),
  };
}

export function FlowGraph({ flow, current }: { flow: Flow; current?: string }) {
  const shape = JSON.stringify(flow.nodes.map((node) => [node.id, node.depends_on]));
  const { size, edges, corners } = useMemo(() => arrange(flow.nodes), [shape]);
  return (
    <div class="scrolls flow">
      <div style={size}>
        <svg style={size} aria-hidden="true">
          <marker id="arrow" markerWidth="6" markerHeight="6" refX="6" refY="3" orient="auto">
            <polygon points="0,0 6,3 0,6" />
          </marker>
          {edges.map((edge) => (
            <path key={edge} d={edge} marker-end="url(#arrow)" />
          ))}
        </svg>
        <ul aria-label="Nodes">
          {flow.nodes.map((node, at) => (
            <li
              key={node.id}
              class={toneOf(node.status)}
              style={{ ...corners[at], width: `${NODE.width}px`, height: `${NODE.height}px` }}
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
