// When a request may be sent again.

import { ApiError, ConnectionFailedError } from "./errors.js";

const FIRST_PAUSE_SECONDS = 0.25;
const LONGEST_PAUSE_SECONDS = 60;

export class Retries {
  count = 0;
  private mayHaveRun = false;

  constructor(
    private readonly most: number,
    private readonly isRepeatable: boolean,
    private readonly signal?: AbortSignal,
  ) {}

  /** Waits until the request is to be sent again, or throws `error` if it is not. */
  async pauseAfter(error: unknown): Promise<void> {
    const isLost = error instanceof ConnectionFailedError;
    if (!isLost && !(error instanceof ApiError)) throw error;
    const didNothing = isLost ? !error.mayHaveRun : error.status === 429;
    const mayPass =
      isLost || ([502, 503, 504].includes(error.status) && error.kind !== "workspaces_unavailable");
    const asked = isLost ? 0 : (error.retryAfter ?? 0);
    this.mayHaveRun ||= !didNothing;
    if (isLost) error.mayHaveRun = this.mayHaveRun;
    const isSafe = didNothing || (mayPass && this.isRepeatable);
    if (!isSafe || this.count >= this.most || asked > LONGEST_PAUSE_SECONDS) throw error;
    const backoff = Math.min(FIRST_PAUSE_SECONDS * 2 ** this.count++, LONGEST_PAUSE_SECONDS);
    // By chance, so that callers who were refused together do not come back together.
    await sleep(asked + (backoff * (1 + Math.random())) / 2, this.signal);
  }
}

export function secondsToWait(retryAfter: string | null): number | undefined {
  if (/^\d+$/.test(retryAfter ?? "")) return Number(retryAfter);
  const moment = Date.parse(retryAfter ?? "");
  return Number.isNaN(moment) ? undefined : Math.max(0, (moment - Date.now()) / 1000);
}

function sleep(seconds: number, signal?: AbortSignal): Promise<void> {
  signal?.throwIfAborted();
  return new Promise((resolve, reject) => {
    const end = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      signal?.aborted ? reject(signal.reason) : resolve();
    };
    const timer = setTimeout(end, seconds * 1000);
    signal?.addEventListener("abort", end);
  });
}
