// Writes what the code returned as JSON, with every digit, or says which part has no JSON form.

const { resolve } = require("node:path");
const { fileURLToPath } = require("node:url");
const { types } = require("node:util");
const { asUsual } = require("./places.js");

const { stringify } = JSON;

class Unconvertible extends Error {
  /** @type {(string | number)[]} Innermost first. */
  path = [];

  /** @param {string} root */
  at(root) {
    const steps = this.path.map((key) => `[${stringify(key)}]`).reverse();
    return `${root}${steps.join("")} ${this.message}`;
  }
}

/** @param {any} value */
function isBinary(value) {
  return Buffer.isBuffer(value) || types.isAnyArrayBuffer(value) || types.isDataView(value);
}

/**
 * Turns dates, sets, maps and whatever has `toJSON` into plain values.
 * @param {any} value
 * @returns {unknown}
 */
function simplify(value) {
  if (typeof value !== "object" || value === null || isBinary(value)) return value;
  if (typeof value.toJSON === "function") return value.toJSON();
  if (Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype) return value;
  if (types.isSet(value) || types.isTypedArray(value)) return [...value];
  if (types.isBoxedPrimitive(value)) return value.valueOf();
  if (!types.isMap(value)) return value;
  if ([...value.keys()].some((key) => key === Object(key) || typeof key === "symbol")) {
    throw new Unconvertible("is a Map whose keys are not all strings or numbers");
  }
  return Object.fromEntries(value);
}

/** @param {any} value Neither null nor an array. */
function isRecord(value) {
  // Promises, errors, regular expressions and the like have tags of their own.
  const tag = Object.prototype.toString.call(value);
  return tag === "[object Object]" || tag === "[object Module]";
}

/** @param {any} value */
function refusalOf(value) {
  let hint = "";
  if (isBinary(value)) hint = " (declare the output as binary, or turn it into a string)";
  if (types.isPromise(value)) hint = " (is an await missing?)";
  const name = typeof value === "object" ? value.constructor?.name : typeof value;
  return new Unconvertible(`is of type ${name}, which has no JSON form${hint}`);
}

class Encoder {
  /** @type {Set<unknown>} */
  #ancestors = new Set();

  /** @param {number} maxDepth */
  constructor(maxDepth) {
    this.maxDepth = maxDepth;
  }

  /**
   * @param {unknown} original
   * @returns {string}
   */
  encode(original) {
    const value = simplify(original) ?? null;
    if (typeof value === "bigint") return value.toString();
    if (value !== Object(value) && typeof value !== "symbol") return stringify(value);
    if (!Array.isArray(value) && !isRecord(value)) throw refusalOf(value);
    if (this.#ancestors.has(original)) {
      throw new Unconvertible("contains itself (a circular reference)");
    }
    if (this.#ancestors.size === this.maxDepth) {
      throw new Unconvertible(`is nested more than ${this.maxDepth} deep (limits.nesting_depth)`);
    }
    this.#ancestors.add(original);
    const text = this.#encodeContainer(value);
    this.#ancestors.delete(original);
    return text;
  }

  /** @param {any} container */
  #encodeContainer(container) {
    const named = !Array.isArray(container);
    const parts = [];
    for (const key of named ? Object.keys(container) : container.keys()) {
      const item = container[key];
      if (named && item === undefined) continue;
      try {
        parts.push(named ? `${stringify(key)}:${this.encode(item)}` : this.encode(item));
      } catch (error) {
        if (error instanceof Unconvertible) error.path.push(key);
        throw error;
      }
    }
    return named ? `{${parts.join(",")}}` : `[${parts.join(",")}]`;
  }
}

/** @param {any} value */
function toBase64IfBytes(value) {
  if (types.isAnyArrayBuffer(value)) return Buffer.from(value).toString("base64");
  if (!ArrayBuffer.isView(value)) return value;
  return Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString("base64");
}

/** @param {unknown} value */
function toAbsoluteIfPath(value) {
  if (value instanceof URL && value.protocol === "file:") return asUsual(fileURLToPath(value));
  return typeof value === "string" && value !== "" ? asUsual(resolve(value)) : value;
}

/** @type {Record<string, ((value: unknown) => unknown) | undefined>} */
const FOR_THE_WIRE = { binary: toBase64IfBytes, file: toAbsoluteIfPath };

/**
 * @param {object} fields
 * @param {Record<string, string>} outputTypes
 * @param {number} maxDepth
 */
function encodeFields(fields, outputTypes, maxDepth) {
  const members = [];
  const problems = [];
  for (const [name, value] of Object.entries(fields)) {
    if (value === undefined) continue;
    try {
      const item = FOR_THE_WIRE[outputTypes[name]]?.(value) ?? value;
      members.push(`${stringify(name)}:${new Encoder(maxDepth).encode(item)}`);
    } catch (error) {
      if (!(error instanceof Unconvertible)) throw error;
      problems.push(`${stringify(name)}:${stringify(error.at(name))}`);
    }
  }
  return `{"outputs":{${members.join(",")}},"unconvertible":{${problems.join(",")}}}`;
}

/**
 * @param {unknown} result
 * @param {Record<string, string>} outputTypes
 * @param {number} maxDepth
 */
function encodeResult(result, outputTypes, maxDepth) {
  try {
    const value = simplify(result);
    if (isRecord(value)) return encodeFields(/** @type {object} */ (value), outputTypes, maxDepth);
    return `{"outputs":${new Encoder(maxDepth).encode(value)}}`;
  } catch (error) {
    if (!(error instanceof Unconvertible)) throw error;
    const message = error.at("main must return an object of outputs by name, but its result");
    return stringify({ error: { kind: "invalid_output", message } });
  }
}

module.exports = { encodeResult };
