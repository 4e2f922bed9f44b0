import type { CallOptions, Connection, Content } from "./connection.js";
import { segment } from "./paths.js";
import type { FileReference, Paging, StoredFile } from "./run-types.js";

type FileOrId = { id: string } | string;

/** The files that runs take and give. */
export class Files {
  constructor(private readonly connection: Connection) {}

  /** Stores a file. Pass what this returns as an input. */
  upload(content: Content, name: string, options?: CallOptions): Promise<FileReference> {
    const call = { ...options, method: "POST", path: "/v1/files", query: { name }, content };
    return this.connection.json(call);
  }

  /** All of it, in memory. */
  async read(file: FileOrId, options?: CallOptions): Promise<Uint8Array> {
    return this.connection.bytes(callOn("GET", file, options));
  }

  /** Its bytes as they arrive. */
  async stream(file: FileOrId, options?: CallOptions): Promise<ReadableStream<Uint8Array>> {
    return this.connection.stream(callOn("GET", file, options));
  }

  async delete(file: FileOrId, options?: CallOptions): Promise<void> {
    await this.connection.json(callOn("DELETE", file, options));
  }

  /** The project's files, newest first. */
  list(paging: Paging = {}, options?: CallOptions): AsyncGenerator<StoredFile> {
    return this.connection.pages<StoredFile>("/v1/files", "files", paging, options);
  }
}

function callOn(method: string, file: FileOrId, options?: CallOptions) {
  return { ...options, method, path: `/v1/files/${segment(file)}` };
}
