// Puts names into URLs.

export function segment(name: string | { id: string }): string {
  const text = typeof name === "string" ? name : name.id;
  // However they are encoded, fetch would take these for steps of the path.
  if (isStep(text)) throw new TypeError(`"${text}" is not a name`);
  return encodeURIComponent(text);
}

/** A path that would be tidied on the way is sent as one segment, for the server to judge. */
export function segments(path: string): string {
  const parts = path.split("/");
  return parts.some(isStep) ? segment(path) : parts.map(segment).join("/");
}

function isStep(name: string) {
  return name === "" || name === "." || name === "..";
}

export function queryOf(parameters: object = {}): string {
  const pairs = Object.entries(parameters)
    .filter(([, value]) => value !== undefined && value !== null)
    .map(([name, value]) => {
      const text = value instanceof Date ? value.toISOString() : String(value);
      return `${name}=${encodeURIComponent(text)}`;
    });
  return pairs.length > 0 ? `?${pairs.join("&")}` : "";
}
