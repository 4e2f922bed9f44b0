import type { Call, CallOptions, Connection } from "./connection.js";
import { fromBase64 } from "./json.js";
import { segment } from "./paths.js";
import type { LiveEvent } from "./run-types.js";
import { resultOf } from "./runs.js";
import { WorkspaceFiles } from "./workspace-files.js";
import type {
  Cell,
  CellOptions,
  Command,
  CommandOptions,
  Preview,
  PreviewRequest,
  WorkspaceFilter,
  WorkspaceInfo,
  WorkspaceRequest,
  WorkspaceSummary,
} from "./workspace-types.js";

type CommandOrId = { id: string } | string;

export class Workspaces {
  constructor(private readonly connection: Connection) {}

  /** Finds or creates the workspace of that user, or with `scope` that chat, and starts it. */
  async ensure(request: WorkspaceRequest, options?: CallOptions): Promise<Workspace> {
    const call = { ...options, method: "POST", path: "/v1/workspaces", body: request };
    const info = await this.connection.json<WorkspaceInfo>({ ...call, isIdempotent: true });
    return new Workspace(this.connection, info, request.chat);
  }

  /** One that exists. This wakes nothing. */
  async get(id: string, options?: { chat?: string } & CallOptions): Promise<Workspace> {
    const call = { signal: options?.signal, method: "GET", path: `/v1/workspaces/${segment(id)}` };
    return new Workspace(this.connection, await this.connection.json(call), options?.chat);
  }

  /** The project's workspaces, newest first. */
  list(filter: WorkspaceFilter = {}, options?: CallOptions): AsyncGenerator<WorkspaceSummary> {
    return this.connection.pages<WorkspaceSummary>("/v1/workspaces", "workspaces", filter, options);
  }
}

/** Commands, files and cells wake it, and start from the directory of its `chat`, if any. */
export class Workspace {
  readonly id: string;
  readonly files: WorkspaceFiles;
  private readonly path: string;

  constructor(
    private readonly connection: Connection,
    /** As of the last call that gave the record. */
    public info: WorkspaceInfo,
    readonly chat?: string,
  ) {
    this.id = info.id;
    this.path = `/v1/workspaces/${segment(info)}`;
    this.files = new WorkspaceFiles(connection, this.path, chat);
  }

  /** Runs a command and waits for it. A failure is returned; see `check`. */
  exec(command: string, options?: CommandOptions & CallOptions): Promise<Command> {
    // As events, since Node's fetch gives up on a reply that has not begun in five minutes.
    return resultOf(this.stream(command, options));
  }

  /** Runs a command: all that it prints, and last its record. Leaving early kills it. */
  stream(command: string, options?: CommandOptions & CallOptions) {
    return this.events(this.post("exec", { ...options, command, stream: true }));
  }

  /** Starts a command in the background. */
  start(command: string, options?: CommandOptions & CallOptions): Promise<Command> {
    return this.connection.json(this.post("exec", { ...options, command, background: true }));
  }

  /** Its record, with the output so far. */
  async getCommand(command: CommandOrId, options?: CallOptions): Promise<Command> {
    return this.connection.json({ ...options, method: "GET", path: this.pathOf(command) });
  }

  /** Its output so far and to come, and last its record. Leaving early lets it go on. */
  follow(command: CommandOrId, options?: CallOptions) {
    return this.events({ ...options, method: "GET", path: `${this.pathOf(command)}/events` });
  }

  /** Kills all its processes, or sends them a signal such as `TERM`. */
  async kill(command: CommandOrId, signal?: string, options?: CallOptions): Promise<Command> {
    const path = `${this.pathOf(command)}/kill`;
    return this.connection.json({ ...options, method: "POST", path, body: { signal } });
  }

  /** Runs code in an interpreter that keeps its variables, as a notebook does. */
  async runCell(code: string, options: CellOptions & CallOptions = {}): Promise<Cell> {
    const { language = "python", ...members } = options;
    const call = this.post(`contexts/${segment(language)}`, { ...members, code });
    const cell = await this.connection.json<Cell>(call);
    for (const result of cell.results) {
      if (result.type === "image") result.data = fromBase64(String(result.data));
    }
    return cell;
  }

  /** A link to a file, a directory or a port, for a browser that has no key. */
  preview(request: PreviewRequest, options?: CallOptions): Promise<Preview> {
    const call = this.post("previews", { ...options, ...request });
    return this.connection.json({ ...call, isIdempotent: true });
  }

  /** Its record as it is now. This wakes nothing. */
  refresh(options?: CallOptions) {
    return this.update({ ...options, method: "GET", path: this.path });
  }

  /** Freezes its processes. */
  pause(options?: CallOptions) {
    return this.change("pause", options);
  }

  resume(options?: CallOptions) {
    return this.change("resume", options);
  }

  /** Kills its processes, and keeps its disk. */
  stop(options?: CallOptions) {
    return this.change("stop", options);
  }

  /** Stops it, and keeps only /workspace. */
  archive(options?: CallOptions) {
    return this.change("archive", options);
  }

  delete(options?: CallOptions) {
    return this.update({ ...options, method: "DELETE", path: this.path });
  }

  private change(route: string, options?: CallOptions): Promise<WorkspaceInfo> {
    const path = `${this.path}/${route}`;
    return this.update({ ...options, method: "POST", path, isIdempotent: true });
  }

  private async update(call: Call): Promise<WorkspaceInfo> {
    this.info = await this.connection.json(call);
    return this.info;
  }

  private post(route: string, options: object): Call {
    const { signal, ...members } = options as CallOptions;
    const body = { ...members, chat: this.chat };
    return { method: "POST", path: `${this.path}/${route}`, body, signal };
  }

  private pathOf(command: CommandOrId) {
    return `${this.path}/commands/${segment(command)}`;
  }

  private async *events(call: Call): AsyncGenerator<LiveEvent<Command>> {
    for await (const [type, data] of this.connection.events(call)) {
      if (type === "stdout" || type === "stderr") yield { type, ...(data as { text: string }) };
      if (type === "result") yield { type, result: data as Command };
    }
  }
}
