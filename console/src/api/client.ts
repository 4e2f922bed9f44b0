// Calls the public API. Addresses are relative to the page, so a proxy may put both under a prefix.

import { formatJson } from "./json";

export class ApiError extends Error {
  constructor(
    readonly kind: string,
    message: string,
  ) {
    super(message);
  }
}

export interface Call {
  method?: string;
  query?: Record<string, string | number | undefined>;
  json?: unknown;
  body?: Blob;
  /** In place of the project's. */
  key?: string;
  signal?: AbortSignal;
}

let projectKey = "";

export function setProjectKey(key: string) {
  projectKey = key;
}

/** route`apps/${name}` is a path below /v1, in which each value is one segment. */
export function route(parts: TemplateStringsArray, ...values: string[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

export function apiUrl(path: string, query: Call["query"] = {}): URL {
  const url = new URL(`v1/${path}`, location.href);
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined && value !== "") url.searchParams.set(name, String(value));
  }
  return url;
}

/** Headers and btoa take bytes, one to a character. */
const asBytes = (text: string) => String.fromCharCode(...new TextEncoder().encode(text));

async function refusalOf(response: Response): Promise<ApiError> {
  const error = (await response.json().catch(() => undefined))?.error;
  return new ApiError(
    error?.kind ?? "unavailable",
    error?.message ?? `the server answered with status ${response.status}`,
  );
}

/** Throws an ApiError unless the status is 2xx. */
export async function send(path: string, call: Call = {}): Promise<Response> {
  const body = call.json === undefined ? call.body : formatJson(call.json);
  const headers = new Headers({ Authorization: `Bearer ${asBytes(call.key ?? projectKey)}` });
  if (body !== undefined) {
    headers.set("Content-Type", call.body ? "application/octet-stream" : "application/json");
  }
  const response = await fetch(apiUrl(path, call.query), {
    method: call.method ?? (body === undefined ? "GET" : "POST"),
    headers,
    body,
    signal: call.signal,
    cache: "no-store",
  }).catch((error) => {
    throw call.signal?.aborted ? error : new ApiError("unreachable", "Sandlot cannot be reached");
  });
  if (!response.ok) throw await refusalOf(response);
  return response;
}

export async function api<Reply>(path: string, call?: Call): Promise<Reply> {
  return (await send(path, call)).json();
}

export function nullIfMissing(error: unknown): null {
  if (error instanceof ApiError && error.kind === "not_found") return null;
  throw error;
}

/** A WebSocket can have no headers, so the key goes as a subprotocol. */
export function openSocket(path: string, query: Call["query"]): WebSocket {
  const url = apiUrl(path, query).href.replace(/^http/, "ws");
  const key = btoa(asBytes(projectKey)).replaceAll("+", "-").replaceAll("/", "_");
  return new WebSocket(url, ["sandlot", `sandlot.key.${key.replaceAll("=", "")}`]);
}

/** Server-sent events, each as its name and its data. EventSource could not send the key. */
export async function* readEvents(response: Response): AsyncGenerator<[string, string]> {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  let name = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const lines = piece.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("event: ")) name = line.slice("event: ".length);
      if (line.startsWith("data: ")) yield [name, line.slice("data: ".length)];
    }
  }
}
