export { check } from "./check.js";
export { Sandlot } from "./client.js";
export type { CallOptions, ClientOptions, Content, RunOptions } from "./connection.js";
export {
  ApiError,
  BusyError,
  CodeFailedError,
  ConflictError,
  ConnectionFailedError,
  ForbiddenError,
  InvalidRequestError,
  NotFoundError,
  SandlotError,
  TooLargeError,
  UnauthorizedError,
  UnavailableError,
} from "./errors.js";
export type { Files } from "./files.js";
export type { Flows } from "./flows.js";
export type * from "./run-types.js";
export type { Runs } from "./runs.js";
export type { WorkspaceFiles } from "./workspace-files.js";
export type * from "./workspace-types.js";
export type { Workspace, Workspaces } from "./workspaces.js";
