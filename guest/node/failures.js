// Describes an error in the user's terms: their line, and none of our frames.

const { statfsSync } = require("node:fs");
const { inspect, types } = require("node:util");
const places = require("./places.js");

const SOURCE_PATH = "/sandbox/work/main.js";
const { stringify } = JSON;

/** The code does not follow the calling convention. */
class UsageError extends Error {}

/** A failure whose place we know better than any stack does. */
class LocatedError extends Error {
  /**
   * @param {"syntax" | "exception"} kind
   * @param {string} message
   * @param {number | undefined} line
   * @param {string} [excerpt]
   */
  constructor(kind, message, line, excerpt = "") {
    super(message);
    const traceback = `${SOURCE_PATH}:${line}\n${excerpt}${message}\n`;
    this.description = { kind, message, line, traceback };
  }
}

/**
 * @param {unknown} value
 * @returns {value is NodeJS.ErrnoException}
 */
function isError(value) {
  return value instanceof Error || types.isNativeError(value);
}

/** @param {unknown} error */
function messageOf(error) {
  if (!isError(error)) return typeof error === "string" ? error : inspect(error);
  return Error.prototype.toString.call(error).split("\nRequire stack:")[0];
}

/** @param {unknown} error */
function framesOf(error) {
  const lines = isError(error) ? String(error.stack).split("\n") : [];
  const isOurs = (/** @type {string} */ line) =>
    line.includes(__dirname) || /[ (]node:internal/.test(line);
  return lines.filter((line) => /^\s+at /.test(line) && !isOurs(line));
}

/** @param {unknown} error */
function tracebackOf(error) {
  const chain = new Set([error]);
  for (const link of chain) {
    if (isError(link) && link.cause !== undefined && chain.size < 10) chain.add(link.cause);
  }
  const sections = [...chain].map((link) => [messageOf(link), ...framesOf(link)].join("\n"));
  return `${sections.join("\nCaused by: ")}\n`;
}

/** @param {unknown} error */
function kindOf(error) {
  if (isError(error) && error.message === "Array buffer allocation failed") return "memory";
  // Libraries, and programs that the code started, report a full disk in their own words.
  const disk = places.isUsual() ? statfsSync("/sandbox") : undefined;
  const isFull = disk?.bavail === 0 || disk?.ffree === 0;
  const isRefused = isError(error) && (error.code === "ENOSPC" || error.code === "EFBIG");
  return isFull || isRefused ? "disk" : "exception";
}

/**
 * @param {unknown} error
 * @returns {{kind: string, message: string, line?: unknown, traceback?: string}}
 */
function describe(error) {
  if (error instanceof LocatedError) return error.description;
  if (error instanceof UsageError) return { kind: "exception", message: error.message };
  const place = framesOf(error).find((frame) => frame.includes(`${SOURCE_PATH}:`));
  return {
    kind: kindOf(error),
    message: messageOf(error),
    line: place && Number.parseInt(place.split(`${SOURCE_PATH}:`)[1], 10),
    traceback: tracebackOf(error),
  };
}

/**
 * @param {{kind: string, message: string}} description
 * @param {object} [detail] For the door whose convention it is.
 */
function failureResult(description, detail) {
  return stringify({ error: { ...description, detail } });
}

/** @param {unknown} error */
function errorResult(error) {
  return failureResult(describe(error));
}

module.exports = {
  LocatedError,
  SOURCE_PATH,
  UsageError,
  describe,
  errorResult,
  failureResult,
  isError,
  messageOf,
};
