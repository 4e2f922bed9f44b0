// JSON that keeps every digit of an integer, and that can carry dates and bytes.

export function stringify(value: unknown): string | undefined {
  if (typeof value === "bigint") return String(value);
  if (typeof value === "number" && !Number.isFinite(value)) throw noJsonForm(String(value));
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  if (value instanceof Uint8Array) return `"${toBase64(value)}"`;
  if (value instanceof Date) return `"${value.toISOString()}"`;
  if ("toJSON" in value && typeof value.toJSON === "function") return stringify(value.toJSON());
  if (Array.isArray(value)) return `[${Array.from(value, (item) => stringify(item) ?? "null")}]`;
  // JSON.stringify would silently make {} of a Map, a Blob or a promise.
  const tag = Object.prototype.toString.call(value).slice(8, -1);
  if (tag !== "Object") throw noJsonForm(`a ${tag}`);
  const members = Object.entries(value).flatMap(([name, member]) => {
    const text = stringify(member);
    return text === undefined ? [] : `${JSON.stringify(name)}:${text}`;
  });
  return `{${members}}`;
}

function noJsonForm(what: string) {
  return new TypeError(`${what} has no JSON form`);
}

/** An integer beyond ±(2^53 − 1) becomes a BigInt. */
export function parse(text: string): unknown {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  // Node 20's reviver is not shown a number's text, so such numbers pass through as strings.
  const mark = randomKey();
  let isInString = false;
  const marked = text.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"') isInString = !isInString;
    const isBig = !isInString && /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
    return isBig ? `"${mark}${token}"` : token;
  });
  return JSON.parse(marked, (_, value) =>
    typeof value === "string" && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  );
}

export function randomKey(): string {
  return toBase64(crypto.getRandomValues(new Uint8Array(18)));
}

function toBase64(bytes: Uint8Array): string {
  const step = 3 * 4096; // Whole groups, and few enough to pass as arguments.
  let text = "";
  for (let at = 0; at < bytes.length; at += step) {
    text += btoa(Reflect.apply(String.fromCharCode, null, bytes.subarray(at, at + step)));
  }
  return text;
}

export function fromBase64(text: string): Uint8Array {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = characters.charCodeAt(at);
  return bytes;
}
