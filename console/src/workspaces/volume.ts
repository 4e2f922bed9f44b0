// The file routes of one workspace. Paths are relative to /workspace.

import { api, nullIfMissing, route, send } from "../api/client";
import type { Entry, Listing } from "../api/types";
import { download } from "../ui/download";

export const MOST_ENTRIES = 100_000;

export const parentOf = (path: string) => path.slice(0, Math.max(path.lastIndexOf("/"), 0));
const baseName = (path: string) => path.slice(path.lastIndexOf("/") + 1);
export const join = (folder: string, name: string) => (folder ? `${folder}/${name}` : name);
export const isWithin = (path: string, top: string) => `${path}/`.startsWith(`${top}/`);

export class Volume {
  constructor(readonly id: string) {}

  private call = (name: string) => route`workspaces/${this.id}/${name}`;

  // The full form, since a browser would resolve a path that is just "." or "..".
  private file = (path: string) =>
    route`workspaces/${this.id}/files/${path.startsWith("/") ? path : `/workspace/${path}`}`;

  /** Up to MOST_ENTRIES. */
  async list(path: string, signal: AbortSignal): Promise<Entry[]> {
    let entries: Entry[] = [];
    for (let offset: number | null = 0; offset !== null && entries.length < MOST_ENTRIES; ) {
      const query = { path, offset, limit: 10_000 };
      const page: Listing = await api(this.call("list"), { query, signal });
      entries = entries.concat(page.entries);
      offset = page.next_offset;
    }
    return entries;
  }

  /** Those whose names hold the text, in any case and at any depth. */
  find(text: string, signal: AbortSignal): Promise<Listing> {
    const letters = [...text].map((letter) => {
      const cases = [letter.toLowerCase(), letter.toUpperCase()];
      return cases[0] === cases[1] ? `\\${letter}` : `{${cases.join()}}`;
    });
    return api(this.call("glob"), { json: { pattern: `**/*${letters.join("")}*` }, signal });
  }

  stat(path: string): Promise<Entry | null> {
    return api<Entry>(this.call("stat"), { query: { path } }).catch(nullIfMissing);
  }

  /** Its bytes are left out if there are more than `most`. */
  async read(path: string, most: number): Promise<{ size: number; bytes?: ArrayBuffer }> {
    const response = await send(this.file(path));
    const size = Number(response.headers.get("Content-Length"));
    if (size > most) {
      await response.body?.cancel();
      return { size };
    }
    const bytes = await response.arrayBuffer();
    return { size: bytes.byteLength, bytes };
  }

  write = (path: string, body: Blob) => api<Entry>(this.file(path), { method: "PUT", body });
  makeFolder = (path: string) => api<Entry>(this.call("mkdir"), { json: { path } });
  move = (from: string, to: string) => api<Entry>(this.call("move"), { json: { from, to } });
  download = (path: string) => download(this.file(path), baseName(path));

  remove = (path: string) =>
    api(this.file(path), { method: "DELETE", query: { recursive: "true" } });
}
