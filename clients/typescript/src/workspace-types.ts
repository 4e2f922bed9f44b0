// Workspaces. The members have the API's own names, and times are ISO 8601 text.

import type { Failure, Language, Paging } from "./run-types.js";

/** A workspace keeps each until it is given another value, or null to remove it. */
export interface Settings {
  image?: string | null;
  backend?: string | null;
  limits?: {
    memory_mib?: number;
    cpu_cores?: number;
    processes?: number;
    disk_mib?: number;
  } | null;
  run_as?: string | null;
  network?: "none" | "public" | null;
  environment?: Record<string, string> | null;
  startup_script?: string | null;
  startup_once?: boolean | null;
  startup_timeout_seconds?: number | null;
  idle_seconds?: number | null;
  skills?: readonly string[] | null;
}

export interface WorkspaceRequest extends Settings {
  app: string;
  user: string;
  chat?: string;
  /** One workspace for all the user's chats in the app, which is the default, or one for each. */
  scope?: "user" | "chat";
}

export interface WorkspaceFilter extends Paging {
  app?: string;
  user?: string;
  chat?: string;
  state?: "running" | "paused" | "stopped" | "archived" | "merged";
}

export interface WorkspaceSummary {
  id: string;
  state: string;
  scope: "user" | "chat" | "skill";
  app?: string;
  user?: string;
  chat?: string | null;
  skill?: string;
  backend: string | null;
  image: string;
  created_at: string;
  used_at: string;
  step?: string;
  step_bytes?: number;
  archive?: { name: string; sha256: string; size: number; entries: number; bytes: number };
  upgrade_error?: string;
  merged_into?: string;
  last_stop: { reason: string; message: string } | null;
}

export interface WorkspaceInfo extends WorkspaceSummary {
  directory: string;
  settings: Settings;
  startup: (Partial<Command> & { skipped?: boolean; environment_error?: string }) | null;
}

export interface CommandOptions {
  language?: "shell" | Language;
  directory?: string;
  environment?: Record<string, string>;
  stdin?: string;
  timeout_seconds?: number;
  /** Commands that name the same one share a directory and variables. */
  shell?: string;
}

/** The end of each stream, and where a longer one is logged. */
export interface Printed {
  stdout: string;
  stderr: string;
  stdout_bytes: number;
  stderr_bytes: number;
  stdout_file?: string;
  stderr_file?: string;
  truncated: boolean;
  wall_ms?: number;
  error?: Failure;
}

export interface Command extends Printed {
  id: string;
  command: string;
  started_at: string;
  status: "running" | "exited";
  exit_code: number | null;
  signalled?: true;
}

export interface CellOptions {
  /** By default Python. */
  language?: Language;
  /** The context's. */
  name?: string;
  timeout_seconds?: number;
  /** Start a new context first. */
  reset?: boolean;
}

export type CellResult =
  | { type: "text"; text: string; json?: unknown }
  | { type: "image"; mime_type: string; data: Uint8Array }
  | {
      type: "table";
      text: string;
      columns: unknown[];
      index: unknown[];
      rows: unknown[][];
      total_rows: number;
      total_columns: number;
    };

export interface Cell extends Printed {
  status: "ok" | "error";
  results: CellResult[];
  context: { cells: number; lost: boolean; restarted?: string };
}

export interface PreviewRequest {
  path?: string;
  whole_workspace?: boolean;
  port?: number;
  ttl_seconds?: number;
}

export interface Preview {
  url: string;
  expires_at: string;
  covers?: string;
}

export interface Entry {
  /** Relative to /workspace. */
  path: string;
  name: string;
  type: "file" | "directory" | "link" | "other";
  size: number;
  /** In octal. */
  mode: string;
  modified_at: string;
  target?: string;
}

export interface SearchOptions {
  /** Where to look. */
  path?: string;
  /** Names to leave out, such as `node_modules`. */
  exclude?: readonly string[];
}

export interface GrepOptions extends SearchOptions {
  glob?: string;
  literal?: boolean;
  ignore_case?: boolean;
  context?: number;
}

export interface Match {
  path: string;
  line: number;
  text: string;
  before?: string[];
  after?: string[];
}
