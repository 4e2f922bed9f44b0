// Only the rows in view are in the document, so a folder of any size costs the same.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Entry } from "../api/types";
import { bytes } from "../ui/format";
import { Icon } from "../ui/icon";
import type { TreeRow } from "./folders";
import { parentOf } from "./volume";

const ROW_HEIGHT = 26;
const SPARE_ROWS = 10;
const ICONS = { directory: "folder", link: "link", file: "file", other: "file" } as const;

export function FileTree(props: {
  rows: TreeRow[];
  selected?: string;
  onSelect(entry: Entry): void;
  /** Opens a file, or opens or closes a folder. */
  onActivate(row: TreeRow): void;
  onRename(): void;
  onDelete(): void;
}) {
  const { rows, onSelect, onActivate } = props;
  const box = useRef<HTMLDivElement>(null);
  const [view, setView] = useState({ top: 0, height: 0 });
  const measure = () =>
    setView({ top: box.current?.scrollTop ?? 0, height: box.current?.clientHeight ?? 0 });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(measure);
    if (box.current) observer.observe(box.current);
    return () => observer.disconnect();
  }, []);

  const at = rows.findIndex((row) => row.entry.path === props.selected);
  useLayoutEffect(() => {
    const tree = box.current;
    if (!tree || at < 0) return;
    const lowest = (at + 1) * ROW_HEIGHT - tree.clientHeight;
    tree.scrollTop = Math.min(Math.max(tree.scrollTop, lowest), at * ROW_HEIGHT);
    measure();
  }, [props.selected, at >= 0]);

  function onKeyDown(event: KeyboardEvent) {
    const row = rows[at];
    const moveTo = (index: number) => {
      const target = rows[Math.min(Math.max(index, 0), rows.length - 1)];
      if (target) onSelect(target.entry);
    };
    const moveUp = () => {
      const parent = rows.find(({ entry }) => entry.path === parentOf(props.selected ?? ""));
      if (parent) onSelect(parent.entry);
    };
    const page = Math.floor(view.height / ROW_HEIGHT);
    const act = {
      ArrowDown: () => moveTo(at + 1),
      ArrowUp: () => moveTo(at - 1),
      PageDown: () => moveTo(at + page),
      PageUp: () => moveTo(at - page),
      Home: () => moveTo(0),
      End: () => moveTo(rows.length),
      ArrowRight: () => (row?.isOpen === false ? onActivate(row) : row?.isOpen && moveTo(at + 1)),
      ArrowLeft: () => (row?.isOpen ? onActivate(row) : moveUp()),
      Enter: () => row && onActivate(row),
      F2: props.onRename,
      Delete: props.onDelete,
    }[event.key];
    if (!act || event.altKey) return;
    event.preventDefault();
    act();
  }

  const first = Math.max(Math.floor(view.top / ROW_HEIGHT) - SPARE_ROWS, 0);
  const end = Math.ceil((view.top + view.height) / ROW_HEIGHT) + SPARE_ROWS;
  const renderRow = (row: TreeRow, index: number) => (
    // biome-ignore lint/a11y: the tree has the focus and takes the keys for its items.
    <div
      key={index}
      id={`tree-row-${index}`}
      role="treeitem"
      title={row.entry.path}
      aria-label={row.label}
      aria-level={row.depth + 1}
      aria-selected={index === at}
      aria-expanded={row.isOpen}
      style={{
        top: `${index * ROW_HEIGHT}px`,
        height: `${ROW_HEIGHT}px`,
        paddingLeft: `${6 + row.depth * 14}px`,
      }}
      onClick={() => {
        onSelect(row.entry);
        onActivate(row);
      }}
    >
      <Icon name="chevron" />
      <Icon name={ICONS[row.entry.type]} />
      <span class="name">{row.label}</span>
      {row.entry.type === "file" && <small>{bytes(row.entry.size)}</small>}
    </div>
  );
  return (
    <div
      ref={box}
      class="tree"
      role="tree"
      aria-label="Files"
      aria-activedescendant={at >= first && at < end ? `tree-row-${at}` : undefined}
      tabIndex={0}
      onScroll={measure}
      onKeyDown={onKeyDown}
    >
      <div style={{ height: `${rows.length * ROW_HEIGHT}px` }}>
        {rows.slice(first, end).map((row, offset) => renderRow(row, first + offset))}
      </div>
    </div>
  );
}
