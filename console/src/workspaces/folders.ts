// Which of a workspace's folders are open, and the rows that their listings make.

import { useMemo, useState } from "preact/hooks";
import { ApiError } from "../api/client";
import type { Entry } from "../api/types";
import { useLoad } from "../ui/hooks";
import { isWithin, MOST_ENTRIES, parentOf, type Volume } from "./volume";

export interface TreeRow {
  entry: Entry;
  label: string;
  depth: number;
  isOpen?: boolean;
}

type Listings = Map<string, Entry[]>;

const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const isFolder = (entry: Entry) => entry.type === "directory";

const sorted = (entries: Entry[]) =>
  entries.sort((a, b) => Number(isFolder(b)) - Number(isFolder(a)) || byName(a.name, b.name));

function rowsOf(listings: Listings, open: Set<string>): TreeRow[] {
  const rows: TreeRow[] = [];
  const add = (folder: string, depth: number) => {
    for (const entry of listings.get(folder) ?? []) {
      const isOpen = isFolder(entry) ? open.has(entry.path) : undefined;
      rows.push({ entry, label: entry.name, depth, isOpen });
      if (isOpen) add(entry.path, depth + 1);
    }
  };
  add("", 0);
  return rows;
}

/** Lists the open folders, and does so afresh at each new `version`; with none, it asks nothing. */
export function useFolders(volume: Volume, version: number | undefined) {
  const [open, setOpen] = useState(new Set([""]));
  const known = useMemo<Listings>(() => new Map(), [version]);
  const key = version === undefined ? undefined : JSON.stringify([version, ...open]);
  const loaded = useLoad(key, async (signal) => {
    const unknown = [...open].filter((folder) => !known.has(folder));
    const list = async (folder: string) => {
      try {
        known.set(folder, sorted(await volume.list(folder, signal)));
      } catch (error) {
        // A folder that was open may have been deleted since.
        if (!(folder && error instanceof ApiError && error.kind === "not_found")) throw error;
      }
    };
    await Promise.all(unknown.map(list));
    return new Map(known);
  });
  const listings = loaded.value;
  const rows = useMemo(() => listings && rowsOf(listings, open), [listings, open]);
  return {
    loaded: { ...loaded, value: rows },
    isCutShort: [...(listings?.values() ?? [])].some((entries) => entries.length >= MOST_ENTRIES),
    /** With the folders that it lies in. */
    openFolder(folder: string) {
      const path: string[] = [];
      for (let part = folder; part; part = parentOf(part)) path.push(part);
      setOpen((old) => new Set([...old, ...path]));
    },
    closeFolder(folder: string) {
      known.delete(folder);
      setOpen((old) => new Set([...old].filter((other) => !isWithin(other, folder))));
    },
  };
}
