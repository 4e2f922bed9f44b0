// Sends calls to the server, and reads its replies, pages and events.

import { ConnectionFailedError, refusal, STATUS_OF_KIND } from "./errors.js";
import { parse, randomKey, stringify } from "./json.js";
import { queryOf } from "./paths.js";
import { Retries, secondsToWait } from "./retries.js";

export interface ClientOptions {
  /** By default SANDLOT_URL, or else http://127.0.0.1:7263. */
  url?: string;
  /** By default SANDLOT_API_KEY. */
  apiKey?: string;
  /** How many more times a call is sent, where nothing can run twice. By default 4. */
  retries?: number;
  /** For your own timeouts, proxy or certificates. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
}

export interface CallOptions {
  signal?: AbortSignal;
}

export interface RunOptions extends CallOptions {
  /** Calls with the same key and request run once in 24 hours. By default a random one. */
  idempotencyKey?: string;
}

/** A string is text to store. A Blob, such as `fs.openAsBlob` gives, and a stream are streamed. */
export type Content =
  string | Uint8Array | Blob | ReadableStream<Uint8Array> | AsyncIterable<Uint8Array>;

export interface Call extends RunOptions {
  method: string;
  path: string;
  query?: object;
  body?: unknown;
  content?: Content;
  isIdempotent?: boolean;
}

interface Refusal {
  error: { kind: string; message: string };
}

const DEFAULT_URL = "http://127.0.0.1:7263";
const BEFORE_SENDING = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"];

export class Connection {
  readonly url: string;
  readonly #authorization: string;
  readonly #retries: number;
  readonly #fetch: NonNullable<ClientOptions["fetch"]>;

  constructor(options: ClientOptions) {
    const { env } = (globalThis as { process?: { env: Record<string, string | undefined> } })
      .process ?? { env: {} };
    const url = (options.url || env.SANDLOT_URL || DEFAULT_URL).trim().replace(/\/+$/, "");
    const key = (options.apiKey || env.SANDLOT_API_KEY || "").trim();
    if (!key) throw new TypeError("there is no API key; pass apiKey, or set SANDLOT_API_KEY");
    this.url = url.includes("://") ? url : `http://${url}`;
    if (!/^https?:\/\/[^?#\s]+$/i.test(this.url) || !URL.canParse(this.url)) {
      throw new TypeError(`"${url}" is not an address such as ${DEFAULT_URL}`);
    }
    this.#authorization = `Bearer ${forHeader(key, "the API key")}`;
    this.#retries = options.retries ?? 4;
    this.#fetch = options.fetch ?? ((...request) => fetch(...request));
  }

  idempotencyKey(chosen: string | undefined): string | undefined {
    if (chosen !== undefined) return forHeader(chosen, "the idempotency key");
    return this.#retries > 0 ? randomKey() : undefined;
  }

  retries(call: Call): Retries {
    const isRepeatable = call.method === "GET" || call.isIdempotent || !!call.idempotencyKey;
    return new Retries(isStream(call.content) ? 0 : this.#retries, isRepeatable, call.signal);
  }

  async json<Reply>(call: Call): Promise<Reply> {
    const text = await this.#send(call, (response) => response.text());
    try {
      return parse(text) as Reply;
    } catch {
      throw unexpected(200, text);
    }
  }

  async bytes(call: Call): Promise<Uint8Array> {
    return new Uint8Array(await this.#send(call, (response) => response.arrayBuffer()));
  }

  /** Tries again only until the reply has begun. */
  async stream(call: Call, retries?: Retries): Promise<ReadableStream<Uint8Array>> {
    const body = await this.#send(call, async (response) => response.body, retries);
    const reader = (body ?? new Blob().stream()).getReader();
    return new ReadableStream<Uint8Array>({
      pull: async (controller) => {
        const { done, value } = await this.#onWire(call, () => reader.read());
        done ? controller.close() : controller.enqueue(value);
      },
      cancel: (reason) => reader.cancel(reason),
    });
  }

  /** The name and data of each, up to the one named `result`. */
  async *events(call: Call, retries?: Retries): AsyncGenerator<[string, unknown]> {
    let name = "";
    let hasEnded = false;
    for await (const line of linesOf(await this.stream(call, retries))) {
      if (line.startsWith("event:")) name = line.slice(6).trim();
      if (!line.startsWith("data:")) continue;
      const data = parse(line.slice(5));
      if (name === "error") {
        const { kind, message } = (data as Refusal).error;
        throw refusal(STATUS_OF_KIND[kind] ?? 500, kind, message);
      }
      hasEnded = name === "result";
      yield [name, data];
    }
    if (!hasEnded) throw new ConnectionFailedError(`the events from ${this.url} ended early`);
  }

  /** Asks for each page only when its first item is wanted. */
  async *pages<Item>(path: string, items: string, filter: object, options?: CallOptions) {
    type Page = Record<string, Item[]> & { next_cursor: string | null };
    let cursor: string | null = null;
    do {
      const query = { ...filter, cursor };
      const page: Page = await this.json({ ...options, method: "GET", path, query });
      yield* page[items] as Item[];
      cursor = page.next_cursor;
    } while (cursor !== null);
  }

  async #send<T>(
    call: Call,
    read: (response: Response) => Promise<T>,
    retries = this.retries(call),
  ): Promise<T> {
    const url = this.url + call.path + queryOf(call.query);
    const request = this.#requestOf(call);
    for (;;) {
      try {
        const response = await this.#onWire(call, () => this.#fetch(url, request));
        if (response.ok) return await this.#onWire(call, () => read(response));
        throw refusalIn(response, await this.#onWire(call, () => response.text()));
      } catch (error) {
        await retries.pauseAfter(error);
      }
    }
  }

  #requestOf(call: Call): RequestInit {
    const { method, signal, body, content, idempotencyKey } = call;
    const headers: Record<string, string> = { authorization: this.#authorization };
    if (idempotencyKey) headers["idempotency-key"] = idempotencyKey;
    if (!("content" in call)) {
      if (body !== undefined) headers["content-type"] = "application/json";
      return { method, signal, headers, body: stringify(body), redirect: "manual" };
    }
    // fetch would store anything else as "[object Object]", or as nothing.
    if (!isStream(content) && !isWhole(content)) {
      throw new TypeError("a file's content is a string, a Uint8Array, a Blob or a stream");
    }
    headers["content-type"] = "application/octet-stream";
    // Unless it can have no redirect and no window, fetch keeps a copy of all that it has sent.
    const streamed = { duplex: "half", redirect: "error", window: null } as const;
    return { method, signal, headers, body: content as BodyInit, ...streamed };
  }

  async #onWire<T>(call: Call, step: () => Promise<T>): Promise<T> {
    try {
      return await step();
    } catch (error) {
      call.signal?.throwIfAborted();
      const cause = ((error as Error).cause ?? error) as { message?: string; code?: string };
      throw new ConnectionFailedError(
        `${call.method} ${this.url}${call.path} failed: ${cause.message || cause.code}`,
        !BEFORE_SENDING.includes(cause.code ?? ""),
        { cause: error },
      );
    }
  }
}

function isStream(content: unknown) {
  return content instanceof ReadableStream || Symbol.asyncIterator in Object(content);
}

function isWhole(content: unknown) {
  return typeof content === "string" || content instanceof Uint8Array || content instanceof Blob;
}

function forHeader(text: string, what: string) {
  if (/^[ -~]+$/.test(text) && text === text.trim()) return text;
  throw new TypeError(`${what} must be printable ASCII, with no space at either end`);
}

/** Leaving early closes the connection. */
async function* linesOf(stream: ReadableStream<Uint8Array>): AsyncGenerator<string> {
  const reader = stream.getReader();
  const decoder = new TextDecoder();
  let pending = "";
  try {
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      const lines = decoder.decode(chunk.value, { stream: true }).split("\n");
      lines[0] = pending + lines[0];
      pending = lines.pop() ?? "";
      yield* lines;
    }
  } finally {
    await reader.cancel().catch(() => {});
  }
}

function refusalIn(response: Response, text: string) {
  const retryAfter = secondsToWait(response.headers.get("retry-after"));
  try {
    const { kind, message } = (JSON.parse(text) as Refusal).error;
    if (kind && message) return refusal(response.status, kind, message, retryAfter);
  } catch {
    // It is a gateway's page.
  }
  return unexpected(response.status, text, retryAfter);
}

function unexpected(status: number, text: string, retryAfter?: number) {
  const message = `the reply is not Sandlot's: ${status} ${JSON.stringify(text.slice(0, 200))}`;
  return refusal(status, "unexpected_reply", message, retryAfter);
}
