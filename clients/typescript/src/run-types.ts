// Runs, files and flows. The members have the API's own names, and times are ISO 8601 text.

export type Language = "python" | "javascript";

/** What an output of each declared type is given as. */
export interface FieldValues {
  string: string;
  number: number;
  integer: number | bigint;
  boolean: boolean;
  array: unknown[];
  object: Record<string, unknown>;
  date: Date;
  binary: Uint8Array;
  file: FileReference;
}
export type FieldType = keyof FieldValues;
export type OutputFields = Record<string, FieldType>;
export type Values = Record<string, unknown>;
export type Outputs<Fields> = Fields extends OutputFields
  ? { -readonly [Name in keyof Fields]: FieldValues[Fields[Name]] }
  : Values;

export interface InputField {
  type: FieldType;
  /** A reference such as `code-1.rows[0]`, or text with `{{references}}`. */
  source?: string;
  /** For a value that is missing or null. Null makes the field optional. */
  default?: unknown;
}

export interface Job<Fields = OutputFields | undefined> {
  language: Language;
  code: string;
  /** With no `input_fields`, a Date, a Uint8Array or a file's reference arrives as such. */
  inputs?: Values;
  input_fields?: Record<string, FieldType | InputField>;
  output_fields?: Fields;
  timeout_seconds?: number;
  fail_on_stderr?: boolean;
  network?: "none" | "public";
  cloud?: "shared" | "aws";
  secrets?: readonly string[];
}

export interface RunRequest<Fields = OutputFields | undefined> extends Job<Fields> {
  execution_id?: string;
  node_id?: string;
}

export interface FileReference {
  id: string;
  name: string;
  size: number;
  url: string;
}

export interface RunFile extends FileReference {
  path: string;
}

export interface StoredFile extends FileReference {
  created_at: string;
  expires_at: string | null;
}

/** What went wrong with a run, a command or a cell. */
export interface Failure {
  kind: string;
  message: string;
  line?: number;
  traceback?: string;
  fields?: { name: string; message: string }[];
}

export interface Usage {
  wall_ms: number;
  cpu_ms: number;
  peak_memory_bytes: number;
}

export interface Traces {
  stdout: string;
  stderr: string;
  truncated: boolean;
  network?: { requests: number; bytes: number; refusals: string[] };
}

export interface Success<Given = Values> {
  status: "ok";
  outputs: Given;
  files: RunFile[];
}

export type RunResult<Given = Values> = Traces & { id: string; usage: Usage } & (
    | Success<Given>
    | { status: "error"; error: Failure }
  );

export type RunStatus = "queued" | "running" | "ok" | "error";

export interface RunSummary {
  id: string;
  status: RunStatus;
  language: Language;
  created_at: string;
  finished_at?: string;
  usage?: Usage;
  error_kind?: string;
  execution_id?: string;
  node_id?: string;
  attempt?: number;
  cloud?: "aws";
  via?: string;
}

/** A record in the history, with secrets masked. */
export interface Run extends RunSummary, Partial<Traces> {
  outputs?: Values;
  files?: RunFile[];
  error?: Failure;
  code?: string;
  inputs?: Values;
  request?: {
    input_fields?: { name: string; type: FieldType }[];
    output_fields?: { name: string; type: FieldType }[];
    timeout_seconds?: number;
    fail_on_stderr: boolean;
    network: "none" | "public";
    secrets: string[];
  };
  omitted?: string[];
}

export interface Paging {
  /** The size of each page that is fetched. */
  limit?: number;
}

export interface RunFilter extends Paging {
  status?: RunStatus;
  error_kind?: string;
  language?: Language;
  execution_id?: string;
  node_id?: string;
  since?: Date;
  until?: Date;
}

/** A piece of what was printed, or last of all the record. */
export type LiveEvent<Result> =
  { type: "stdout" | "stderr"; text: string } | { type: "result"; result: Result };

export interface FlowNode extends Job {
  retries?: number;
  retry_delay_seconds?: number;
}

export interface FlowRequest<Nodes = Record<string, FlowNode>> {
  /** By id. Other nodes' sources name each as `code-ID`. */
  nodes: Nodes;
  inputs?: Values;
  execution_id?: string;
}

export type NodeResult<Given = Values> = { attempts: number } & (
  | RunResult<Given>
  | { status: "skipped"; failed_dependency: string }
);

export interface FlowResult<Nodes = Record<string, FlowNode>> {
  execution_id: string;
  status: "ok" | "error";
  nodes: {
    -readonly [Id in keyof Nodes]: NodeResult<
      Nodes[Id] extends { output_fields: infer Fields } ? Outputs<Fields> : Values
    >;
  };
}

export interface FlowProgress {
  execution_id: string;
  status: "running" | "ok" | "error";
  nodes: {
    id: string;
    language: Language;
    depends_on: string[];
    status: RunStatus | "waiting" | "skipped";
    attempts: number;
    run_id?: string;
  }[];
}
