// Declares a job's fields to the server, and gives its outputs their declared types.

import { fromBase64 } from "./json.js";
import type { FieldType, InputField, Job, OutputFields, Values } from "./run-types.js";

export function membersOf(job: Job): object {
  const input_fields = listed(job.input_fields ?? impliedFields(job.inputs ?? {}));
  return { ...job, input_fields, output_fields: listed(job.output_fields) };
}

function listed(fields?: Record<string, FieldType | InputField>) {
  if (fields === undefined || Array.isArray(fields)) return fields; // As the API itself has them.
  return Object.entries(fields).map(([name, field]) =>
    typeof field === "string" ? { name, type: field } : { name, ...field },
  );
}

/** Dates, bytes and files arrive as such only if they are declared, and then all must be. */
function impliedFields(inputs: Values) {
  const fields = Object.entries(inputs)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]): [string, InputField] => [
      name,
      { type: typeOf(value), default: value === null ? null : undefined },
    ]);
  const isNeeded = fields.some(([, { type }]) => ["date", "binary", "file"].includes(type));
  return isNeeded ? Object.fromEntries(fields) : undefined;
}

function typeOf(value: unknown): FieldType {
  if (value instanceof Date) return "date";
  if (value instanceof Uint8Array) return "binary";
  if (Array.isArray(value)) return "array";
  if (typeof value === "string") return "string";
  if (typeof value === "boolean") return "boolean";
  if (typeof value !== "object") return "number";
  const { id, url, toJSON } = (value ?? {}) as Values;
  if (typeof toJSON === "function") return typeOf(toJSON.call(value));
  return url === `/v1/files/${id}` ? "file" : "object";
}

export function withTypedOutputs<Reply extends object>(reply: Reply, fields: OutputFields = {}) {
  if (!("outputs" in reply)) return reply;
  const outputs = Object.entries(reply.outputs as Values).map(([name, value]) => [
    name,
    revive(fields[name], value),
  ]);
  return { ...reply, outputs: Object.fromEntries(outputs) } as Reply;
}

function revive(type: FieldType | undefined, value: unknown) {
  if (type === "number" && typeof value === "bigint") return Number(value);
  // The history masks secrets with asterisks, and what is left cannot be read.
  if (typeof value !== "string" || value.includes("*")) return value;
  if (type === "binary") return fromBase64(value);
  // One with no zone is UTC, as it is for the server's JavaScript.
  return type === "date" ? new Date(/T[\d:.]+$/.test(value) ? `${value}Z` : value) : value;
}
