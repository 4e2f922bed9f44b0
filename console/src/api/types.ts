// The native API's replies, as far as the console reads them. Those that the TypeScript client has
// come from there; only types do, so the bundle needs nothing of it.

import type * as Client from "../../../clients/typescript/src/index";
import type { JsonObject } from "./json";

export type Language = Client.Language;
export type FieldType = Client.FieldType;
export type RunSummary = Client.RunSummary;
export type RunError = Client.Failure;
export type Flow = Client.FlowProgress;
export type FlowNode = Flow["nodes"][number];
export type Workspace = Client.WorkspaceSummary & Partial<Client.WorkspaceInfo>;
export type CommandRecord = NonNullable<Client.WorkspaceInfo["startup"]>;
export type Entry = Client.Entry;
export type PreviewLink = Client.Preview;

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
] as const satisfies FieldType[];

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

export interface Run extends Omit<Client.Run, "inputs" | "outputs"> {
  inputs?: JsonObject;
  outputs?: JsonObject;
}

export interface RunPage {
  runs: RunSummary[];
  next_cursor: string | null;
}

interface WorkspaceLimits {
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
