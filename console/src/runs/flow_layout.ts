// Places a flow's nodes in columns, each just after the last node that it depends on. A value that
// skips columns crosses them in one lane, whatever number of nodes take it. (Dagre gives each edge
// its own, and needs seconds for the 500 nodes that a flow may have.)

import type { FlowNode } from "../api/types";

export const NODE = { width: 190, height: 62 };
const GAP = { across: 64, down: 16 };
const MARGIN = 20;

/** A node in its column, or its lane in a later one. */
interface Slot {
  id: string;
  isLane: boolean;
  /** In the column before. */
  sources: Slot[];
  y: number;
}

const heightOf = (slot: Slot) => (slot.isLane ? 0 : NODE.height);
const mean = (numbers: number[]) => numbers.reduce((a, b) => a + b, 0) / (numbers.length || 1);

function depthsOf(nodes: FlowNode[]): Map<string, number> {
  const dependencies = new Map(nodes.map((node) => [node.id, node.depends_on]));
  const depths = new Map<string, number>();
  function depthOf(id: string): number {
    const before = dependencies.get(id);
    if (!before) return -1;
    const depth = depths.get(id) ?? Math.max(-1, ...before.map(depthOf)) + 1;
    depths.set(id, depth);
    return depth;
  }
  for (const node of nodes) depthOf(node.id);
  return depths;
}

/** Moves the slots apart, as evenly as it can around where they were. */
function spread(slots: Slot[]) {
  const wanted = mean(slots.map((slot) => slot.y));
  let free = -Infinity;
  for (const slot of slots.toSorted((a, b) => a.y - b.y)) {
    slot.y = Math.max(slot.y, free + heightOf(slot) / 2);
    free = slot.y + heightOf(slot) / 2 + GAP.down;
  }
  const drift = mean(slots.map((slot) => slot.y)) - wanted;
  for (const slot of slots) slot.y = Math.round(slot.y - drift);
}

function columnsOf(nodes: FlowNode[]): Slot[][] {
  const depths = depthsOf(nodes);
  const lastUses = new Map<string, number>();
  for (const { id, depends_on } of nodes) {
    for (const source of depends_on) {
      lastUses.set(source, Math.max(lastUses.get(source) ?? 0, depths.get(id) ?? 0));
    }
  }
  const columns: Slot[][] = [];
  for (let depth = 0; depth <= Math.max(...depths.values()); depth++) {
    const before = new Map(columns.at(-1)?.map((slot) => [slot.id, slot]));
    const slotOf = (id: string, isLane: boolean, from: string[]): Slot => {
      const sources = from.flatMap((source) => before.get(source) ?? []);
      return { id, isLane, sources, y: mean(sources.map((source) => source.y)) };
    };
    const own = nodes.filter(({ id }) => depths.get(id) === depth);
    const passing = [...before.keys()].filter((id) => (lastUses.get(id) ?? 0) > depth);
    const slots = [
      ...own.map(({ id, depends_on }) => slotOf(id, false, depends_on)),
      ...passing.map((id) => slotOf(id, true, [id])),
    ];
    spread(slots);
    columns.push(slots);
  }
  return columns;
}

/** In pixels. `arrows` and `lanes` are the data of SVG paths. */
export function layOut(nodes: FlowNode[]) {
  const columns = columnsOf(nodes);
  const slots = columns.flat();
  const top = slots.reduce((y, slot) => Math.min(y, slot.y - heightOf(slot) / 2), 0) - MARGIN;
  const bottom = slots.reduce((y, slot) => Math.max(y, slot.y + heightOf(slot) / 2), 0) + MARGIN;
  const leftOf = (depth: number) => MARGIN + depth * (NODE.width + GAP.across);
  const corners = new Map<string, { x: number; y: number }>();
  const arrows: string[] = [];
  let lanes = "";
  columns.forEach((column, depth) => {
    const x = leftOf(depth);
    const bend = x - GAP.across / 2;
    for (const slot of column) {
      const y = slot.y - top;
      if (!slot.isLane) corners.set(slot.id, { x, y: y - NODE.height / 2 });
      for (const source of slot.sources) {
        const from = source.y - top;
        const curve = `M${x - GAP.across},${from}C${bend},${from} ${bend},${y} ${x},${y}`;
        if (slot.isLane) lanes += `${curve}h${NODE.width}`;
        else arrows.push(curve);
      }
    }
  });
  const width = leftOf(columns.length) - GAP.across + MARGIN;
  return { width, height: bottom - top, corners, arrows, lanes };
}
