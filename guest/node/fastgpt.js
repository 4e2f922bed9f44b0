// FastGPT's calling convention: `main(variables)`, in a strict function with names of its own.

const { finish, onUncaught } = require("./ending.js");
const { LocatedError, describe, failureResult } = require("./failures.js");
const { helpersFor } = require("./fastgpt_helpers.js");
const { beforeEachModule, userRequire } = require("./modules.js");
const { evaluate } = require("./script.js");

const { stringify } = JSON;
const MOST_LOG_CHARACTERS = 1 << 20;
const LOG_METHODS = ["log", "info", "warn", "error", "debug", "trace", "dir", "table"];

const REHEARSAL = {
  options: { modules: [], http: {} },
  code: "async function main({ rows }) { return { total: rows.length + countToken(rows) }; }",
  inputs: { rows: [1, 2] },
};

/** @type {string[]} */
const entries = [];
let room = MOST_LOG_CHARACTERS;

/** @param {unknown} value */
function textOf(value) {
  try {
    return typeof value === "object" ? stringify(value) : String(value);
  } catch {
    return String(value);
  }
}

/** @param {unknown[]} values */
function log(...values) {
  const entry = values.map(textOf).join(" ");
  if (entry.length > room) return;
  room -= entry.length;
  entries.push(entry);
  // For the history, since FastGPT is not told the log of a run that fails.
  process.stdout.write(`${entry}\n`);
}

/** @param {any} error */
function bareMessageOf(error) {
  if (error instanceof LocatedError) return error.message.replace(/^\w*Error: /, "");
  return String(error?.message ?? error);
}

/** @param {"setTimeout" | "setInterval"} name */
function checkedTimer(name) {
  const start = globalThis[name];
  return (/** @type {any} */ callback, /** @type {any[]} */ ...rest) => {
    if (typeof callback !== "function") throw new TypeError(`${name} expects a function`);
    return start(callback, ...rest);
  };
}

const ALWAYS_THERE = {
  console: { __proto__: console, ...Object.fromEntries(LOG_METHODS.map((name) => [name, log])) },
  process: { env: {}, cwd: () => "/sandbox", version: process.version, platform: process.platform },
  setTimeout: checkedTimer("setTimeout"),
  setInterval: checkedTimer("setInterval"),
  // Code that looks for these must go on to choose `httpRequest`.
  fetch: undefined,
  WebSocket: undefined,
};

/**
 * @param {string[]} listed
 * @param {string} specifier
 */
function checkListed(listed, specifier) {
  if (listed.includes(specifier) || listed.includes("*")) return;
  throw new Error(`Module '${specifier}' is not allowed in sandbox`);
}

/** @param {string[]} listed */
function requireOf(listed) {
  const resolve = (/** @type {string} */ specifier) => {
    checkListed(listed, specifier);
    return userRequire.resolve(specifier);
  };
  return Object.assign((/** @type {string} */ specifier) => userRequire(specifier), { resolve });
}

/** @param {import("./job.js").Job} job */
function govern({ options }) {
  beforeEachModule((specifier) => checkListed(options.modules, specifier));
  // Neither fails the run.
  onUncaught((error, origin) => {
    if (origin === "unhandledRejection") console.error(describe(error).traceback);
    else log(bareMessageOf(error));
  });
  setTimeout(() => {
    const message = `Script execution timed out after ${options.timeout_ms}ms`;
    finish(failureResult({ kind: "timeout", message }, { message }));
  }, options.timeout_ms);
}

/** @param {unknown} value */
function replyWith(value) {
  try {
    const codeReturn = stringify(value) ?? "null";
    return `{"reply":{"codeReturn":${codeReturn},"log":${stringify(entries.join("\n"))}}}`;
  } catch (error) {
    const message = `Failed to serialize output: ${bareMessageOf(error)}`;
    return failureResult({ kind: "invalid_output", message }, { message });
  }
}

/** @param {import("./job.js").Job} job */
async function call({ code, inputs: variables, options }) {
  try {
    const require = requireOf(options.modules);
    const main = await evaluate(code, {
      names: { ...ALWAYS_THERE, ...helpersFor(options.http), require, variables },
      result: "main",
      prologue: '"use strict"',
      isPlain: true,
    });
    if (typeof main !== "function") throw new TypeError("main is not a function");
    return replyWith(await main(variables));
  } catch (error) {
    return failureResult(describe(error), { message: bareMessageOf(error) });
  }
}

module.exports = { REHEARSAL, call, govern };
