// AWS Lambda's calling convention: `handler(event, context, callback)` in a folder of code.

const { existsSync, realpathSync } = require("node:fs");
const { createRequire } = require("node:module");
const { pathToFileURL } = require("node:url");
const { format } = require("node:util");
const { finish, onExit, onUncaught } = require("./ending.js");
const { describe, failureResult, isError } = require("./failures.js");
const { ONLY_FOR_IMPORT } = require("./modules.js");
const places = require("./places.js");
const shim = require("./shim.js");

const { stringify } = JSON;
const LEVELS = {
  trace: "TRACE",
  debug: "DEBUG",
  log: "INFO",
  info: "INFO",
  warn: "WARN",
  error: "ERROR",
};

/**
 * @param {string} name One of Lambda's own types of error.
 * @param {unknown} cause
 */
function runtimeError(name, cause) {
  const error = Object.assign(new Error(String(cause)), { name: `Runtime.${name}` });
  error.stack = `${error.name}: ${isError(cause) ? cause.stack : cause}`;
  return error;
}

/** @param {unknown} error */
function fail(error) {
  const isOurs = (/** @type {string} */ line) => line.includes(__dirname);
  const detail = isError(error)
    ? {
        errorType: String(error.name),
        errorMessage: String(error.message),
        trace: String(error.stack)
          .split("\n")
          .filter((line) => !isOurs(line)),
      }
    : { errorType: typeof error, errorMessage: String(error), trace: [] };
  console.error("Invoke Error", stringify(detail));
  return finish(failureResult(describe(error), detail));
}

/** @param {unknown} value */
function succeed(value) {
  try {
    return finish(`{"reply":{"payload":${stringify(value) ?? "null"}}}`);
  } catch {
    return fail(new Error("Unable to stringify response body"));
  }
}

/** @param {import("./job.js").Job} job */
function govern({ options }) {
  Object.assign(process.env, options.variables);
  process.env.LAMBDA_TASK_ROOT = realpathSync(places.here("/sandbox/task"));
  process.chdir(process.env.LAMBDA_TASK_ROOT);
  for (const [method, level] of Object.entries(LEVELS)) {
    const write = (/** @type {unknown[]} */ ...values) => {
      const head = `${new Date().toISOString()}\t${options.request_id}\t${level}`;
      process.stdout.write(`${head}\t${format(...values)}\n`);
    };
    Object.assign(console, { [method]: write });
  }
  onUncaught((error, origin) =>
    fail(
      origin === "unhandledRejection" ? runtimeError("UnhandledPromiseRejection", error) : error,
    ),
  );
  onExit((code) => {
    const message = `the function exited with code ${code}`;
    finish(failureResult({ kind: "exception", message }, { exit_code: code }));
  });
  shim.whenIdle(0, () => succeed(null));
}

/** @param {string} name */
async function load(name) {
  const stem = `${process.env.LAMBDA_TASK_ROOT}/${name}`;
  const path = [".js", ".mjs", ".cjs"].map((end) => stem + end).find(existsSync) ?? stem;
  try {
    if (!path.endsWith(".mjs")) return createRequire(stem)(path);
  } catch (error) {
    if (!ONLY_FOR_IMPORT.includes(/** @type {any} */ (error)?.code)) throw error;
  }
  return import(pathToFileURL(path).href);
}

/** @param {string} name Such as "folder/index.nested.handler". */
async function findHandler(name) {
  const [, file, members] = /^((?:.*\/)?[^./]+)\.([^/]+)$/.exec(name) ?? [];
  if (!file) throw runtimeError("MalformedHandlerName", "Bad handler");
  const exported = await load(file).catch((error) => {
    if (error instanceof SyntaxError) throw runtimeError("UserCodeSyntaxError", error);
    throw /MODULE_NOT_FOUND$/.test(error?.code) ? runtimeError("ImportModuleError", error) : error;
  });
  const handler = members.split(".").reduce((owner, member) => owner?.[member], exported);
  if (typeof handler === "function") return handler;
  const problem = handler ? "is not a function" : "is undefined or not exported";
  throw runtimeError("HandlerNotFound", `${name} ${problem}`);
}

/** @param {{request_id: string, arn: string, timeout_ms: number}} options */
function contextFor({ request_id, arn, timeout_ms }) {
  const deadline = Date.now() + timeout_ms;
  return {
    awsRequestId: request_id,
    invokedFunctionArn: arn,
    functionName: process.env.AWS_LAMBDA_FUNCTION_NAME,
    functionVersion: process.env.AWS_LAMBDA_FUNCTION_VERSION,
    memoryLimitInMB: process.env.AWS_LAMBDA_FUNCTION_MEMORY_SIZE,
    logGroupName: process.env.AWS_LAMBDA_LOG_GROUP_NAME,
    logStreamName: process.env.AWS_LAMBDA_LOG_STREAM_NAME,
    callbackWaitsForEmptyEventLoop: true,
    getRemainingTimeInMillis: () => Math.max(0, deadline - Date.now()),
    succeed,
    fail,
    done: (/** @type {unknown} */ error, /** @type {unknown} */ value) =>
      error == null ? succeed(value) : fail(error),
  };
}

/** @param {import("./job.js").Job} job */
async function call({ inputs, options }) {
  const context = contextFor(options);
  let isAnswered = false;
  /** @type {(error: unknown, value: unknown) => void} */
  const callback = (error, value) => {
    if (isAnswered) return;
    isAnswered = true;
    const answer = () => (error == null ? succeed(value) : fail(error));
    if (context.callbackWaitsForEmptyEventLoop) shim.whenIdle(0, answer);
    else setImmediate(answer);
  };
  try {
    const handler = await findHandler(String(process.env._HANDLER));
    const result = handler(inputs.event, context, callback);
    if (typeof result?.then !== "function") return undefined;
    const value = await result;
    return isAnswered ? undefined : succeed(value);
  } catch (error) {
    return fail(error);
  }
}

module.exports = { call, govern };
