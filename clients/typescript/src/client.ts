import { type CallOptions, type ClientOptions, Connection } from "./connection.js";
import { Files } from "./files.js";
import { Flows } from "./flows.js";
import { Runs } from "./runs.js";
import { Workspaces } from "./workspaces.js";

/** A client for one project. */
export class Sandlot {
  readonly url: string;
  readonly runs: Runs;
  readonly files: Files;
  readonly flows: Flows;
  readonly workspaces: Workspaces;
  private readonly connection: Connection;

  constructor(options: ClientOptions = {}) {
    this.connection = new Connection(options);
    this.url = this.connection.url;
    this.runs = new Runs(this.connection);
    this.files = new Files(this.connection);
    this.flows = new Flows(this.connection);
    this.workspaces = new Workspaces(this.connection);
  }

  /** Calls any other route that takes and gives JSON. `path` must be encoded already. */
  async request<Reply = unknown>(
    method: string,
    path: string,
    body?: unknown,
    options?: CallOptions,
  ): Promise<Reply> {
    if (!path.startsWith("/")) throw new TypeError("the path must start with /");
    return this.connection.json({ ...options, method: method.toUpperCase(), path, body });
  }
}
