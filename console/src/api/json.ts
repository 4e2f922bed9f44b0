// Users' values. JSON.parse would round their numbers, and sort the names that look like integers.

/** A number, as it was written. */
export class Digits {
  constructor(readonly text: string) {}
}

export type JsonObject = Map<string, Json>;
export type Json = null | boolean | string | Digits | Json[] | JsonObject;

export const isJsonNumber = (text: string) => /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/.test(text);

/** Throws a SyntaxError if the text is not JSON. */
export function parseJson(text: string): Json {
  JSON.parse(text); // So that all below may count on the text being well formed.
  const tokens = /[[\]{}"]|[^\s,:[\]{}"]+/g;
  const next = () => tokens.exec(text)?.[0] ?? "";

  function readString(): string {
    const start = tokens.lastIndex - 1;
    let end = start + 1;
    while (text[end] !== '"') end += text[end] === "\\" ? 2 : 1;
    tokens.lastIndex = end + 1;
    return JSON.parse(text.slice(start, end + 1));
  }

  function read(token: string): Json {
    if (token === '"') return readString();
    if (token === "[") {
      const items: Json[] = [];
      for (let item = next(); item !== "]"; item = next()) items.push(read(item));
      return items;
    }
    if (token === "{") {
      const members: JsonObject = new Map();
      while (next() !== "}") members.set(readString(), read(next()));
      return members;
    }
    return /^[a-z]/.test(token) ? JSON.parse(token) : new Digits(token);
  }

  return read(next());
}

/** Also takes plain numbers and objects, and leaves out members that are undefined. */
export function formatJson(value: unknown): string {
  if (value instanceof Digits) return value.text;
  if (Array.isArray(value)) return `[${value.map(formatJson).join(",")}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  const members = membersOf(value).map(([k, v]) => `${JSON.stringify(k)}:${formatJson(v)}`);
  return `{${members.join(",")}}`;
}

function membersOf(object: object): [string, unknown][] {
  const all = object instanceof Map ? [...object] : Object.entries(object);
  return all.filter(([, value]) => value !== undefined);
}

const LONGEST_INLINE = 72;

/** Over several lines where it is long. `scalar` spells all but numbers, arrays and objects. */
export function prettyJson(
  value: unknown,
  scalar: (value: unknown, indent: string) => string = (value) => JSON.stringify(value),
  step = "  ",
): string {
  function write(value: unknown, indent: string): string {
    if (value instanceof Digits) return value.text;
    if (typeof value !== "object" || value === null) return scalar(value, indent);
    const inner = indent + step;
    const [open, close] = Array.isArray(value) ? "[]" : "{}";
    const parts = Array.isArray(value)
      ? value.map((item) => write(item, inner))
      : membersOf(value).map(
          ([name, member]) => `${JSON.stringify(name)}: ${write(member, inner)}`,
        );
    const length = parts.reduce((sum, part) => sum + part.length + 2, 0);
    const isShort = length <= LONGEST_INLINE && !parts.some((part) => part.includes("\n"));
    if (isShort) return `${open}${parts.join(", ")}${close}`;
    return `${open}\n${inner}${parts.join(`,\n${inner}`)}\n${indent}${close}`;
  }
  return write(value, "");
}

export const asObject = (value: Json | undefined): JsonObject =>
  value instanceof Map ? value : new Map();

/** A string as it is, and any other value as JSON. */
export const asText = (value: Json): string =>
  typeof value === "string" ? value : formatJson(value);
