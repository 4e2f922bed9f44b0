// What the client throws.

/** The base of all the others. */
export class SandlotError extends Error {
  override name = this.constructor.name;
}

/** No whole answer came. Unless `mayHaveRun`, the request never left. */
export class ConnectionFailedError extends SandlotError {
  constructor(
    message: string,
    public mayHaveRun = true,
    options?: { cause?: unknown },
  ) {
    super(message, options);
  }
}

/** Thrown by `check`. `result` is the run, flow, command or cell that failed. */
export class CodeFailedError extends SandlotError {
  constructor(
    message: string,
    readonly result: unknown,
  ) {
    super(message);
  }
}

/** A refusal. Its `kind` is `unexpected_reply` if something other than Sandlot answered. */
export class ApiError extends SandlotError {
  constructor(
    readonly status: number,
    readonly kind: string,
    message: string,
    /** In seconds. */
    readonly retryAfter?: number,
  ) {
    super(message);
  }
}

/** 400. */
export class InvalidRequestError extends ApiError {}
/** 401. */
export class UnauthorizedError extends ApiError {}
/** 403. */
export class ForbiddenError extends ApiError {}
/** 404. */
export class NotFoundError extends ApiError {}
/** 409. */
export class ConflictError extends ApiError {}
/** 413. */
export class TooLargeError extends ApiError {}
/** 429. */
export class BusyError extends ApiError {}
/** 503. */
export class UnavailableError extends ApiError {}

const BY_STATUS: Record<number, typeof ApiError> = {
  400: InvalidRequestError,
  401: UnauthorizedError,
  403: ForbiddenError,
  404: NotFoundError,
  409: ConflictError,
  413: TooLargeError,
  429: BusyError,
  503: UnavailableError,
};

/** For an error that ends a stream of events, whose own status was 200. */
export const STATUS_OF_KIND: Record<string, number> = {
  invalid_request: 400,
  unsupported: 400,
  forbidden: 403,
  workspaces_disabled: 403,
  not_found: 404,
  conflict: 409,
  too_large: 413,
  busy: 429,
  workspace_failed: 502,
  unavailable: 503,
  workspaces_unavailable: 503,
  storage_full: 507,
  workspace_full: 507,
};

export function refusal(status: number, kind: string, message: string, retryAfter?: number) {
  return new (BY_STATUS[status] ?? ApiError)(status, kind, message, retryAfter);
}
