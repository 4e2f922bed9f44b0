import type { Call, CallOptions, Connection, Content } from "./connection.js";
import { segments } from "./paths.js";
import type { Entry, GrepOptions, Match, SearchOptions } from "./workspace-types.js";

/** A path is relative to the chat's directory or /workspace, or starts with /workspace/. */
export class WorkspaceFiles {
  constructor(
    private readonly connection: Connection,
    private readonly workspacePath: string,
    private readonly chat?: string,
  ) {}

  /** Writes it, all or nothing, and makes missing parents. */
  async write(path: string, content: Content, options?: { mode?: number } & CallOptions) {
    const call = this.onFile("PUT", path, { ...options, mode: options?.mode?.toString(8) });
    return this.connection.json<Entry>({ ...call, content, isIdempotent: true });
  }

  /** All of it, in memory. */
  async read(path: string, options?: CallOptions): Promise<Uint8Array> {
    return this.connection.bytes(this.onFile("GET", path, options));
  }

  /** Its bytes as they arrive. */
  async stream(path: string, options?: CallOptions): Promise<ReadableStream<Uint8Array>> {
    return this.connection.stream(this.onFile("GET", path, options));
  }

  async delete(path: string, options?: { recursive?: boolean } & CallOptions): Promise<void> {
    await this.connection.json(this.onFile("DELETE", path, options));
  }

  stat(path: string, options?: CallOptions): Promise<Entry> {
    return this.connection.json(this.call("GET", "stat", { ...options, path }));
  }

  /** Makes it with its parents, unless it is there. */
  mkdir(path: string, options?: CallOptions): Promise<Entry> {
    const call = this.call("POST", "mkdir", { ...options, path });
    return this.connection.json({ ...call, isIdempotent: true });
  }

  move(from: string, to: string, options?: { overwrite?: boolean } & CallOptions): Promise<Entry> {
    return this.connection.json(this.call("POST", "move", { ...options, from, to }));
  }

  /** Replaces exact text, which must be there once unless `all`, and says how often. */
  async replace(
    path: string,
    old: string,
    text: string,
    options?: { all?: boolean } & CallOptions,
  ) {
    const call = this.call("POST", "replace", { ...options, path, old, new: text });
    return (await this.connection.json<{ replaced: number }>(call)).replaced;
  }

  /** What is in a directory, in order of name. */
  list(path = "", options?: { depth?: number; exclude?: readonly string[] } & CallOptions) {
    return this.search<Entry>("GET", "list", "entries", { ...options, path });
  }

  /** What matches a pattern such as `*.csv`. */
  glob(pattern: string, options?: SearchOptions & CallOptions) {
    return this.search<Entry>("POST", "glob", "entries", { ...options, pattern });
  }

  /** The lines that match a regular expression. */
  grep(pattern: string, options?: GrepOptions & CallOptions) {
    return this.search<Match>("POST", "grep", "matches", { ...options, pattern });
  }

  private onFile(method: string, path: string, options: object = {}) {
    return this.call(method, `files/${segments(path)}`, options);
  }

  private call(method: string, route: string, options: object): Call {
    const { signal, ...rest } = options as CallOptions;
    const members = { ...rest, chat: this.chat };
    const path = `${this.workspacePath}/${route}`;
    return {
      method,
      path,
      signal,
      ...(method === "POST" ? { body: members } : { query: members }),
    };
  }

  private async *search<Item>(
    method: string,
    route: string,
    items: string,
    options: object,
  ): AsyncGenerator<Item> {
    type Page = Record<string, Item[]> & { next_offset: number | null };
    for (let offset: number | null = 0; offset !== null; ) {
      const call = this.call(method, route, { ...options, offset });
      const page: Page = await this.connection.json({ ...call, isIdempotent: true });
      yield* page[items] as Item[];
      offset = page.next_offset;
    }
  }
}
