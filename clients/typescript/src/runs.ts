import type { CallOptions, Connection, RunOptions } from "./connection.js";
import { ConnectionFailedError } from "./errors.js";
import { membersOf, withTypedOutputs } from "./fields.js";
import { segment } from "./paths.js";
import type {
  LiveEvent,
  OutputFields,
  Outputs,
  Run,
  RunFilter,
  RunRequest,
  RunResult,
  RunSummary,
} from "./run-types.js";

type RunOrId = { id: string } | string;

/** Runs, and their history. */
export class Runs {
  constructor(private readonly connection: Connection) {}

  /** Runs code and waits for it. A failure of the code is returned; see `check`. */
  async run<const Fields extends OutputFields | undefined = undefined>(
    request: RunRequest<Fields>,
    options?: RunOptions,
  ): Promise<RunResult<Outputs<Fields>>> {
    const reply = await this.post<RunResult<Outputs<Fields>>>(membersOf(request), options);
    return withTypedOutputs(reply, request.output_fields);
  }

  /** Starts a run, and returns as soon as it is accepted. */
  async submit(request: RunRequest, options?: RunOptions): Promise<Run> {
    return readRecord(await this.post({ ...membersOf(request), async: true }, options));
  }

  /** Its record as it is now. */
  async get(run: RunOrId, options?: CallOptions): Promise<Run> {
    return readRecord(await this.connection.json({ ...options, method: "GET", path: pathOf(run) }));
  }

  /** Kills it, unless it has ended. */
  async cancel(run: RunOrId, options?: CallOptions): Promise<Run> {
    const call = { ...options, method: "POST", path: `${pathOf(run)}/cancel`, isIdempotent: true };
    return readRecord(await this.connection.json(call));
  }

  /** Its record once it has ended. */
  wait(run: RunOrId, options?: CallOptions): Promise<Run> {
    return resultOf(this.follow(run, options));
  }

  /** All that it prints, each piece once even if the connection breaks; last, its record. */
  async *follow(run: RunOrId, options?: CallOptions): AsyncGenerator<LiveEvent<Run>> {
    const call = { ...options, method: "GET", path: `${pathOf(run)}/events` };
    const retries = this.connection.retries(call);
    const passedOn = { stdout: 0, stderr: 0 };
    let result: Run | undefined;
    while (result === undefined) {
      const printed = { stdout: "", stderr: "" }; // Each connection starts from the beginning.
      try {
        for await (const [name, data] of this.connection.events(call, retries)) {
          if (name === "result") result = readRecord(data as Run);
          for (const type of ["stdout", "stderr"] as const) {
            if (name === type) printed[type] += (data as { text: string }).text;
            const text = (result?.[type] ?? printed[type]).slice(passedOn[type]);
            if (text === "") continue;
            passedOn[type] += text.length;
            retries.count = 0;
            yield { type, text };
          }
        }
      } catch (error) {
        if (!(error instanceof ConnectionFailedError)) throw error;
        await retries.pauseAfter(error);
      }
    }
    yield { type: "result", result };
  }

  /** The history, newest first. */
  list(filter: RunFilter = {}, options?: CallOptions): AsyncGenerator<RunSummary> {
    return this.connection.pages<RunSummary>("/v1/runs", "runs", filter, options);
  }

  private post<Reply>(body: object, options?: RunOptions): Promise<Reply> {
    const idempotencyKey = this.connection.idempotencyKey(options?.idempotencyKey);
    const call = { ...options, method: "POST", path: "/v1/runs", body, idempotencyKey };
    return this.connection.json(call);
  }
}

export async function resultOf<Result>(events: AsyncIterable<LiveEvent<Result>>): Promise<Result> {
  let result: Result | undefined;
  // Read to the end, so that the connection can be used again.
  for await (const event of events) if (event.type === "result") result = event.result;
  return result as Result;
}

function pathOf(run: RunOrId) {
  return `/v1/runs/${segment(run)}`;
}

function readRecord(run: Run): Run {
  const fields = run.request?.output_fields ?? [];
  return withTypedOutputs(run, Object.fromEntries(fields.map(({ name, type }) => [name, type])));
}
