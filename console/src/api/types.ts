// The native API's replies, as far as the console reads them.

import type { JsonObject } from "./json";

export type Language = "python" | "javascript";

export const FIELD_TYPES = [
  "string",
  "number",
  "integer",
  "boolean",
  "array",
  "object",
  "date",
  "binary",
  "file",
] as const;
export type FieldType = (typeof FIELD_TYPES)[number];

export interface Field {
  name: string;
  type: FieldType;
}

export interface Project {
  name: string;
  version: string;
  workspaces: boolean;
  network: boolean;
  limits: { timeout_seconds: number; max_timeout_seconds: number; file_mib: number };
}

export interface FileReference {
  id: string;
  name: string;
  size: number;
  path?: string;
}

export interface RunSummary {
  id: string;
  status: "queued" | "running" | "ok" | "error";
  language: Language;
  created_at: string;
  usage?: { wall_ms: number; cpu_ms: number; peak_memory_bytes: number };
  error_kind?: string;
  execution_id?: string;
  node_id?: string;
  attempt?: number;
  cloud?: string;
  via?: string;
}

export interface RunError {
  kind: string;
  message: string;
  line?: number;
  traceback?: string;
  fields?: { name: string; message: string }[];
}

export interface Run extends RunSummary {
  code?: string;
  inputs?: JsonObject;
  outputs?: JsonObject;
  files?: FileReference[];
  stdout?: string;
  stderr?: string;
  error?: RunError;
  omitted?: string[];
  network?: { requests: number; bytes: number; refusals: string[] };
  request?: {
    input_fields?: Field[];
    output_fields?: Field[];
    timeout_seconds?: number;
    fail_on_stderr: boolean;
    network: "none" | "public";
    secrets: string[];
  };
}

export interface RunPage {
  runs: RunSummary[];
  next_cursor: string | null;
}

export interface FlowNode {
  id: string;
  language: Language;
  depends_on: string[];
  status: RunSummary["status"] | "waiting" | "skipped";
  attempts: number;
  run_id?: string;
}

export interface Flow {
  execution_id: string;
  status: "running" | "ok" | "error";
  nodes: FlowNode[];
}

export interface CommandRecord {
  status?: "running" | "exited";
  started_at?: string;
  exit_code?: number | null;
  wall_ms?: number;
  error?: { kind: string; message: string };
  stdout?: string;
  stderr?: string;
  skipped?: boolean;
  environment_error?: string;
}

export interface Workspace {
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
  archive?: { size: number };
  upgrade_error?: string;
  merged_into?: string;
  last_stop: { reason: string; message: string } | null;
  startup?: CommandRecord | null;
}

export interface WorkspaceLimits {
  memory_mib: number;
  cpu_cores: number;
  processes: number;
  disk_mib: number;
}

export interface WorkspaceUsage {
  memory_bytes?: number;
  cpu_ms?: number;
  disk_bytes?: number;
  limits: WorkspaceLimits;
}

export interface Capabilities {
  workspaces: {
    available: boolean;
    error?: { kind: string; message: string };
    pause?: boolean;
    limits?: WorkspaceLimits;
  };
}

export interface Entry {
  path: string;
  name: string;
  type: "file" | "directory" | "link" | "other";
  size: number;
}

export interface Listing {
  entries: Entry[];
  next_offset: number | null;
}

export interface SkillPackage {
  name: string;
  version: string;
  published_at: string;
  size: number;
  skills: { name: string; description: string }[];
}

export interface Secret {
  name: string;
  updated_at: string;
}

export interface Image {
  id: string;
  names: string[];
  served: boolean;
  created_at: string;
}
