// What the playground's form holds, and the request that it stands for.

import { Digits, isJsonNumber, type Json, parseJson, prettyJson } from "../api/json";
import type { Field, FieldType, FileReference, Language, Run } from "../api/types";
import { asFileReference } from "../values/value";

export interface InputRow extends Field {
  text: string;
  file?: FileReference;
  /** If it is left empty, the code gets null. */
  isOptional?: boolean;
}

export interface Draft {
  language: Language;
  code: string;
  inputs: InputRow[];
  outputs: Field[];
  timeout?: string;
  failOnStderr?: boolean;
  hasNetwork?: boolean;
  secrets?: string[];
}

/** Messages by the number of their row. */
export interface RowProblems {
  inputs: Map<number, string>;
  outputs: Map<number, string>;
}

/** Undefined if there is none. What does not fit its type is left for the server to explain. */
function valueOfRow({ type, text, file, isOptional }: InputRow): Json | undefined {
  if (type === "file") return file && new Map([["id", file.id]]);
  if (type === "string") return text === "" && isOptional ? undefined : text;
  const trimmed = text.trim();
  if (trimmed === "") return type === "binary" && !isOptional ? "" : undefined;
  if (type === "array" || type === "object") return parseJson(trimmed);
  if (type === "boolean" && /^(true|false)$/.test(trimmed)) return trimmed === "true";
  const isNumber = (type === "number" || type === "integer") && isJsonNumber(trimmed);
  return isNumber ? new Digits(trimmed) : trimmed;
}

const isBlank = (row: Partial<InputRow>) => !row.name && !row.text && !row.file;

function problemsOfNames(rows: Field[]): Map<number, string> {
  const problems = new Map<number, string>();
  const seen = new Set<string>();
  rows.forEach((row, at) => {
    if (isBlank(row)) return;
    if (!row.name) problems.set(at, "it needs a name");
    else if (seen.has(row.name)) problems.set(at, "another field has this name");
    seen.add(row.name);
  });
  return problems;
}

/** The request is only there if the problems are none. Blank rows are left out. */
export function requestOf(draft: Draft): { request?: object; problems: RowProblems } {
  const problems = {
    inputs: problemsOfNames(draft.inputs),
    outputs: problemsOfNames(draft.outputs),
  };
  const inputs = new Map<string, Json | undefined>();
  draft.inputs.forEach((row, at) => {
    try {
      if (!isBlank(row)) inputs.set(row.name, valueOfRow(row));
    } catch (error) {
      problems.inputs.set(at, `this is not JSON: ${(error as Error).message}`);
    }
  });
  if (problems.inputs.size + problems.outputs.size > 0) return { problems };
  const declare = (rows: (Field & Partial<InputRow>)[]) => {
    const fields = rows
      .filter((row) => !isBlank(row))
      .map(({ name, type, isOptional }) => ({
        name,
        type,
        default: isOptional ? null : undefined,
      }));
    return fields.length > 0 ? fields : undefined;
  };
  const timeout = draft.timeout?.trim() ?? "";
  const request = {
    language: draft.language,
    code: draft.code,
    inputs,
    input_fields: declare(draft.inputs),
    output_fields: declare(draft.outputs),
    timeout_seconds: timeout === "" ? undefined : Number(timeout),
    fail_on_stderr: draft.failOnStderr || undefined,
    network: draft.hasNetwork ? "public" : undefined,
    secrets: draft.secrets?.length ? draft.secrets : undefined,
  };
  return { request, problems };
}

/** Puts each of a run's errors of fields at the row that has its name. */
export function problemsOfRun(draft: Draft, run: Run | undefined): RowProblems {
  const messages = new Map(run?.error?.fields?.map(({ name, message }) => [name, message]));
  const place = (rows: Field[], kind: string) =>
    new Map(
      rows.flatMap(({ name }, at): [number, string][] => {
        const message = run?.error?.kind === kind && messages.get(name);
        return message ? [[at, message]] : [];
      }),
    );
  return {
    inputs: place(draft.inputs, "invalid_input"),
    outputs: place(draft.outputs, "invalid_output"),
  };
}

function typeOfValue(value: Json): FieldType {
  if (value instanceof Digits) return "number";
  if (value instanceof Map) return "object";
  if (Array.isArray(value)) return "array";
  return typeof value === "boolean" ? "boolean" : "string";
}

function rowOf({ name, type }: Field, value: Json | undefined): InputRow {
  if (value === undefined || value === null) {
    return { name, type, text: "", isOptional: value === null };
  }
  if (type === "file") return { name, type, text: "", file: asFileReference(value) };
  return { name, type, text: typeof value === "string" ? value : prettyJson(value) };
}

export function draftOfRun({ language, code = "", inputs = new Map(), request }: Run): Draft {
  const fields = request?.input_fields?.length
    ? request.input_fields
    : [...inputs].map(([name, value]) => ({ name, type: typeOfValue(value) }));
  return {
    language,
    code: code.replaceAll("\r\n", "\n"),
    inputs: fields.map((field) => rowOf(field, inputs.get(field.name))),
    outputs: request?.output_fields ?? [],
    timeout: request?.timeout_seconds?.toString(),
    failOnStderr: request?.fail_on_stderr,
    hasNetwork: request?.network === "public",
    secrets: request?.secrets,
  };
}
